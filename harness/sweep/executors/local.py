"""`executor=local`: every run is a task of this process, on one engine."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import psutil

from harness.loop.run import run
from harness.loop.runtime import Runtime, open_runtime
from harness.loop.spec import RunSpec
from harness.records.events import ImagePin
from harness.records.layout import RunFolder
from harness.sandbox.docker.images import pin_if_present
from harness.sandbox.gpus import gpu_ids
from harness.sweep.checks.agents_start import prepare_agents
from harness.sweep.checks.settings import check_capacity
from harness.sweep.executors.protocol import Executor, OnEvent
from harness.sweep.plan import Cell, Plan
from harness.sweep.running.packing import Room
from harness.tasks.task import Demand, Task

# An agent mostly waits for its model, so more runs than cores fit. Memory is never promised twice.
RUNS_PER_CORE = 2
FETCHED_AHEAD = 2  # tasks whose images are pulled while earlier ones run


class LocalExecutor:
    _room: Room

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._following: dict[str, list[Task]] = {}  # by the key of the task before them
        self._free_gpus: list[str] = []

    async def prepare(self, plan: Plan, cells: list[Cell], pins: dict[str, ImagePin]) -> None:
        engine = self._runtime.engine
        self._runtime.pin(pins)
        if any(plan.task_of(cell).demand.gpus for cell in cells):
            self._free_gpus = await gpu_ids(engine, plan.settings.build)
        check_capacity(plan, cells, engine.cpus, engine.memory_mb, len(self._free_gpus))
        for name in {image for cell in cells if isinstance(image := plan.tasks[cell.task].task.image, str)}:
            await pin_if_present(engine, name, plan.settings.build)
        await prepare_agents(self._runtime, plan, cells)
        tasks = [plan.tasks[key].task for key in dict.fromkeys(cell.task for cell in cells)]
        self._following = {task.key: tasks[at : at + FETCHED_AHEAD] for at, task in enumerate(tasks, 1)}
        self._room = self._measure(plan.settings.concurrency)

    def _measure(self, concurrency: int | None) -> Room:
        engine, gpus = self._runtime.engine, len(self._free_gpus)
        any_run = (math.inf, math.inf, gpus)  # What is too large has been refused.
        if concurrency:  # The user knows what the runs really use.
            return Room(any_run, any_run)
        free_mb = psutil.virtual_memory().available >> 20 if engine.is_on_this_machine else math.inf
        return Room((RUNS_PER_CORE * engine.cpus, min(engine.memory_mb, free_mb), gpus), any_run)

    def rooms(self) -> dict[str, Room]:
        return {"here": self._room}

    def ask_for(self, room: Demand | None) -> None:
        """There is only the one machine."""

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float, machine: str | None) -> None:
        own = [self._free_gpus.pop(0) for _ in range(spec.task.demand.gpus)]
        try:
            with self._runtime.images.holding([spec.task, *self._following[spec.task.key]], spec.build):
                await run(spec.model_copy(update={"gpu_ids": own}), folder, self._runtime, queued_s)
        finally:
            self._free_gpus += own


@asynccontextmanager
async def open_local(on_event: OnEvent, may_spend: Callable[[], bool]) -> AsyncIterator[Executor]:
    async with open_runtime(on_event, may_spend) as runtime:
        yield LocalExecutor(runtime)
