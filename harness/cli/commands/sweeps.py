"""`harness run`, `resume`, `regrade` and `solve`."""

from __future__ import annotations

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cli import exit_codes
from harness.errors import BadInput
from harness.records.layout import SweepFolder

if TYPE_CHECKING:
    from harness.config.settings import Job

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


def _jobs(configs: list[dict[str, Any]]) -> list[Job]:
    from harness.config.settings import Job
    from harness.schema import parse

    return [parse(Job, config, "settings") for config in configs]


def _as_yaml(configs: list[dict[str, Any]]) -> str:
    import yaml

    return yaml.dump_all(configs, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


def _run(args: argparse.Namespace) -> int:
    from harness.sweep.planning import make_plan, with_digests

    configs = _compose(args)
    if args.cfg:
        print(_as_yaml(configs), end="")
        return exit_codes.OK
    jobs = _jobs(configs)
    plan = make_plan(jobs)
    if jobs[0].dry_run:
        from harness.sweep.dry_run import print_plan

        print_plan(plan)
        return exit_codes.OK

    from harness.cli.playing import new_sweep, play

    sweep = new_sweep(jobs[0].output)
    return play(with_digests(plan), sweep, partial(_save_config, configs, sweep))


def _save_config(configs: list[dict[str, Any]], sweep: SweepFolder) -> None:
    sweep.config.write_text(_as_yaml(configs), encoding="utf-8")


def _resume(args: argparse.Namespace) -> int:
    from harness.cli.playing import play
    from harness.config.overrides import as_mapping
    from harness.records.lock import writing_to
    from harness.records.planned_runs import read_plan
    from harness.sweep.plan import load_plan
    from harness.sweep.resume import extend, require_unchanged

    read_plan(sweep := SweepFolder(args.sweep.resolve()))  # So that no lock file is left in another folder.
    with writing_to(sweep):
        plan = extend(load_plan(sweep), sweep, as_mapping(args.settings))
        require_unchanged(plan)
        return play(plan, sweep)


def _regrade(args: argparse.Namespace) -> int:
    from harness.cli.playing import new_sweep, play
    from harness.config.overrides import as_mapping
    from harness.records.lock import is_running
    from harness.sweep.plan import load_plan
    from harness.sweep.regrade import copy_work, regrading_plan

    old, changes = SweepFolder(args.sweep.resolve()), as_mapping(args.settings)
    if is_running(old):
        raise BadInput(f"{old.path} is still running. Wait for it, or stop it first.")
    new = new_sweep(Path(output) if (output := changes.pop("output", None)) else None)
    plan = regrading_plan(load_plan(old), old, changes)
    return play(plan, new, partial(copy_work, plan, old, new))


def _solve(args: argparse.Namespace) -> int:
    from harness.cli.playing import fresh_name, new_sweep, play
    from harness.locations import cache
    from harness.records.history import read_history
    from harness.sweep.plan import PlannedTask
    from harness.sweep.planning import make_plan, with_digests
    from harness.sweep.solve import make_patch, task_for
    from harness.text import visible_lines

    configs = _compose(args)
    job = _jobs([config | {"require_pass": True} for config in configs])[0]
    if len(configs) > 1 or job.attempts > 1 or job.suite or job.tasks or job.dry_run:
        raise BadInput("solve is one job on one folder: it takes no suite, tasks, attempts or dry_run")
    home = cache("solve") / fresh_name()  # Not under results/, which may be inside the folder.
    sweep = new_sweep(job.output or home / "sweep")
    keys = {name: getattr(args, name) for name in ("instruction", "image", "protect", "ignore", "network")}
    keys["gates"] = [{"command": gate} for gate in args.gate]
    try:
        task = task_for(args.folder.expanduser().resolve(), home, keys)
        plan = with_digests(make_plan([job], {task.key: PlannedTask(task=task, source=None)}))
        code = play(plan, sweep, partial(_save_config, configs, sweep), leaderboard=False)
    finally:
        if not sweep.plan.exists():
            shutil.rmtree(home, ignore_errors=True)
    run = sweep.run(plan.cells[0].run_id(1))
    if rounds := len(read_history(run).rounds):
        patch = make_patch(task, run, rounds)
        (sweep.path / "solution.patch").write_bytes(patch)
        sys.stdout.buffer.write(
            visible_lines(patch.decode(errors="replace")).encode() if sys.stdout.isatty() else patch
        )
    return code
