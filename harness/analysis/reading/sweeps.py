"""Which sweeps' folders to read: those given, and those that they reuse. No run may count twice."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from harness.analysis.reading.parquet import numbers, read_table, texts
from harness.errors import BadInput
from harness.records.labels import public_run_id
from harness.records.layout import SweepFolder
from harness.records.planned_runs import Cell, read_plan
from harness.records.tables.writer import refresh_if_stale

Folder = str | PathLike[str]


@dataclass
class Sweeps:
    """In an order that does not depend on how they were given."""

    folders: list[SweepFolder] = field(default_factory=list)
    sources: dict[SweepFolder, list[SweepFolder]] = field(default_factory=dict)  # what each one reuses
    # Of the tasks and entries that a sweep planned and found played already: their columns of outcomes.
    not_played: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def all_sources(self, sweep: SweepFolder) -> list[SweepFolder]:
        found = [sweep]
        for one in found:
            found += [source for source in self.sources.get(one, []) if source not in found]
        return found[1:]


def open_sweeps(paths: Iterable[Folder]) -> list[SweepFolder]:
    """Check that each path is a sweep given once, and bring its tables up to date."""
    sweeps: dict[Path, SweepFolder] = {}
    for path in map(Path, paths):
        if not _is_sweep(path):
            raise BadInput(
                f"{path} is not a sweep: it has no outcomes.parquet. Give a folder that `harness run` wrote."
            )
        if path.resolve() in sweeps:
            raise BadInput(f"{path} is given twice, which would count its runs twice. Give it once.")
        sweeps[path.resolve()] = SweepFolder(path)
    if not sweeps:
        raise BadInput("Give at least one sweep's folder.")
    for sweep in sweeps.values():
        refresh_if_stale(sweep)
    return list(sweeps.values())


def with_reused(paths: Iterable[Folder], never: Sequence[Folder] = ()) -> Sweeps:
    """A copy or a regrade that is given stands in for the reused sweep whose runs it holds."""
    found = Sweeps(open_sweeps(paths))
    if shared := _shared_run(found.folders):
        first, second, run_id = shared
        raise BadInput(
            f"{first.path} and {second.path} hold the same runs (such as {run_id}): one is a regrade or a "
            "copy of the other, so they are not independent attempts. Give only one of them."
        )
    barred = {Path(path).resolve() for path in never}
    for sweep in found.folders:  # which grows, so that the sources' sources come too
        plan = _plan_if_it_reuses(sweep)
        cells = (Cell(**cell) for cell in plan.get("cells", []))
        found.not_played += [cell.columns for cell in cells if cell.reused >= cell.attempts]
        for path in ((sweep.path / path).resolve() for path in plan.get("reused", [])):
            if path not in barred and (source := _source(path, found)):
                found.sources.setdefault(sweep, []).append(source)
    found.folders.sort(key=lambda sweep: (sweep.path.resolve().name, sweep.path.resolve()))
    return found


def _source(path: Path, found: Sweeps) -> SweepFolder | None:
    if known := [sweep for sweep in found.folders if sweep.path.resolve() == path]:
        return known[0]
    if not _is_sweep(path):
        if moved := [sweep for sweep in found.folders if sweep.path.resolve().name == path.name]:
            return moved[0]
        found.notes.append(
            f"The reused sweep {path.name} is no longer where it was, so its runs are not here. "
            "Give its folder as well."
        )
        return None
    [source] = open_sweeps([path])
    if not (shared := _shared_run([*found.folders, source])):
        found.folders.append(source)
        return source
    if _planned_at(source) > _planned_at(stand_in := shared[0]):
        raise BadInput(
            f"{source.path}, which one of these sweeps reuses, is a regrade of {stand_in.path}, so they hold "
            f"the same runs. Leave out {stand_in.path}."
        )
    return stand_in


def _planned_at(sweep: SweepFolder) -> float:
    return float(np.nanmax(numbers([read_table(sweep, "outcomes", ["planned_at"])], "planned_at"), initial=0))


def _is_sweep(path: Path) -> bool:
    return SweepFolder(path).plan.is_file() or SweepFolder(path).table("outcomes").is_file()


def _plan_if_it_reuses(sweep: SweepFolder) -> dict[str, Any]:
    # A large plan takes seconds to parse, and most reuse nothing.
    reuses = sweep.plan.is_file() and re.search(rb'"reused":\s*\[\s*"', sweep.plan.read_bytes())
    return read_plan(sweep) if reuses else {}


def _shared_run(sweeps: list[SweepFolder]) -> tuple[SweepFolder, SweepFolder, str] | None:
    if len(sweeps) == 1:
        return None
    tables = [read_table(sweep, "outcomes", ["run_id", "started_at"]) for sweep in sweeps]
    (ids, names), started = texts(tables, "run_id"), numbers(tables, "started_at")
    # Published tables hold the same runs as their sweeps, under shorter ids.
    codes: dict[str, int] = {}
    ids = np.array([codes.setdefault(public_run_id(name), code) for code, name in enumerate(names)])[ids]
    source = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    order = np.lexsort((started, ids))
    # A run that never started has NaN there, which equals nothing.
    for repeat in np.flatnonzero((np.diff(ids[order]) == 0) & (np.diff(started[order]) == 0)):
        first, second = order[repeat : repeat + 2]
        return sweeps[source[first]], sweeps[source[second]], names[ids[first]]
    return None
