"""What a sweep asks of the place where its runs are played."""

from collections.abc import Callable, Mapping
from typing import Protocol

from harness.loop.spec import RunSpec
from harness.records.events import Event, ImagePin
from harness.records.layout import RunFolder
from harness.sweep.plan import Cell, Plan
from harness.sweep.running.packing import Room
from harness.tasks.task import Demand

OnEvent = Callable[[str, Event], None]  # with the run's id, once the event is in its journal


class MachineLost(Exception):
    """The run has not ended. On another machine it goes on from its last finished round."""


class Executor(Protocol):
    async def prepare(self, plan: Plan, cells: list[Cell], pins: dict[str, ImagePin]) -> None:
        """Refuses what cannot run here."""

    def rooms(self) -> Mapping[str, Room]:
        """Its machines as they are now."""

    def ask_for(self, room: Demand | None) -> None:
        """Says what a waiting run lacks, in case more machines can be had."""

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float, machine: str | None) -> None:
        """`machine` is None if none of them could hold the run."""
