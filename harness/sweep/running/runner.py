"""Plays a plan's unfinished runs, some at a time, and keeps the tables current."""

import asyncio
import importlib.util
import logging
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from typing import Protocol

from harness.budget import Used
from harness.config.settings import ExecutorSettings
from harness.errors import BadInput
from harness.loop.judging import outcome
from harness.records.events import Event, Finished, ImagePin, Started
from harness.records.history import History, read_history
from harness.records.journal import append_event
from harness.records.layout import SweepFolder
from harness.sweep.executors.local import open_local
from harness.sweep.executors.protocol import Executor, MachineLost, OnEvent
from harness.sweep.plan import Cell, Plan
from harness.sweep.running.queue import Queued, RunQueue
from harness.sweep.running.tally import LiveRun, Tally

LOOK_EVERY_S = 2  # for machines that have joined
TABLES_EVERY_S = 30
TABLES_SHARE_OF_TIME = 0.01

log = logging.getLogger(__name__)


class Display(Protocol):
    def showing(self, tally: Tally) -> AbstractContextManager[object]: ...
    def on_event(self, run_id: str, event: Event) -> None: ...


class SweepRunner:
    _queue: RunQueue
    _stirred: asyncio.Event  # Set when another run may be able to start.

    def __init__(self, plan: Plan, sweep: SweepFolder, display: Display) -> None:
        self._plan, self._sweep, self._display = plan, sweep, display
        self.tally = Tally(plan.run_count, plan.settings.max_sweep_cost_usd)
        self._extended: list[str] = []
        forks = (entry.fork for entry in plan.entries if entry.fork)
        self._pins: dict[str, ImagePin] = {name: pin for fork in forks for name, pin in fork.images.items()}
        self._used: dict[str, Used] = {}  # by the unfinished runs that have begun
        self._pending = list(self._unfinished())
        self.unfinished_cells = list({cell.name: cell for _, cell in self._pending}.values())

    def _unfinished(self) -> Iterator[tuple[str, Cell]]:
        for run_id, cell in self._plan.runs():
            history = read_history(self._sweep.run(run_id))
            self.tally.spent_usd += history.spent_usd
            self.tally.tokens += history.used.tokens
            for started in history.starts:
                self._pins |= started.images
            if history.damage and not self._plan.regraded_from:
                log.warning("%s stays an error: %s.", run_id, history.damage)
                self.tally.ended["error"] += 1
            elif history.finished and history.graded and self._still_holds(history, cell):
                self.tally.ended[history.finished.status] += 1
            else:
                self._extended += [run_id] * history.graded
                self._used |= {run_id: history.used} if history.rounds else {}
                yield run_id, cell

    def _still_holds(self, history: History, cell: Cell) -> bool:
        """A limit that has been raised since is no longer a reason to stop."""
        reason = history.finished and history.finished.stop_reason
        final = history.stopped or self._plan.regraded_from is not None
        return final or outcome.stop_reason(self._plan.task_of(cell), history) == reason

    async def play(self, begin: Callable[[], None]) -> None:
        """Calls `begin` once nothing is left to refuse. Cancelling it ends the runs cleanly."""
        settings = self._plan.settings
        _allow_many_open_files()
        async with _open_executor(settings.executor, self._on_event, self.tally) as executor:
            await executor.prepare(self._plan, self.unfinished_cells, self._pins)
            for run_id in self._extended:  # Or an old outcome could pass for one under the new budget.
                append_event(self._sweep.run(run_id), Finished(status="cancelled", error="extended"))
            begin()
            with self._display.showing(self.tally):
                await self._play_all(executor)

    async def _play_all(self, executor: Executor) -> None:
        self._queue = queue = RunQueue(self._queued(), self._plan.settings.concurrency)
        self._stirred, began = asyncio.Event(), time.monotonic()
        put_back_at: dict[str, float] = {}

        async def play(run: Queued, machine: str | None) -> None:
            leave, queued_s = queue.end, time.monotonic() - put_back_at.pop(run.run_id, began)
            try:
                await self._play_one(executor, run, machine, queued_s)
            except MachineLost:
                leave, put_back_at[run.run_id] = queue.put_back, time.monotonic()
            finally:
                leave(run)
                self._stirred.set()

        try:
            async with asyncio.TaskGroup() as group:
                refreshing = group.create_task(self._keep_tables_current())
                while not queue.packer.is_done:
                    self._stirred.clear()
                    for run, machine in queue.take(executor.rooms()):
                        group.create_task(play(run, machine))
                    executor.ask_for(queue.packer.short_of)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(LOOK_EVERY_S):
                            await self._stirred.wait()
                refreshing.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def _queued(self) -> Iterator[Queued]:
        plan = self._plan
        keys = {cell.name: plan.proof_key(cell) for cell in self.unfinished_cells if plan.settings.prove}
        demands = {cell.name: plan.task_of(cell).demand for cell in self.unfinished_cells}
        for run_id, cell in self._pending:
            is_oracle = plan.entries[cell.entry].agent.kind == "oracle" and not plan.regraded_from
            yield Queued(run_id, cell, demands[cell.name], keys.get(cell.name), is_oracle)

    async def _play_one(self, executor: Executor, run: Queued, machine: str | None, queued_s: float) -> None:
        run_id, cell = run.run_id, run.cell
        spec = self._plan.spec(run_id, cell, self._sweep)
        if spec.model and not self.tally.may_spend():
            return
        used = self._used.pop(run_id, Used())
        self.tally.live[run_id] = LiveRun(
            spec.task.name, cell.columns["entry"], spec.task.limits, spec.priced, used
        )
        try:
            await executor.run(spec, self._sweep.run(run_id), queued_s, machine)
        except MachineLost:
            self._used[run_id] = self.tally.live[run_id].used
            raise
        finally:
            del self.tally.live[run_id]

    async def _keep_tables_current(self) -> None:
        written, cost_s = -1, 0.0
        while True:
            await asyncio.sleep(max(TABLES_EVERY_S, cost_s / TABLES_SHARE_OF_TIME))
            if written != self.tally.events:
                written, began = self.tally.events, time.monotonic()
                await asyncio.to_thread(self.write_tables)
                cost_s = time.monotonic() - began

    def write_tables(self) -> None:
        from harness.records.tables.tool_calls import update_tool_calls
        from harness.records.tables.writer import write_tables

        write_tables(self._sweep)
        update_tool_calls(self._sweep)

    def _on_event(self, run_id: str, event: Event) -> None:
        if isinstance(event, Started) and event.proof:
            self._queue.settle(run_id)
            self._stirred.set()
        self.tally.add(run_id, event)
        self._display.on_event(run_id, event)


def _open_executor(
    settings: ExecutorSettings, on_event: OnEvent, tally: Tally
) -> AbstractAsyncContextManager[Executor]:
    if settings.name == "local":
        return open_local(on_event, tally.may_spend)
    if not importlib.util.find_spec("ray"):
        raise BadInput(
            "executor=ray needs Ray. Install the harness with its `ray` extra: pip install '.[ray]'"
        )
    from harness.sweep.executors.ray.executor import open_ray

    return open_ray(settings.address, on_event, tally)


def _allow_many_open_files() -> None:
    """Each run holds several sockets, and the usual soft limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
