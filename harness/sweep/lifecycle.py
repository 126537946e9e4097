"""A sweep from its new folder to its final tables."""

import importlib
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from harness.errors import DISK_IS_FULL, InfrastructureError
from harness.interruptible import run_interruptibly
from harness.records.layout import SweepFolder
from harness.records.lock import writing_to
from harness.records.lookup import new_sweep, remember
from harness.sweep.plan import Plan
from harness.sweep.progress import Progress
from harness.sweep.result import Interrupted, Sweep
from harness.sweep.runner import SweepRunner


def play(plan: Plan, sweep: SweepFolder, create: Callable[[], object] | None = None) -> Sweep:
    """`create` fills a new sweep's folder, once nothing is left to refuse. Else the caller holds the lock."""
    runner, begun = SweepRunner(plan, sweep, Progress()), False
    tally = runner.tally

    def begin() -> None:
        nonlocal begun
        if create:
            sweep.path.mkdir(parents=True, exist_ok=True)
            lock.enter_context(writing_to(sweep))
            new_sweep(sweep.path)  # Another process may have taken the folder meanwhile.
            create()
        sweep.stale_mark.touch()
        plan.save(sweep)
        remember(sweep)
        begun = True
        threading.Thread(target=_import_what_the_end_needs).start()
        print(f"Runs to play: {tally.planned - tally.ended.total():,}. Folder: {sweep.path}", file=sys.stderr)

    def finish() -> Sweep:
        runner.write_tables()
        sweep.stale_mark.unlink()
        ended, must_pass = tally.ended, plan.settings.require_pass
        return Sweep(
            sweep.path, tally.planned, ended["passed"], ended["failed"], not tally.may_spend(), must_pass
        )

    with ExitStack() as lock:
        try:
            run_interruptibly(runner.play(begin))
            return finish()
        except KeyboardInterrupt:
            if not begun:
                raise
            raise Interrupted(finish()) from None
        except OSError as error:
            if error.errno not in DISK_IS_FULL or not begun:
                raise
            resume = Sweep(sweep.path, tally.planned).resume_command
            raise InfrastructureError(
                f"the results' disk is full. Every finished round is kept. Make room, then: {resume}"
            ) from None


def _import_what_the_end_needs() -> None:
    """While the runs wait on the engine, rather than while the user waits on us."""
    for module in ("harness.records.tables.writer", "harness.analysis.terminal"):
        importlib.import_module(module)
