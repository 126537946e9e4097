"""A round's workspace as people want it: a diff, or files in a folder."""

import os
from pathlib import Path
from typing import BinaryIO

from harness.errors import BadInput
from harness.records.events import Started
from harness.records.journal import read_events
from harness.records.layout import RunFolder
from harness.snapshots.patch import Changes, compare
from harness.snapshots.saved import starting_files, workspace_changes
from harness.snapshots.tree import FileInfo, Tree, overlay, read


def workspace_after(folder: RunFolder, number: int) -> Tree:
    """Round 0 is the starting workspace."""
    return overlay(_start(folder), workspace_changes(folder, number))


def _start(folder: RunFolder) -> Tree:
    started = next((event for event in read_events(folder) if isinstance(event, Started)), None)
    return starting_files(folder.sweep, started.start) if started else {}


def changes_between(folder: RunFolder, first: int, last: int, pinned: list[str] | None = None) -> Changes:
    """From the workspace after round `first` to that after round `last`."""
    start = _start(folder)
    before, after = (overlay(start, workspace_changes(folder, number)) for number in (first, last))
    return compare(before, after, pinned)


def round_diff(folder: RunFolder, number: int) -> str:
    """For a reader, who also wants to see what the agent did to protected paths."""
    return changes_between(folder, number - 1, number).for_reading()


def write_out(tree: Tree, target: Path) -> None:
    """Into a new folder. Links come last, so nothing is written through one, even where names ignore case."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"{target} already holds files. Name a new folder.")
    target.mkdir(parents=True, exist_ok=True)
    for path, entry in sorted(tree.items(), key=lambda item: (item[1].kind == "link", item[0])):
        place = target / path
        if entry.kind == "dir" and path:
            place.mkdir()
        elif entry.kind == "link":
            place.symlink_to(entry.content)
        elif entry.kind == "file":
            with place.open("xb") as file:
                _write_with_holes(entry, file) if entry.sparse else file.writelines(read(entry))
            place.chmod(entry.mode & 0o755 | 0o400)  # No set-user-id bit reaches the host.
            os.utime(place, ns=(entry.mtime_ns, entry.mtime_ns))


def _write_with_holes(entry: FileInfo, file: BinaryIO) -> None:
    pieces, held = read(entry), b""
    for start, size in entry.extents:
        file.seek(start)
        while size:
            held = held or next(pieces)
            written = file.write(held[:size])
            held, size = held[written:], size - written
    file.truncate(entry.length)
