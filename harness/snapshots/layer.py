"""One snapshot on disk, holding only what changed since the one before.

The file is the new contents back to back, then an index in lines of JSON, then the index's length in eight
bytes. A content that it lacks is in an earlier layer, or else among the sweep's objects.
Names from a container are only ever data in that index, never paths on the host.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from harness.errors import InfrastructureError
from harness.files import replacing
from harness.snapshots.tree import CHUNK, FileInfo, Stored, Tree, batches, read

FOOTER_BYTES = 8
SHARED_FROM_BYTES = 256 * 1024


def complete(file: BinaryIO, path: Path, previous: Tree, entries: Tree, dropped: list[str]) -> Tree:
    """Makes a layer of `file`, which holds the bytes of the entries that have no content yet, in their order.

    Each is named by its hash, and is kept only if it is new. Returns the tree that the layers now add up to.
    """
    known, start, end = _by_content(previous), 0, 0
    for name, entry in entries.items():
        if entry.kind != "file" or entry.content:
            continue
        found = hashlib.sha256()
        for piece in _stretch(file, start, entry.size):
            found.update(piece)
        if (content := found.hexdigest()) not in known:
            known[content] = (path, end)
            if end < start:
                _move(file, start, end, entry.size)
            end += entry.size
        start += entry.size
        entries[name] = FileInfo(*entry[:6], content, known[content], entry.extras)
    file.seek(end)
    _write_index(file, entries, dropped, path)
    file.truncate()
    return _merge(previous, entries, dropped)


def _stretch(file: BinaryIO, start: int, size: int) -> Iterator[bytes]:
    for offset in range(start, start + size, CHUNK):
        file.seek(offset)
        if len(piece := file.read(wanted := min(start + size - offset, CHUNK))) < wanted:
            raise ValueError("the bytes of a file never arrived")
        yield piece


def _move(file: BinaryIO, source: int, target: int, size: int) -> None:
    for piece in _stretch(file, source, size):
        file.seek(target)
        target += file.write(piece)


def _write_index(file: BinaryIO, entries: Tree, dropped: list[str], path: Path | None) -> None:
    def own_offset(entry: FileInfo) -> int | None:
        return entry.stored[1] if isinstance(entry.stored, tuple) and entry.stored[0] is path else None

    size = 0
    for named, gone in zip_longest(batches(entries.items()), batches(dropped)):
        rows = [[name, *entry[:7], own_offset(entry)] for name, entry in named or []]
        extras = {name: entry.extras for name, entry in named or [] if entry.extras}
        size += file.write(json.dumps({"entries": rows, "dropped": gone or [], "extras": extras}).encode())
        size += file.write(b"\n")
    size += file.write(b"" if size else b'{"entries": [], "dropped": []}')  # Zeros must not pass for a layer.
    file.write(size.to_bytes(FOOTER_BYTES))


def load(paths: Iterable[Path], objects: Path | None = None) -> Tree:
    """The tree that a run of layers adds up to."""
    tree: Tree = {}
    for path in paths:
        try:
            tree = _add(tree, path, objects)
        except (OSError, ValueError, LookupError, TypeError) as error:
            state = "missing" if isinstance(error, FileNotFoundError) else "damaged"
            raise InfrastructureError(f"the saved files in {path} are {state}", retry=False) from None
    return tree


def _add(tree: Tree, path: Path, objects: Path | None) -> Tree:
    known, entries, dropped = _by_content(tree), {}, []
    for part in _read_index(path):
        extras = part.get("extras", {})
        for name, kind, mode, uid, gid, mtime_ns, size, content, offset in part["entries"]:
            stored: Stored = b""
            if offset is not None:
                stored = (path, offset)
            elif kind == "file":
                stored = (f"{objects}/{content}", 0) if objects else known[content]
            entries[name] = FileInfo(kind, mode, uid, gid, mtime_ns, size, content, stored, extras.get(name))
        dropped += part["dropped"]
    return _merge(tree, entries, dropped)


def save_whole(tree: Tree, file: BinaryIO) -> None:
    """As a layer that needs no other file."""
    path, offsets, entries = Path(), dict[str, int](), dict(tree)
    for name, entry in tree.items():
        if entry.kind == "file":
            if entry.content not in offsets:
                offsets[entry.content] = file.tell()
                file.writelines(read(entry))
            entries[name] = entry._replace(stored=(path, offsets[entry.content]))
    _write_index(file, entries, [], path)


def save_shared(tree: Tree, path: Path, objects: Path, inputs: Path | None = None) -> None:
    """A large tree's contents go to `objects`, where what many tasks start with is kept once.

    A file among the sweep's `inputs` never changes, so it is linked rather than copied.
    """
    with replacing(path) as file:
        if sum(entry.size for entry in tree.values()) <= SHARED_FROM_BYTES or not objects.is_dir():
            save_whole(tree, file)
            return
        present = set(os.listdir(objects))
        for entry in {entry.content: entry for entry in tree.values() if entry.kind == "file"}.values():
            if entry.content not in present and not _link(entry, f"{objects}/{entry.content}", inputs):
                with replacing(objects / entry.content, durable=False) as copy:
                    copy.writelines(read(entry))
                    os.fchmod(copy.fileno(), 0o644)
        _write_index(file, tree, [], None)


def _link(entry: FileInfo, target: str, inputs: Path | None) -> bool:
    with suppress(OSError):
        if inputs and isinstance(entry.stored, tuple) and str(entry.stored[0]).startswith(f"{inputs}/"):
            os.link(entry.stored[0], target)
            return True
    return False


def share_contents(path: Path, objects: Path) -> None:
    """Of a layer that has arrived whole."""
    if path.stat().st_size > SHARED_FROM_BYTES:
        save_shared(load([path], objects), path, objects)


def _read_index(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        file.seek(-FOOTER_BYTES, os.SEEK_END)
        size = int.from_bytes(file.read())
        file.seek(-FOOTER_BYTES - size, os.SEEK_END)
        return map(json.loads, file.read(size).removesuffix(b"\n").split(b"\n"))


def _by_content(tree: Tree) -> dict[str, Stored]:
    return {entry.content: entry.stored for entry in tree.values() if entry.kind == "file"}


def _merge(previous: Tree, entries: Tree, dropped: list[str]) -> Tree:
    tree = previous | entries
    for name in dropped:
        tree.pop(name, None)
    return tree
