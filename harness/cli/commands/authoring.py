"""`harness new` and `check`."""

from __future__ import annotations

import argparse
import shlex
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli import exit_codes
from harness.cli.commands.sweeps import add_settings
from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.authoring.findings import Finding
    from harness.config.settings import Job

ALLOWABLE = ["credit", "copies", "history", "exposure"]
FOR_FIX = ("repository", "fix", "test", "image", "setup", "tests", "xml")
TESTS_SHOWN = 10
NOT_FOR_CHECK = ("agent", "model", "output", "dry_run")
CHECK_EXAMPLES = """examples:
  harness check my-tasks/parser
  harness check basics only=ledger attempts=5
  harness check my-suite.yaml --allow history build.network=host
"""


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    new = commands.add_parser("new", help="scaffold a task")
    new.add_argument("folder", type=Path, metavar="PATH", help="the task's folder, which names it")
    new.add_argument(
        "--invent", metavar="SEED", help="make an emulator task for a machine invented from SEED"
    )
    fix = new.add_argument_group("a task from the commit that fixed something")
    fix.add_argument("--repository", metavar="URL", help="a git repository, here or elsewhere")
    fix.add_argument("--fix", metavar="COMMIT", help="its tests are held out, and the rest is the solution")
    fix.add_argument("--test", metavar="COMMAND", help="runs pytest, or anything that writes JUnit XML")
    fix.add_argument("--image", help="default: the base image")
    fix.add_argument("--setup", metavar="COMMAND", help="runs once, with a network: 'pip install -e .'")
    fix.add_argument("--tests", metavar="GLOB", action="append", help="where tests are, if that is unusual")
    fix.add_argument("--xml", metavar="GLOB", help="where the JUnit XML is written (default: **/*.xml)")
    add_settings(new)
    new.set_defaults(handler=_new)

    check = commands.add_parser(
        "check",
        help="prove tasks before any money is spent",
        epilog=CHECK_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    check.add_argument(
        "path", metavar="PATH", help="a task, a folder of them, a suite file or a suite's name"
    )
    check.add_argument(
        "--allow", action="append", default=[], choices=ALLOWABLE, help="only warn of this kind of fault"
    )
    add_settings(check)
    check.set_defaults(handler=_check)


def _new(args: argparse.Namespace) -> int:
    from harness.authoring.scaffold import invent, scaffold

    folder = args.folder.expanduser()
    check = f"harness check {shlex.quote(str(folder))}"
    if any(getattr(args, option) is not None for option in FOR_FIX):
        _from_commit(args, folder)
        print(f"\nEdit {folder / 'instruction.md'} until it defines what those tests want, then run: {check}")
    elif args.settings:
        raise BadInput(f"'{args.settings[0]}': without --fix, new takes no settings")
    elif args.invent is None:
        print(*scaffold(folder), sep="\n")
        print(f"\nEdit these, then run: {check}")
    else:
        invent(folder, args.invent)
        print(f"The machine is specified in {folder / 'workspace/SPEC.md'}. Next, run: {check}")
    return exit_codes.OK


def _from_commit(args: argparse.Namespace, folder: Path) -> None:
    from harness.authoring.from_commit.task_files import Request, write_task
    from harness.config.compose import compose_jobs
    from harness.config.settings import Job
    from harness.schema import parse
    from harness.text import visible

    if not (args.repository and args.fix and args.test) or args.invent is not None:
        raise BadInput("a task from a commit needs --repository, --fix and --test, and takes no --invent")
    if stray := [setting for setting in args.settings if not setting.startswith("build.")]:
        raise BadInput(f"'{stray[0]}': new takes only the build.* settings")
    [config] = compose_jobs(args.settings, config_dir=args.config_dir, config_name=args.config_name)
    request = Request(
        args.repository, args.fix, args.test, args.tests or [], args.xml or "**/*.xml", args.image, args.setup
    )
    print("Running the tests without the fix and with it, a few times each.", file=sys.stderr)
    tests = write_task(folder, request, parse(Job, config, "settings").build)
    print(f"Tests that must stay green: {len(tests.stay_green):,}")
    for title, names in (
        ("Flaky tests, left out", tests.flaky),
        ("Tests that must turn green", tests.turn_green),
    ):
        shown = [f"  {visible(name)}" for name in names[:TESTS_SHOWN]] + ["  ..."] * (
            len(names) > TESTS_SHOWN
        )
        print(f"{title}: {len(names):,}", *shown, sep="\n")


def _check(args: argparse.Namespace) -> int:
    from harness.authoring.check import check
    from harness.text import visible_lines

    sound, short = list[str](), list[str]()

    def show(name: str, findings: list[Finding]) -> None:
        faults = [finding for finding in findings if finding.is_fault and finding.kind not in args.allow]
        (short if faults else sound).append(name)
        lines = [f"{'FAIL' if faults else 'ok  '}  {name}"]
        for finding in findings:
            first, _, rest = finding.text.partition("\n")
            lines.append(f"      {finding.kind if finding in faults else 'warning'}: {first}")
            lines += textwrap.indent(rest, " " * 10).splitlines()
        print(visible_lines("\n".join(lines)), flush=True)

    oracle, nop = _job(args, "oracle"), _job(args, "nop")
    print("Playing the oracle and nop on each task, and searching it for leaks.", file=sys.stderr)
    check(oracle, nop, show)
    summary = f"\nPassed: {len(sound)} of {len(sound) + len(short)}."
    print(visible_lines(f"{summary} Falling short: {', '.join(sorted(short))}") if short else summary)
    return exit_codes.FAILED if short else exit_codes.OK


def _job(args: argparse.Namespace, agent: str) -> Job:
    from harness.config.compose import compose_jobs
    from harness.config.overrides import key_of
    from harness.config.settings import Job
    from harness.schema import parse

    settings, chosen = [*args.settings], {}
    path = Path(args.path).expanduser()
    if not path.exists() and "=" in args.path:  # As `harness run` takes it: suite=NAME or tasks=PATH.
        settings.append(args.path)
    elif path.exists() or path.suffix or "/" in args.path:
        chosen = {"tasks": [args.path]}
    else:
        settings.append(f"suite={args.path}")
    for setting in settings:
        if (key := key_of(setting).partition(".")[0]) in NOT_FOR_CHECK:
            raise BadInput(f"check takes no {key}=: it plays the oracle and nop, and keeps no results")
    configs = compose_jobs(
        [*settings, f"agent={agent}"], config_dir=args.config_dir, config_name=args.config_name
    )
    return parse(Job, configs[0] | chosen, "settings")
