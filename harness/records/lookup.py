"""From what a user types to the folder of a new sweep, an old one or a run."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from harness.errors import BadInput
from harness.locations import cache
from harness.records.layout import RunFolder, SweepFolder
from harness.records.lock import is_running
from harness.records.planned_runs import in_turn, read_cells
from harness.schema import digest

REMEMBERED = 50


def fresh_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(2)}"


def new_sweep(output: Path | None) -> SweepFolder:
    path = (output or Path("results", fresh_name())).expanduser()
    if SweepFolder(path).plan.exists():
        raise BadInput(f"{path} already holds a sweep. Use `harness resume {path}`, or another output=.")
    # A sweep that was killed before it had saved its plan has left these, and its lock.
    ours = (sweep.inputs, sweep.objects) if (sweep := SweepFolder(path)).lock.exists() else ()
    if path.exists() and (
        not path.is_dir() or any(one.name[0] != "." and one not in ours for one in path.iterdir())
    ):
        raise BadInput(f"output={path} is not an empty folder. Give a new one.")
    return SweepFolder(path.resolve())


def remember(sweep: SweepFolder) -> None:
    """So that `harness status` finds it wherever its folder is."""
    note = cache("sweeps") / digest(str(sweep.path))
    note.write_bytes(bytes(sweep.path))
    for older, path in _notes()[REMEMBERED:]:
        if not is_running(SweepFolder(path)):
            older.unlink(missing_ok=True)


def _notes() -> list[tuple[Path, Path]]:
    """Newest first."""
    found = []
    for note in cache("sweeps").iterdir():
        with suppress(FileNotFoundError):
            found.append((note.stat().st_mtime, note, Path(os.fsdecode(note.read_bytes()))))
    return [(note, path) for _, note, path in sorted(found, reverse=True)]


def recent_sweeps() -> list[SweepFolder]:
    """This user's, the running ones first, then the newest."""
    sweeps = [sweep for _, path in _notes() if (sweep := SweepFolder(path)).plan.exists()]
    return sorted(sweeps, key=lambda sweep: not is_running(sweep))


def find_run(name: str) -> RunFolder:
    """`name` is a run's folder, or its id, or enough of that to tell it from the rest of its sweep."""
    path = Path(name).expanduser().resolve()
    for sweep in (SweepFolder(path.parent.parent), SweepFolder(path.parent)):
        if "/" in name.rstrip("/") and sweep.plan.exists():
            if found := _matching(sweep, path.name):
                return found
            raise BadInput(f"{sweep.path} has no run '{path.name}'. `harness status --all SWEEP` lists them.")
    matches = ((sweep, run) for sweep in recent_sweeps() if (run := _matching(sweep, name)))
    if not (first := next(matches, None)):
        raise BadInput(f"no recent sweep has a run '{name}'. Give its folder: SWEEP/runs/RUN_ID.")
    if (second := next(matches, None)) and is_running(second[0]):
        raise BadInput(
            f"two running sweeps have that run. Give its folder: {first[1].path} or {second[1].path}"
        )
    return first[1]


def _matching(sweep: SweepFolder, name: str) -> RunFolder | None:
    ids = [cell.run_id(attempt) for cell, attempt in in_turn(read_cells(sweep))]
    matches = [name] if name in ids else [run_id for run_id in ids if run_id.startswith(name)]
    if len(matches) > 1:
        raise BadInput(
            f"'{name}' could be any of {len(matches)} runs of {sweep.path}: {', '.join(matches[:5])}"
        )
    return sweep.run(matches[0]) if matches else None
