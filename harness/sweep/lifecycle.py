"""A sweep from its new folder to its final tables."""

import importlib
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from harness.errors import DISK_IS_FULL, InfrastructureError
from harness.interruptible import run_interruptibly
from harness.records.layout import SweepFolder
from harness.records.lock import writing_to
from harness.records.lookup import new_sweep, remember
from harness.sweep.checks.settings import check_plan
from harness.sweep.plan import Plan
from harness.sweep.planning import frozen
from harness.sweep.result import Interrupted, Sweep
from harness.sweep.running.progress import Progress
from harness.sweep.running.runner import SweepRunner


def start(plan: Plan, sweep: SweepFolder, fill: Callable[[Plan], object]) -> Sweep:
    """A new sweep. `fill` adds what else its folder holds. If it is refused, nothing of it is left."""
    check_plan(plan, [cell for cell in plan.cells if cell.run_count])
    made = [folder for folder in (sweep.path, *sweep.path.parents) if not folder.exists()]
    sweep.path.mkdir(parents=True, exist_ok=True)
    with writing_to(sweep):
        new_sweep(sweep.path)  # Another process may have taken the folder meanwhile.
        try:
            _remove_inputs(sweep)  # of a try that was killed before it had saved its plan
            plan = frozen(plan, sweep)
            return _play(plan, sweep, SweepRunner(plan, sweep, Progress()), partial(fill, plan))
        finally:
            if not sweep.plan.exists():
                _remove_inputs(sweep)
                with suppress(OSError):
                    sweep.lock.unlink()
                    for folder in made:
                        folder.rmdir()


def carry_on(plan: Plan, sweep: SweepFolder) -> Sweep:
    """The caller holds the sweep's lock."""
    runner = SweepRunner(plan, sweep, Progress())
    check_plan(plan, runner.unfinished_cells)
    return _play(plan, sweep, runner, lambda: None)


def _remove_inputs(sweep: SweepFolder) -> None:
    for folder in (sweep.inputs, sweep.objects):
        shutil.rmtree(folder, ignore_errors=True)


def _play(plan: Plan, sweep: SweepFolder, runner: SweepRunner, fill: Callable[[], object]) -> Sweep:
    tally, begun = runner.tally, False

    def begin() -> None:
        nonlocal begun
        fill()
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
    for module in ("harness.records.tables.tool_calls", "pyarrow.compute", "harness.analysis.terminal"):
        importlib.import_module(module)
