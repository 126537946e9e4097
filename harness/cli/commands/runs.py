"""Watching and steering runs: `harness status`, `show`, `say`, `stop`, `diff` and `export`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli import exit_codes
from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.records.layout import RunFolder
    from harness.tasks.task import Task

EXPORT_EXAMPLES = """examples:
  harness export RUN workspace --round 1                   # its files, into a new folder
  harness export SWEEP trajectories.jsonl --min-score 1    # conversations, in the chat format
  harness export SWEEP predictions.jsonl                   # patches for SWE-bench, if the name has "pred"
"""


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    status = commands.add_parser("status", help="show each run's round, gate attempts and budgets")
    status.add_argument(
        "sweep", nargs="?", type=Path, metavar="SWEEP", help="default: the running or the latest"
    )
    status.add_argument("--all", action="store_true", help="list every run of a large sweep")
    status.set_defaults(handler=_status)

    parsers = []
    for name, handler, summary in (
        ("show", _show, "print a run's prompts, conversation and checks"),
        ("say", _say, "send a run a message with its next continuation; marks it as helped"),
        ("stop", _stop, "end a run now; its gates still run"),
        ("diff", _diff, "print what a run changed, as a git patch"),
    ):
        parser = commands.add_parser(name, help=summary)
        parser.add_argument("run", metavar="RUN", help="a run's folder, or its id or the start of it")
        parser.set_defaults(handler=handler)
        parsers.append(parser)
    show, say, _, diff = parsers
    show.add_argument("-f", "--follow", action="store_true", help="go on printing until the run ends")
    show.add_argument("--turn", type=int, metavar="N", help="only this turn, with nothing cut")
    say.add_argument("text", metavar="TEXT")
    diff.add_argument("--round", type=int, help="only this round's changes (default: all rounds together)")

    export = commands.add_parser(
        "export",
        help="write out a run's workspace, or a sweep's conversations",
        epilog=EXPORT_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    export.set_defaults(handler=_export)
    export.add_argument("run", metavar="RUN|SWEEP")
    export.add_argument("target", type=Path, metavar="FOLDER|FILE.jsonl")
    export.add_argument(
        "--min-score", type=float, metavar="SCORE", help="only runs that scored at least this"
    )
    export.add_argument(
        "--arguments",
        choices=["text", "object"],
        default="text",
        help="of tool calls: JSON text, as OpenAI takes them (default), or objects, as chat templates do",
    )
    export.add_argument("--max-score", type=float, metavar="SCORE", help="only runs that scored at most this")
    export.add_argument(
        "--round", type=int, help="as it was after this round; 0 is the start (default: the last)"
    )


def _status(args: argparse.Namespace) -> int:
    from harness.cli.status import print_status
    from harness.records.layout import SweepFolder
    from harness.records.lock import is_running
    from harness.records.lookup import recent_sweeps

    recent = [SweepFolder(args.sweep)] if args.sweep else recent_sweeps()
    if not recent:
        raise BadInput("no sweep has been run yet. Start one with `harness run`, or give a sweep's folder.")
    for sweep in list(filter(is_running, recent)) or recent[:1]:
        print_status(sweep, everything=args.all)
    return exit_codes.OK


def _show(args: argparse.Namespace) -> int:
    from harness.cli.transcript import print_transcript, print_turn
    from harness.records.lookup import find_run

    if args.turn is None:
        print_transcript(find_run(args.run), follow=args.follow)
    else:
        print_turn(find_run(args.run), args.turn)
    return exit_codes.OK


def _say(args: argparse.Namespace) -> int:
    from harness.records.inbox import leave_message

    if not args.text.strip():
        raise BadInput("the message is empty")
    leave_message(folder := _unfinished_run(args.run), args.text)
    print(f"{folder.path.name} gets the message with its next prompt, and is then left out of leaderboards.")
    return exit_codes.OK


def _stop(args: argparse.Namespace) -> int:
    from harness.records.inbox import ask_to_stop

    ask_to_stop(folder := _unfinished_run(args.run))
    print(f"{folder.path.name} stops now, and its gates still run.")
    return exit_codes.OK


def _unfinished_run(name: str) -> RunFolder:
    from harness.records.history import read_history
    from harness.records.lookup import find_run

    if read_history(folder := find_run(name)).graded:
        raise BadInput(f"{folder.path} has already ended")
    return folder


def _diff(args: argparse.Namespace) -> int:
    from harness.snapshots.views import changes_between
    from harness.text import visible_lines

    folder, number = _run_and_round(args)
    pinned = (task := _task_of(folder)).protect + task.ignore
    changes = changes_between(folder, 0 if args.round is None else max(number - 1, 0), number, pinned)
    if sys.stdout.isatty():
        sys.stdout.write(visible_lines(changes.for_reading()))
    else:
        sys.stdout.buffer.write(changes.patch())
    for line in changes.omissions():
        print(line, file=sys.stderr)
    return exit_codes.OK


def _export(args: argparse.Namespace) -> int:
    from harness.records.layout import SweepFolder

    sweep = SweepFolder(Path(args.run).expanduser())
    if not sweep.plan.exists() and args.target.suffix != ".jsonl":
        return _export_workspace(args)
    if args.target.suffix != ".jsonl" or args.round is not None:
        raise BadInput("export takes a sweep and a FILE.jsonl, or one run and a folder, with --round")
    if (target := args.target.resolve()) == sweep.answers.resolve() or (
        target.exists() and target.is_relative_to(sweep.run("*").path.parent.resolve())
    ):
        raise BadInput(f"{args.target} is one of the sweep's own records. Give another name.")
    if "pred" in args.target.name.lower():
        return _export_predictions(sweep.path, args)
    return _export_trajectories(sweep.path, args)


def _export_predictions(sweep: Path, args: argparse.Namespace) -> int:
    from harness.inspection.predictions import write_predictions
    from harness.records.layout import SweepFolder
    from harness.text import visible

    if (args.min_score, args.max_score) != (None, None):
        raise BadInput("predictions are of every run, so they take no --min-score or --max-score")
    for line in write_predictions(SweepFolder(sweep), args.target):
        print(visible(line))
    return exit_codes.OK


def _export_trajectories(sweep: Path, args: argparse.Namespace) -> int:
    from harness.inspection.trajectories import WRITTEN, write_trajectories

    counts = write_trajectories(
        sweep,
        args.target,
        min_score=args.min_score,
        max_score=args.max_score,
        as_text=args.arguments == "text",
    )
    print(f"Wrote the conversations of {counts[WRITTEN]:,} of {counts.total():,} runs to {args.target}")
    if left_out := [f"{count:,} {reason}" for reason, count in counts.items() if reason != WRITTEN]:
        print(f"Left out: {', '.join(left_out)}")
    return exit_codes.OK


def _export_workspace(args: argparse.Namespace) -> int:
    from harness.snapshots.host_files import read_folder
    from harness.snapshots.views import workspace_after, write_out
    from harness.tasks.repository import checkout

    if (args.min_score, args.max_score) != (None, None):
        raise BadInput("--min-score and --max-score choose among a sweep's runs: give SWEEP FILE.jsonl")
    folder, number = _run_and_round(args)
    files, task = workspace_after(folder, number), _task_of(folder)
    if (repository := task.repository) and ".git" in files:  # The saved start leaves its history out.
        history = read_folder(checkout(repository) / ".git/objects", verbatim=True)
        files = {f".git/objects/{path}".rstrip("/"): entry for path, entry in history.items()} | files
    elif ".git" in task.protect:  # Only the image has that history.
        files = {path: entry for path, entry in files.items() if path.split("/")[0] != ".git"}
    write_out(files, args.target)
    print(f"Wrote the workspace after round {number} to {args.target}")
    return exit_codes.OK


def _task_of(folder: RunFolder) -> Task:
    from harness.sweep.plan import load_plan

    plan = load_plan(folder.sweep)
    return plan.task_of(plan.cell_of(folder.path.name))


def _run_and_round(args: argparse.Namespace) -> tuple[RunFolder, int]:
    from harness.records.history import read_history
    from harness.records.lookup import find_run

    rounds = read_history(folder := find_run(args.run)).rounds
    number = len(rounds) if args.round is None else args.round
    if not 0 <= number <= len(rounds):
        raise BadInput(f"--round {number}: {folder.path.name} has finished {len(rounds)} rounds")
    worked = rounds[number - 1].worked if number else None
    if worked and worked.refusal and not (worked.layers and worked.checkpointed):
        raise BadInput(f"round {number} was not saved. {worked.refusal}")
    return folder, number
