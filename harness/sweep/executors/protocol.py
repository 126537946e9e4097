"""What a sweep asks of the place where its runs are played."""

from collections.abc import Callable
from typing import Protocol

from harness.loop.spec import RunSpec
from harness.records.events import Event, ImagePin
from harness.records.layout import RunFolder
from harness.sweep.plan import Cell, Plan

OnEvent = Callable[[str, Event], None]  # with the run's id, once the event is in its journal


class Executor(Protocol):
    async def prepare(self, plan: Plan, cells: list[Cell], pins: dict[str, ImagePin]) -> int:
        """Refuses what cannot run here. Returns how many runs fit at once."""

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float) -> None: ...
