"""A sweep's runs, read from their own folders, so that they are as new as can be and need no table."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.records.history import History, read_history
from harness.records.layout import RunFolder, SweepFolder
from harness.records.planned_runs import Cell, in_turn, read_plan

log = logging.getLogger(__name__)


@dataclass
class Run:
    folder: RunFolder
    cell: Cell
    attempt: int

    @property
    def id(self) -> str:
        return self.folder.path.name

    @cached_property
    def history(self) -> History:
        return read_history(self.folder)

    @property
    def status(self) -> str:
        return self.history.finished.status if self.history.finished else "cancelled"

    @property
    def score(self) -> float | None:
        judged = self.history.rounds[-1].judged if self.history.graded else None
        return judged.score if judged else None

    @property
    def incidents(self) -> Iterator[tuple[int, str]]:
        """With their rounds: refused calls, a lack of memory and the like, which no conversation holds."""
        for round in self.history.rounds:
            worked = [*round.worked.refused_calls, *round.worked.incidents] if round.worked else []
            for words in [*worked, *(round.judged.incidents if round.judged else [])]:
                yield round.number, words


def chosen_runs(path: Path, status: str | None, only: list[str], exclude: list[str]) -> Iterator[Run]:
    """`only` and `exclude` are as for a leaderboard."""
    runs = runs_of(path)
    if only or exclude:
        from harness.analysis.reading.selection import Selection

        tables = Selection(only, exclude).load([path.expanduser()]).outcomes()
        ids = {run_id for _, _, table in tables for run_id in table["run_id"].to_pylist()}
        runs = (run for run in runs if run.id in ids)
    return (run for run in runs if not status or run.status == status)


def runs_of(path: Path) -> Iterator[Run]:
    """Refuses what is no sweep at once, and reads each run only when it is asked for."""
    sweep = SweepFolder(path.expanduser())
    plan = read_plan(sweep)
    note_reused(sweep, plan.get("reused", []))
    planned = in_turn([Cell(**cell) for cell in plan["cells"]])
    return (Run(sweep.run(cell.run_id(attempt)), cell, attempt) for cell, attempt in planned)


def note_reused(sweep: SweepFolder, reused: list[str]) -> None:
    """A leaderboard counts their runs, so a reader would expect them here too."""
    if reused:
        names = ", ".join(str(sweep.path / path) for path in reused)
        log.warning(
            "Note: %s reuses runs that are not read as part of it. For those, run this command on: %s",
            sweep.path,
            names,
        )
