"""`executor=local`: every run is a task of this process, on one engine."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import psutil

from harness.loop.run import run
from harness.loop.runtime import Runtime, open_runtime
from harness.loop.spec import RunSpec
from harness.records.events import ImagePin
from harness.records.layout import RunFolder
from harness.sandbox.docker.images import pin_if_present
from harness.sweep.checks.agents_start import prepare_agents
from harness.sweep.checks.settings import check_capacity
from harness.sweep.executors.protocol import Executor, OnEvent
from harness.sweep.plan import Cell, Plan
from harness.tasks.task import Task

# An agent mostly waits for its model, so more runs than cores fit. Memory is never promised twice.
RUNS_PER_CORE = 2
FETCHED_AHEAD = 2  # tasks whose images are pulled while earlier ones run


class LocalExecutor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._following: dict[str, list[Task]] = {}  # by the key of the task before them

    async def prepare(self, plan: Plan, cells: list[Cell], pins: dict[str, ImagePin]) -> int:
        cpus, memory_mb = self._runtime.engine.cpus, self._runtime.engine.memory_mb
        check_capacity(plan, cells, cpus, memory_mb)
        self._runtime.pin(pins)
        for name in {image for cell in cells if isinstance(image := plan.tasks[cell.task].task.image, str)}:
            await pin_if_present(self._runtime.engine, name, plan.settings.build)
        await prepare_agents(self._runtime, plan, cells)
        tasks = [plan.tasks[key].task for key in dict.fromkeys(cell.task for cell in cells)]
        self._following = {task.key: tasks[at : at + FETCHED_AHEAD] for at, task in enumerate(tasks, 1)}
        if self._runtime.engine.is_on_this_machine:  # Then we know what is in use.
            memory_mb = min(memory_mb, psutil.virtual_memory().available >> 20)
        wanted = [plan.task_of(cell).demand for cell in cells]
        by_cpu = RUNS_PER_CORE * cpus / max((demand.cpus for demand in wanted), default=1)
        by_memory = memory_mb / max((demand.memory_mb for demand in wanted), default=1)
        return max(1, int(min(by_cpu, by_memory)))

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float) -> None:
        with self._runtime.images.holding([spec.task, *self._following[spec.task.key]], spec.build):
            await run(spec, folder, self._runtime, queued_s)


@asynccontextmanager
async def open_local(on_event: OnEvent, may_spend: Callable[[], bool]) -> AsyncIterator[Executor]:
    async with open_runtime(on_event, may_spend) as runtime:
        yield LocalExecutor(runtime)
