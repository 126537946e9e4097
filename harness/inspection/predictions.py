"""SWE-bench's submission format: a line for each task, with the patch that its run made."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInput, refuse
from harness.files import replacing
from harness.inspection.runs import note_reused
from harness.records.history import read_history
from harness.records.labels import public_label
from harness.records.layout import SweepFolder
from harness.snapshots.patch import Changes
from harness.snapshots.views import changes_between, workspace_after
from harness.sweep.plan import Cell, Plan, load_plan


def write_predictions(sweep: SweepFolder, target: Path) -> Iterator[str]:
    """A file for each entry and attempt, because the official grader keeps only one line for a task."""
    plan = load_plan(sweep)
    note_reused(sweep, plan.reused)
    names = Counter(planned.task.name for planned in plan.tasks.values())
    refuse(f"two suites have a task called {name}" for name, count in names.items() if count > 1)
    runs: dict[Path, list[tuple[Cell, int]]] = {}
    for cell, attempt, path in _places(plan, target):
        runs.setdefault(path, []).append((cell, attempt))
    refuse(f"{path} already exists. Name a new file." for path in runs if path.exists())
    for path, of_file in runs.items():
        written = 0
        with replacing(path) as file:
            for cell, attempt in of_file:
                run, task = sweep.run(cell.run_id(attempt)), plan.task_of(cell)
                if not (history := read_history(run)).graded:
                    yield f"Left out, since it has no score: {run.path.name}"
                    continue
                if not workspace_after(run, 0):
                    raise BadInput(f"{run.path.name} has no patch: its starting files were too large to keep")
                changes = changes_between(run, 0, len(history.rounds), task.protect + task.ignore)
                patch, not_text = _as_text(changes)
                yield from (f"Left out of {run.path.name}, since it is not UTF-8: {one}" for one in not_text)
                line = {"instance_id": task.name, "model_name_or_path": _name_of(cell), "model_patch": patch}
                file.write(json.dumps(line).encode() + b"\n")
                written += 1
        yield f"Wrote {written:,} of {len(of_file):,} predictions to {path}"


def _places(plan: Plan, target: Path) -> Iterator[tuple[Cell, int, Path]]:
    has_attempts = any(cell.attempts > 1 for cell in plan.cells)
    for cell in plan.cells:
        entry = [f"{cell.entry + 1}-{_name_of(cell)[:80]}"] * (len(plan.entries) > 1)
        for attempt in range(1, cell.attempts + 1):
            parts = [target.stem, *entry, *[f"attempt-{attempt}"] * has_attempts]
            yield cell, attempt, target.with_name(".".join(parts) + target.suffix)


def _name_of(cell: Cell) -> str:
    """The official grader names a folder after it."""
    label = public_label(cell.columns["entry"], json.loads(cell.columns["entry_settings"]))
    return re.sub(r"[^\w.-]+", "-", label).strip("-.") or "entry"


def _as_text(changes: Changes) -> tuple[str, list[str]]:
    """Also returns the files whose changes JSON cannot hold."""
    pieces, not_text = [], []
    for path, change in changes.files.items():
        try:
            pieces.append(Changes({path: change}, {}).patch().decode())
        except UnicodeDecodeError:
            not_text.append(path)
    return "".join(pieces), not_text
