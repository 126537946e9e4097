"""`reuse=`: takes out of a plan the runs that other sweeps already hold."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.analysis.display.table import listed
from harness.analysis.reading.parquet import read_table
from harness.analysis.reading.sweeps import with_reused
from harness.errors import refuse
from harness.records.lock import is_running
from harness.records.planned_runs import Cell
from harness.sweep.plan import Plan
from harness.sweep.planning import with_digests

IDENTITY = ("suite", "task", "task_digest", "entry_id")

log = logging.getLogger(__name__)


def without_reused(plan: Plan, paths: list[str]) -> Plan:
    """A run is held if it was graded, with no person's help, on this very task and entry."""
    sweeps = with_reused(Path(path).expanduser().resolve() for path in paths).folders
    refuse(
        f"reuse: {sweep.path} is still running. Wait for it, or stop it first."
        for sweep in sweeps
        if is_running(sweep)
    )
    rows = [
        row
        for sweep in sweeps
        for row in read_table(
            sweep, "outcomes", [*IDENTITY, "entry_settings", "status", "helped"]
        ).to_pylist()
        if row["status"] in ("passed", "failed") and not row["helped"]
    ]
    held = Counter(tuple(row[name] for name in IDENTITY) for row in rows)
    cells = [
        cell.model_copy(update={"reused": held[tuple(cell.columns[name] for name in IDENTITY)]})
        for cell in with_digests(plan).cells
    ]
    for near_miss in _near_misses([cell for cell in cells if not cell.reused], rows):
        log.warning("reuse: %s.", near_miss)
    return plan.model_copy(update={"cells": cells, "reused": [str(sweep.path) for sweep in sweeps]})


def _near_misses(unmatched: list[Cell], rows: list[dict[str, Any]]) -> Iterator[str]:
    """Why runs that look like the wanted ones are paid for again."""
    played = {(row["suite"], row["task"], row["entry_id"]) for row in rows}
    wanted = [cell.columns for cell in unmatched]
    if changed := {one["task"] for one in wanted if (one["suite"], one["task"], one["entry_id"]) in played}:
        yield f"the runs of {listed(sorted(changed))} are on another version of the task"
    entries = {row["entry_id"]: row["entry_settings"] for row in rows}
    held = [json.loads(settings) for settings in entries.values()]
    new = {one["entry"]: one["entry_settings"] for one in wanted if one["entry_id"] not in entries}
    for entry, written in new.items():
        own = json.loads(written)
        differences = [
            sorted(key for key in own.keys() | other.keys() if own.get(key) != other.get(key))
            for other in held
            if all(own.get(key) == other.get(key) for key in ("agent", "model"))
        ]
        if differences:
            fewest = min(differences, key=len)
            yield f"the runs most like those of '{entry}' differ in {listed(fewest)}"
