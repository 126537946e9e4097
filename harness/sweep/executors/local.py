"""Where runs are played."""

import importlib.util
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

import psutil

from harness.config.settings import ExecutorSettings
from harness.errors import BadInput
from harness.loop.run import run
from harness.loop.runtime import Runtime, open_runtime
from harness.loop.spec import RunSpec
from harness.records.events import Event
from harness.records.layout import RunFolder
from harness.sweep.checks.agents_start import prepare_agents
from harness.sweep.checks.settings import check_capacity
from harness.sweep.plan import Cell, Plan
from harness.sweep.tally import Tally

OnEvent = Callable[[str, Event], None]
# An agent mostly waits for its model, so more runs than cores fit. Memory is never promised twice.
RUNS_PER_CORE = 2


class Executor(Protocol):
    async def prepare(self, plan: Plan, cells: list[Cell]) -> int:
        """Refuses what cannot run here. Returns how many runs fit at once."""

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float) -> None: ...


class LocalExecutor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def prepare(self, plan: Plan, cells: list[Cell]) -> int:
        info = self._runtime.engine.info
        cpus, memory_mb = info["NCPU"], info["MemTotal"] >> 20
        check_capacity(plan, cells, cpus, memory_mb)
        await prepare_agents(self._runtime.engine, plan, cells)
        if self._runtime.engine.is_on_this_machine:  # Then we know what is in use.
            memory_mb = min(memory_mb, psutil.virtual_memory().available >> 20)
        wanted = [plan.task_of(cell).resources for cell in cells]
        by_cpu = RUNS_PER_CORE * cpus / max((resources.cpus for resources in wanted), default=1)
        by_memory = memory_mb / max((resources.memory_mb for resources in wanted), default=1)
        return max(1, int(min(by_cpu, by_memory)))

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float) -> None:
        await run(spec, folder, self._runtime, queued_s)


def open_executor(
    settings: ExecutorSettings, on_event: OnEvent, tally: Tally
) -> AbstractAsyncContextManager[Executor]:
    if settings.name == "local":
        return _open_local(on_event, tally.may_spend)
    if not importlib.util.find_spec("ray"):
        raise BadInput(
            "executor=ray needs Ray. Install the harness with its `ray` extra: pip install '.[ray]'"
        )
    from harness.sweep.executors.ray.executor import open_ray

    return open_ray(settings.address, on_event, tally)


@asynccontextmanager
async def _open_local(on_event: OnEvent, may_spend: Callable[[], bool]) -> AsyncIterator[Executor]:
    async with open_runtime(on_event, may_spend) as runtime:
        yield LocalExecutor(runtime)
