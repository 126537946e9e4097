"""`harness run`, `resume`, `regrade` and `solve`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.cli import exit_codes
from harness.sweep.result import Interrupted, Sweep
from harness.text import visible_lines

RUN_EXAMPLES = """examples:
  harness run suite=basics agent=builtin model=scripted/demo
  harness run -m suite=emulators agent=builtin,codex model=openai/A,openai/B attempts=3
  harness run tasks=PATH agent=script agent.script=./my-agent.sh output=results/try
  harness run --cfg job            # every setting
"""


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    run = commands.add_parser(
        "run", help="run a sweep", epilog=RUN_EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_settings(run)
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    run.add_argument("-c", "--cfg", choices=["job"], help="print the settings and run nothing")
    run.set_defaults(handler=_run)

    for name, handler, summary, settings in (
        (
            "resume",
            _resume,
            "carry a sweep on, or extend it",
            "a raised limit, gates.max_retries, attempts, concurrency",
        ),
        (
            "regrade",
            _regrade,
            "judge saved work with corrected verifiers",
            "output, tasks (if they moved), concurrency",
        ),
    ):
        parser = commands.add_parser(name, help=summary)
        parser.add_argument("sweep", type=Path, metavar="SWEEP")
        parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help=settings)
        parser.set_defaults(handler=handler)

    solve = commands.add_parser(
        "solve", help="work on a copy of a folder until its gates pass; prints a patch"
    )
    solve.add_argument("folder", type=Path, metavar="DIR")
    solve.add_argument("instruction", metavar="INSTRUCTION")
    solve.add_argument(
        "--gate", action="append", required=True, metavar="COMMAND", help="must exit 0; repeatable"
    )
    solve.add_argument("--image", help="default: the base image (bash, git, make, Python)")
    solve.add_argument(
        "--protect", action="append", default=[], metavar="PATH", help="the agent's changes here are undone"
    )
    solve.add_argument(
        "--ignore", action="append", default=[], metavar="PATH", help="rebuildable, so never copied back"
    )
    solve.add_argument("--network", choices=["none", "public"], default="none")
    add_settings(solve)
    solve.set_defaults(handler=_solve)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument(
        "-cd", "--config-dir", type=Path, help="a folder of your own suites, agents and configs"
    )
    parser.add_argument("-cn", "--config-name", help="a config in that folder to start from")


def _compose(args: argparse.Namespace) -> list[dict[str, Any]]:
    from harness.config.compose import compose_jobs

    multirun = getattr(args, "multirun", False)
    return compose_jobs(
        args.settings, multirun=multirun, config_dir=args.config_dir, config_name=args.config_name
    )


def _run(args: argparse.Namespace) -> int:
    from harness import api
    from harness.sweep.plan import config_text

    if args.cfg:
        print(config_text(_compose(args)), end="")
        return exit_codes.OK
    overrides = [*[api.MULTIRUN] * args.multirun, *args.settings]
    return played(lambda: api.run(*overrides, config_dir=args.config_dir, config_name=args.config_name))


def _resume(args: argparse.Namespace) -> int:
    from harness import api

    return played(lambda: api.resume(args.sweep, *args.settings))


def _regrade(args: argparse.Namespace) -> int:
    from harness import api

    return played(lambda: api.regrade(args.sweep, *args.settings))


def _solve(args: argparse.Namespace) -> int:
    from harness.sweep.solve_command import solve

    keys = {name: getattr(args, name) for name in ("instruction", "image", "protect", "ignore", "network")}
    keys["gates"] = [{"command": gate} for gate in args.gate]
    return played(lambda: solve(args.folder, keys, _compose(args)), show=_print_patch)


def _print_leaderboard(sweep: Sweep) -> None:
    from harness.analysis.terminal import print_leaderboard

    print_leaderboard([sweep.folder])
    print(f"\nResults: {sweep.folder}")


def _print_patch(sweep: Sweep) -> None:
    from harness.sweep.solve_command import save_patch

    patch = save_patch(sweep.folder)
    sys.stdout.buffer.write(
        visible_lines(patch.decode(errors="replace")).encode() if sys.stdout.isatty() else patch
    )
    print(f"\nResults: {sweep.folder}", file=sys.stderr)


def played(play: Callable[[], Sweep], show: Callable[[Sweep], None] = _print_leaderboard) -> int:
    """Shows how the sweep ended, and returns the exit code."""
    try:
        sweep, code = play(), exit_codes.OK
    except Interrupted as interruption:
        sweep, code = interruption.sweep, exit_codes.INTERRUPTED
    if sweep.was_dry_run:
        return code
    show(sweep)
    if sweep.ungraded:
        carry_on = sweep.resume_command + " max_sweep_cost_usd=MORE" * sweep.cost_cap_reached
        print(
            f"{sweep.ungraded:,} of {sweep.planned:,} runs are not graded. To carry on: {carry_on}",
            file=sys.stderr,
        )
        return code or exit_codes.UNGRADED
    return code or (exit_codes.FAILED if sweep.must_pass and sweep.failed else exit_codes.OK)
