"""Plays a plan to its end from the command line: progress, the leaderboard and the exit code."""

import asyncio
import importlib
import resource
import secrets
import shlex
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.cli import exit_codes
from harness.errors import DISK_IS_FULL, BadInput
from harness.records.layout import SweepFolder
from harness.records.lock import writing_to
from harness.records.lookup import remember
from harness.sweep.plan import Plan
from harness.sweep.progress import Progress
from harness.sweep.runner import SweepRunner


def fresh_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(2)}"


def new_sweep(output: Path | None) -> SweepFolder:
    path = (output or Path("results", fresh_name())).expanduser()
    if SweepFolder(path).plan.exists():
        raise BadInput(f"{path} already holds a sweep. Use `harness resume {path}`, or another output=.")
    if path.exists() and (not path.is_dir() or any(child.name[0] != "." for child in path.iterdir())):
        raise BadInput(f"output={path} is not an empty folder. Give a new one.")
    return SweepFolder(path.resolve())


def play(
    plan: Plan, sweep: SweepFolder, create: Callable[[], object] | None = None, *, leaderboard: bool = True
) -> int:
    """`create` fills a new sweep's folder, once nothing is left to refuse. Else the caller holds the lock."""
    allow_many_open_files()
    pool, begun, disk_is_full = SweepRunner(plan, sweep, Progress()), False, False
    with ExitStack() as stack:

        def begin() -> None:
            nonlocal begun
            if create:
                sweep.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(writing_to(sweep))
                new_sweep(sweep.path)  # Another process may have taken the folder meanwhile.
                create()
            sweep.stale_mark.touch()
            plan.save(sweep)
            remember(sweep)
            begun = True
            threading.Thread(target=_import_what_the_end_needs).start()
            print(
                f"Runs to play: {pool.tally.planned - pool.tally.ended.total():,}. Folder: {sweep.path}",
                file=sys.stderr,
            )

        try:
            asyncio.run(pool.play(begin))
            if not begun:
                return exit_codes.INTERRUPTED
            pool.write_tables()
            sweep.stale_mark.unlink()
        except OSError as error:
            if error.errno not in DISK_IS_FULL or not begun:
                raise
            disk_is_full = True
    resume = f"harness resume {shlex.quote(str(sweep.path))}"
    if disk_is_full:
        print(
            f"harness: the results' disk is full. Every finished round is kept. Make room, then: {resume}",
            file=sys.stderr,
        )
        return exit_codes.UNGRADED
    if leaderboard:
        from harness.analysis.terminal import print_leaderboard

        print_leaderboard([sweep.path])
    print(f"\nResults: {sweep.path}", file=sys.stdout if leaderboard else sys.stderr)
    ended = pool.tally.ended
    if ungraded := pool.tally.planned - ended["passed"] - ended["failed"]:
        capped = "" if pool.tally.may_spend() else " max_sweep_cost_usd=MORE"
        print(
            f"{ungraded:,} of {pool.tally.planned:,} runs are not graded. To carry on: {resume}{capped}",
            file=sys.stderr,
        )
    if pool.interrupted:
        return exit_codes.INTERRUPTED
    if ungraded:
        return exit_codes.UNGRADED
    return exit_codes.FAILED if plan.settings.require_pass and ended["failed"] else exit_codes.OK


def _import_what_the_end_needs() -> None:
    """While the runs wait on the engine, rather than while the user waits on us."""
    for module in ("harness.records.tables.writer", "harness.analysis.statistics"):
        importlib.import_module(module)


def allow_many_open_files() -> None:
    """Each run holds several sockets, and the usual soft limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
