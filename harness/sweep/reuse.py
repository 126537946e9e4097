"""`reuse=`: takes out of a plan the runs that other sweeps already hold."""

from collections import Counter
from pathlib import Path

from harness.analysis.reading.parquet import read_table
from harness.analysis.reading.sweeps import with_reused
from harness.errors import refuse
from harness.records.lock import is_running
from harness.sweep.plan import Plan
from harness.sweep.planning import with_digests

IDENTITY = ("suite", "task", "task_digest", "entry_id")


def without_reused(plan: Plan, paths: list[str]) -> Plan:
    """A run is held if it was graded, with no person's help, on this very task and entry."""
    sweeps = with_reused(Path(path).expanduser().resolve() for path in paths).folders
    refuse(
        f"reuse: {sweep.path} is still running. Wait for it, or stop it first."
        for sweep in sweeps
        if is_running(sweep)
    )
    held = Counter(
        tuple(row[name] for name in IDENTITY)
        for sweep in sweeps
        for row in read_table(sweep, "outcomes", [*IDENTITY, "status", "helped"]).to_pylist()
        if row["status"] in ("passed", "failed") and not row["helped"]
    )
    cells = [
        cell.model_copy(update={"reused": held[tuple(cell.columns[name] for name in IDENTITY)]})
        for cell in with_digests(plan).cells
    ]
    return plan.model_copy(update={"cells": cells, "reused": [str(sweep.path) for sweep in sweeps]})
