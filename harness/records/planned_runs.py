"""Which runs a sweep planned: the denominator of every score. This is all that tables need of a plan."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from harness.errors import BadInput
from harness.records.events import Record
from harness.records.layout import FORMAT_VERSION, SweepFolder


class Cell(Record):
    """One entry on one task."""

    name: str
    attempts: int
    reused: int = 0  # of those, the first so many are in other sweeps
    columns: dict[str, Any]  # of outcomes.parquet: those known before anything runs

    @property
    def run_count(self) -> int:
        return max(self.attempts - self.reused, 0)

    def run_id(self, attempt: int) -> str:
        return f"{self.name}-{attempt}"


AnyCell = TypeVar("AnyCell", bound=Cell)


def read_plan(sweep: SweepFolder) -> dict[str, Any]:
    try:
        plan: dict[str, Any] = json.loads(sweep.plan.read_bytes())
        is_newer = plan["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        raise BadInput(f"{sweep.path} is not a sweep: it has no readable {sweep.plan.name}") from None
    if is_newer:
        raise BadInput(f"{sweep.path} was written by a newer release. Upgrade to open it.")
    return plan


def read_cells(sweep: SweepFolder) -> list[Cell]:
    return [Cell(**cell) for cell in read_plan(sweep)["cells"]]


def in_turn(cells: Sequence[AnyCell]) -> Iterator[tuple[AnyCell, int]]:
    """First attempts first, so that an outage or an early stop hits all entries alike."""
    for attempt in range(1, max(cell.attempts for cell in cells) + 1):
        yield from ((cell, attempt) for cell in cells if cell.reused < attempt <= cell.attempts)
