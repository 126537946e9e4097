"""A round's workspace as people want it: a diff, or files in a folder."""

import difflib
import os
from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInput
from harness.records.events import Started
from harness.records.journal import read_events
from harness.records.layout import RunFolder
from harness.snapshots import layer
from harness.snapshots.tree import FileInfo, Tree, overlay, read
from harness.text import storable

MAX_DIFFED_BYTES = 256 * 1024


def workspace_changes(folder: RunFolder, number: int) -> Tree:
    return layer.load(folder.workspace_layer(earlier) for earlier in range(1, number + 1))


def system_changes(folder: RunFolder, number: int) -> Tree:
    return layer.load(folder.system_layer(earlier) for earlier in range(1, number + 1))


def workspace_after(folder: RunFolder, number: int) -> Tree:
    """Round 0 is the starting workspace."""
    started = next((event for event in read_events(folder) if isinstance(event, Started)), None)
    start = layer.load([folder.sweep.start_layer(started.start)] if started else [])
    return overlay(start, workspace_changes(folder, number))


def round_diff(folder: RunFolder, number: int, *, since: int | None = None) -> str:
    before = workspace_after(folder, number - 1 if since is None else since)
    after = workspace_after(folder, number)
    paths = sorted(path for path in before.keys() | after.keys() if ".git" not in path.split("/"))
    text = "".join(line for path in paths for line in _file_diff(path, before.get(path), after.get(path)))
    return storable(text)


def _file_diff(path: str, old: FileInfo | None, new: FileInfo | None) -> Iterator[str]:
    old, new = (entry if entry and entry.kind in ("file", "link") else None for entry in (old, new))
    if (old and old.essence) == (new and new.essence):
        return
    yield f"diff a/{path} b/{path}\n"
    if old and new and old.mode != new.mode:
        yield f"old mode {old.mode:o}\nnew mode {new.mode:o}\n"
    before, after = _lines(old), _lines(new)
    if before is None or after is None:
        yield "Binary or large file: not shown\n"
        return
    names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
    for line in difflib.unified_diff(before, after, *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(entry: FileInfo | None) -> list[str] | None:
    if entry is None:
        return []
    if entry.kind == "link":
        return [f"link to {entry.content}\n"]
    if entry.size > MAX_DIFFED_BYTES or b"\0" in (data := b"".join(read(entry))):
        return None
    return [line.decode(errors="replace") for line in data.splitlines(keepends=True)]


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
                file.writelines(read(entry))
            place.chmod(entry.mode & 0o755 | 0o400)  # No set-user-id bit reaches the host.
            os.utime(place, ns=(entry.mtime_ns, entry.mtime_ns))
