"""`harness leaderboard`, `compare` and `report`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.analysis.display.table import Table
    from harness.analysis.reading.runs import Runs

TASKS_PER_PAIR = 10


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parsers = []
    for name, handler, summary in (
        ("leaderboard", _leaderboard, "rank the entries of one or more sweeps"),
        ("compare", _compare, "test which entries differ, and show on which tasks"),
        ("report", _report, "write one HTML file that works offline"),
    ):
        parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        parser.add_argument("sweeps", nargs="+", type=Path, metavar="SWEEP", help="a sweep's folder")
        parser.set_defaults(handler=handler)
        parsers.append(parser)
    leaderboard, compare, report = parsers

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
    leaderboard.add_argument("--k", default="", metavar="K,...", help="show pass@k and pass^k for these k")
    leaderboard.add_argument(
        "--columns",
        default="",
        metavar="NAME,...",
        help="all, or some of: tied, pass, first, k, gap, rounds, turns, tokens, cache, cost, solved, total, "
        "frontier, time, stops, tasks (CSV and JSON always hold all)",
    )
    compare.add_argument(
        "--all-tasks",
        action="store_true",
        help=f"list every task that differs, not {TASKS_PER_PAIR} per pair",
    )
    report.add_argument("--output", type=Path, metavar="FILE", help="default: report.html in the first sweep")


def _leaderboard(args: argparse.Namespace) -> int:
    from harness.analysis.leaderboard import leaderboards

    if not all(size.isdecimal() and len(size) < 10 for size in _split(args.k)):
        raise BadInput(f"--k takes numbers of attempts, such as --k 1,5, not {args.k!r}.")
    runs, notes = _load(args)
    k = sorted({int(size) for size in _split(args.k)})
    return _show(leaderboards(runs, k=k, columns=_split(args.columns), notes=notes), args.format)


def _compare(args: argparse.Namespace) -> int:
    from harness.analysis.compare import compare

    runs, notes = _load(args)
    most = None if args.all_tasks or args.format in ("csv", "json") else TASKS_PER_PAIR
    return _show(compare(runs, most_tasks=most, notes=notes), args.format)


def _report(args: argparse.Namespace) -> int:
    from harness.analysis.report.page import write_report

    output = args.output or args.sweeps[0] / "report.html"
    write_report(args.sweeps, output)
    print(output)
    return 0


def _load(args: argparse.Namespace) -> tuple[Runs, list[str]]:
    from harness.analysis.budgets import at_budget
    from harness.analysis.reading.runs import load_runs

    limits = {}
    for setting in _split(",".join(args.at)):
        name, _, amount = setting.partition("=")
        try:
            limits[name] = float(amount)
        except ValueError:
            raise BadInput(
                f"--at takes a budget and a number, such as cost_usd=2, not {setting!r}."
            ) from None
    return at_budget(load_runs(args.sweeps), limits)


def _show(tables: list[Table], style: str) -> int:
    from harness.analysis.display.formats import FORMATS
    from harness.analysis.terminal import print_tables

    if style == "table":
        print_tables(tables)
    else:
        sys.stdout.write(FORMATS[style](tables))
    return 0


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()
