"""`harness leaderboard`, `compare`, `report` and `view`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli import exit_codes
from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.analysis.display.table import Table
    from harness.analysis.reading.runs import Runs
    from harness.analysis.reading.selection import Selection
    from harness.analysis.regression import Check

TASKS_PER_PAIR = 10


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parsers = []
    for name, handler, summary in (
        ("leaderboard", _leaderboard, "rank the entries of one or more sweeps"),
        ("compare", _compare, "test which entries differ, or whether one got worse, and on which tasks"),
        ("report", _report, "write one HTML file that works offline and is safe to publish"),
        ("view", _view, "browse results and conversations in a browser, live while a sweep runs"),
    ):
        parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        count, default = ("*", "; default: the running or the latest") if name == "view" else ("+", "")
        parser.add_argument(
            "sweeps", nargs=count, type=Path, metavar="SWEEP", help=f"a sweep's folder{default}"
        )
        parser.set_defaults(handler=handler)
        _add_selection(parser)
        parsers.append(parser)
    leaderboard, compare, report, view = parsers

    for parser in (leaderboard, compare):
        parser.add_argument(
            "--format", choices=["table", "markdown", "csv", "json", "latex"], default="table"
        )
        parser.add_argument(
            "--at",
            action="append",
            default=[],
            metavar="BUDGET=AMOUNT",
            help="score at a smaller budget per run: cost_usd, tokens, agent_s, turns or rounds",
        )
        parser.add_argument(
            "--fail-under", metavar="SCORE", help="exit 1 if an entry scores less, such as 0.8 or 80%%"
        )
    for parser in (leaderboard, report):
        parser.add_argument(
            "--data",
            type=Path,
            metavar="FOLDER",
            help="also write the tables, less all that would spoil a task",
        )
    leaderboard.add_argument("--k", default="", metavar="K,...", help="show pass@k and pass^k for these k")
    leaderboard.add_argument(
        "--columns",
        default="",
        metavar="NAME,...",
        help="all, or some of: tied, pass, first, k, gap, rounds, turns, tokens, cache, cost, solved, total, "
        "frontier, time, stops, tasks (CSV and JSON always hold all)",
    )
    compare.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="SWEEP",
        help="test each entry against its runs in this sweep, and exit 1 on a real drop",
    )
    compare.add_argument(
        "--all-tasks",
        action="store_true",
        help=f"list every task that differs, not {TASKS_PER_PAIR} per pair",
    )
    report.add_argument("--output", type=Path, metavar="FILE", help="default: report.html in the first sweep")
    report.add_argument(
        "--private", action="store_true", help="include verifiers' output, cases, diffs and conversations"
    )
    view.add_argument("--port", type=int, default=0, help="on 127.0.0.1; default: any free one")


def add_only_and_exclude(parser: argparse.ArgumentParser) -> None:
    for option, verb in (("--only", "keep only"), ("--exclude", "leave out")):
        parser.add_argument(
            option,
            action="append",
            default=[],
            metavar="NAME,...",
            help=f"{verb} these tasks, suites, tags or entries; * matches anything",
        )


def _add_selection(parser: argparse.ArgumentParser) -> None:
    add_only_and_exclude(parser)
    parser.add_argument(
        "--common-tasks", action="store_true", help="keep only the tasks that all entries have"
    )
    parser.add_argument("--by", metavar="TAG", help="add a table for each value of a tag, such as difficulty")


def _leaderboard(args: argparse.Namespace) -> int:
    from harness.analysis.leaderboard import leaderboards

    if not all(size.isdecimal() and len(size) < 10 for size in _split(args.k)):
        raise BadInput(f"--k takes numbers of attempts, such as --k 1,5, not {args.k!r}.")
    whole = _selection(args).load(args.sweeps)
    runs, k = _at_budget(whole, args), sorted({int(size) for size in _split(args.k)})
    tables, checks = leaderboards(runs, by=args.by, k=k, columns=_split(args.columns)), _floor(runs, args)
    if args.data:
        from harness.analysis.public import write_public_tables

        write_public_tables(whole, args.data, args.by)
    return _show(tables, checks, args.format)


def _compare(args: argparse.Namespace) -> int:
    from harness.analysis.compare import compare
    from harness.analysis.leaderboard import leaderboards
    from harness.analysis.regression import against_baseline

    runs = _at_budget(_selection(args).load(args.sweeps, args.baseline), args)
    most = None if args.all_tasks or args.format in ("csv", "json") else TASKS_PER_PAIR
    if args.baseline:
        checks = [against_baseline(runs, by=args.by, most_tasks=most)]
        if args.fail_under is not None:
            # A baseline can outdate the sweeps' runs, or take over those that they reuse. It may also hold
            # all that a pattern names.
            checks += _floor(_at_budget(_selection(args).load(args.sweeps, strict=False), args), args)
        return _show([], checks, args.format)
    floor = _floor(runs, args)
    if floor and len(set(runs.ranked()["entry"])) < 2:
        return _show(leaderboards(runs, by=args.by), floor, args.format)
    return _show(compare(runs, by=args.by, most_tasks=most), floor, args.format)


def _report(args: argparse.Namespace) -> int:
    from harness.analysis.report.page import write_report

    options = {name: getattr(args, name) for name in ("output", "private", "data", "by")}
    print(write_report(args.sweeps, _selection(args), **options))
    if args.private:
        print("This report holds held-out output and solutions. Do not publish it.", file=sys.stderr)
    return exit_codes.OK


def _view(args: argparse.Namespace) -> int:
    from harness.analysis.report.server import ViewerServer
    from harness.analysis.report.viewer import Viewer
    from harness.records.lookup import recent_sweeps

    if not (sweeps := args.sweeps or [sweep.path for sweep in recent_sweeps()[:1]]):
        raise BadInput("There is no recent sweep to view. Give a sweep's folder.")
    with (
        ViewerServer(Viewer(sweeps, _selection(args), args.by), args.port) as server,
        suppress(KeyboardInterrupt),
    ):
        print(server.link, flush=True)
        print("Open this link in a browser, and keep it private. Ctrl-C ends the viewer.", file=sys.stderr)
        server.serve_forever()
    return exit_codes.OK


def _selection(args: argparse.Namespace) -> Selection:
    from harness.analysis.reading.selection import Selection

    return Selection(args.only, args.exclude, args.common_tasks)


def _at_budget(runs: Runs, args: argparse.Namespace) -> Runs:
    from harness.analysis.budgets import at_budget

    limits = {}
    for setting in _split(",".join(args.at)):
        name, _, amount = setting.partition("=")
        try:
            limits[name] = float(amount)
        except ValueError:
            raise BadInput(
                f"--at takes a budget and a number, such as cost_usd=2, not {setting!r}."
            ) from None
    return at_budget(runs, limits)


def _floor(runs: Runs, args: argparse.Namespace) -> list[Check]:
    from harness.analysis.regression import against_floor

    if (given := args.fail_under) is None:
        return []
    try:
        floor = float(given[:-1]) / 100 if given.endswith("%") else float(given)
    except ValueError:
        floor = -1
    if not 0 <= floor <= 1:
        raise BadInput(f"--fail-under takes a score from 0 to 1, such as 0.8 or 80%, not {given!r}.")
    return [against_floor(runs, round(floor, 12))]


def _show(tables: list[Table], checks: Sequence[Check], style: str) -> int:
    from harness.analysis.display.formats import FORMATS
    from harness.analysis.terminal import print_tables

    tables = tables + [table for check in checks for table in check.tables]
    if style == "table":
        print_tables(tables)
    else:
        sys.stdout.write(FORMATS[style](tables))
    if any(check.failed for check in checks):
        return exit_codes.FAILED
    return exit_codes.UNGRADED if any(check.undecided for check in checks) else exit_codes.OK


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()
