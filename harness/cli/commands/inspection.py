"""Finding out why: `harness audit`, `search`, `shell` and `fork`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from harness.cli import exit_codes
from harness.cli.commands.analysis import add_only_and_exclude
from harness.cli.commands.sweeps import add_settings, played
from harness.errors import BadInput

PARTS = ["prompts", "replies", "calls", "results", "verifiers"]
HITS_PER_RUN = 3
AUDIT_EXAMPLES = """examples:
  harness audit results/try
  harness audit results/try --ask "Did it give up early?" model=openai/NAME max_sweep_cost_usd=2
"""
SHELL_EXAMPLES = """examples:
  harness shell RUN --round 2
  harness shell RUN --verifier grade --command 'eval "$HARNESS_VERIFIER"'
  harness shell my-tasks/parser
"""
FORK_EXAMPLES = """examples:
  harness fork RUN --round 2 attempts=5
  harness fork RUN --round 2 "message=Look at how the flags are set."
  harness fork RUN -m model=openai/A,anthropic/B limits.max_cost_usd=3
"""


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    audit = commands.add_parser(
        "audit",
        help="group a sweep's failures and list its flags, or ask a model about each run",
        epilog=AUDIT_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    audit.add_argument("sweep", type=Path, metavar="SWEEP")
    audit.add_argument("--ask", metavar="QUESTION", help="have model= answer this about each run")
    audit.add_argument("--all", action="store_true", help="list every group and every run")
    add_settings(audit)
    audit.set_defaults(handler=_audit)

    search = commands.add_parser("search", help="find a pattern in conversations and verifiers' output")
    search.add_argument("pattern", metavar="PATTERN", help="a regular expression, as Python reads them")
    search.add_argument("sweeps", nargs="+", type=Path, metavar="SWEEP")
    search.add_argument("-i", "--ignore-case", action="store_true")
    search.add_argument("-F", "--fixed-strings", action="store_true", help="PATTERN is plain text")
    search.add_argument("-l", "--list", action="store_true", help="print only the folders of the runs")
    search.add_argument(
        "--in", dest="parts", action="append", default=[], choices=PARTS, help="only there; repeatable"
    )
    search.add_argument("--all", action="store_true", help=f"more than {HITS_PER_RUN} matches of each run")
    search.set_defaults(handler=_search)

    for parser in (audit, search):
        add_only_and_exclude(parser)
        parser.add_argument(
            "--status", choices=["passed", "failed", "error", "cancelled"], help="only the runs that ended so"
        )

    shell = commands.add_parser(
        "shell",
        help="open a throw-away container as a round left it, or as a task starts",
        epilog=SHELL_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    shell.add_argument("run", metavar="RUN|TASK", help="a run's folder or id, a task's folder, or SUITE/TASK")
    shell.add_argument("-c", "--command", metavar="CMD", help="run this in bash, and exit with its code")
    shell.add_argument("--verifier", metavar="NAME", help="add the files of this gate, or of `grade`")
    shell.add_argument(
        "settings", nargs="*", metavar="KEY=VALUE", help="for a task: such as build.network=host"
    )
    shell.set_defaults(handler=_shell)

    fork = commands.add_parser(
        "fork",
        help="start a new sweep from a round of a run",
        epilog=FORK_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    fork.add_argument("run", metavar="RUN", help="a run's folder, or its id or the start of it")
    fork.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="message=, and what else is to change")
    fork.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    fork.add_argument("-cd", "--config-dir", type=Path, help="a folder of your own agents and prompts")
    fork.set_defaults(handler=_fork)

    for parser in (shell, fork):
        parser.add_argument("--round", type=int, metavar="N", help="0 is the start (default: the last)")


def _shell(args: argparse.Namespace) -> int:
    from harness.inspection.shell import find_start, open_shell
    from harness.interruptible import run_interruptibly

    start = find_start(args.run, args.round, args.settings)
    return run_interruptibly(open_shell(start, args.verifier, args.command))


def _fork(args: argparse.Namespace) -> int:
    from harness import api

    overrides = [*[api.MULTIRUN] * args.multirun, *args.settings]
    return played(lambda: api.fork(args.run, *overrides, round=args.round, config_dir=args.config_dir))


def _audit(args: argparse.Namespace) -> int:
    from harness.cli.audit import print_answers, print_audit
    from harness.inspection.audit import audit
    from harness.inspection.runs import chosen_runs
    from harness.records.layout import SweepFolder
    from harness.records.tables.tool_calls import update_if_possible

    runs = chosen_runs(args.sweep, args.status, args.only, args.exclude)
    if args.ask is None:
        if args.settings:
            raise BadInput(
                f"{args.settings[0]}: audit takes one sweep, and settings only with --ask QUESTION"
            )
        print_audit(args.sweep, audit(runs), everything=args.all)
        update_if_possible(SweepFolder(args.sweep))
        return exit_codes.OK

    from harness.inspection.questions import ask

    answers = ask(SweepFolder(args.sweep), runs, args.ask, args.settings, args.config_dir, args.config_name)
    print_answers(SweepFolder(args.sweep), args.ask, answers, everything=args.all)
    return exit_codes.UNGRADED if answers.unanswered else exit_codes.OK


def _search(args: argparse.Namespace) -> int:
    from harness.cli.transcript import place
    from harness.inspection.runs import chosen_runs
    from harness.inspection.search import compile_pattern, search
    from harness.records.layout import SweepFolder
    from harness.text import visible

    pattern = compile_pattern(args.pattern, is_fixed=args.fixed_strings, ignores_case=args.ignore_case)
    searched = matched = 0
    for runs in [
        chosen_runs(one, args.status, args.only, args.exclude) for one in dict.fromkeys(args.sweeps)
    ]:
        for run in runs:
            searched += 1
            if not (hits := search(run, pattern, args.parts)):
                continue
            matched += 1
            print(visible(str(run.folder.path)) + ("" if args.list else f" ({run.status})"))
            shown = [] if args.list else hits if args.all else hits[:HITS_PER_RUN]
            for hit in shown:
                print(visible(f"  {place(hit.round, hit.turn)}, {hit.title}: {hit.text}"))
            if 0 < len(shown) < len(hits):
                print(f"  and {len(hits) - len(shown):,} more: --all lists them")
    print(f"{matched:,} of {searched:,} runs match.", file=sys.stderr)
    for sweep in map(SweepFolder, args.sweeps):
        if not sweep.table("tool_calls").exists():
            from harness.records.tables.tool_calls import update_if_possible

            update_if_possible(sweep)
    return exit_codes.OK if matched else exit_codes.FAILED
