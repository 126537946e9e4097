"""One snapshot on disk, holding only what changed since the one before.

The file is the new contents back to back, then a JSON index, then the index's length in eight bytes.
A content that it lacks is in an earlier layer, or else among the sweep's objects.
Names from a container are only ever data in that index, never paths on the host.
"""

import hashlib
import json
import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from harness.errors import InfrastructureError
from harness.files import replacing
from harness.snapshots.tree import FileInfo, Tree, read

FOOTER_BYTES = 8
SHARED_FROM_BYTES = 256 * 1024


class LayerWriter:
    """Takes a scan's entries, then their files' bytes in the same order, in pieces of any size."""

    def __init__(self, file: BinaryIO, path: Path, previous: Tree, entries: Tree, dropped: list[str]) -> None:
        self._file, self._path, self._previous = file, path, previous
        self._entries, self._dropped = entries, dropped
        self._known = _by_content(previous)
        self._awaited = deque(name for name, entry in entries.items() if entry.kind == "file")
        self._hash, self._offset, self._received = hashlib.sha256(), 0, 0
        self.write(b"")

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while self._awaited:
            entry = self._entries[self._awaited[0]]
            piece, rest = rest[: entry.size - self._received], rest[entry.size - self._received :]
            self._hash.update(piece)
            self._received += self._file.write(piece)
            if self._received < entry.size:
                return
            content = self._hash.hexdigest()
            if content in self._known:
                self._file.seek(self._offset)
            else:
                self._known[content] = (self._path, self._offset)
                self._offset += entry.size
            self._entries[self._awaited.popleft()] = FileInfo(
                *entry[:6], content, self._known[content], entry.extras
            )
            self._hash, self._received = hashlib.sha256(), 0

    def finish(self) -> Tree:
        if self._awaited:
            raise ValueError(f"the bytes of {self._awaited[0]!r} never arrived")
        self._file.write(_index(self._entries, self._dropped, self._path))
        self._file.truncate()
        return _merge(self._previous, self._entries, self._dropped)


def _index(entries: Tree, dropped: list[str], path: Path | None) -> bytes:
    def own_offset(entry: FileInfo) -> int | None:
        return entry.stored[1] if isinstance(entry.stored, tuple) and entry.stored[0] == path else None

    rows = [[name, *entry[:7], own_offset(entry)] for name, entry in entries.items()]
    extras = {name: entry.extras for name, entry in entries.items() if entry.extras}
    index = json.dumps({"entries": rows, "dropped": dropped, "extras": extras}).encode()
    return index + len(index).to_bytes(FOOTER_BYTES)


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
    index, known = _read_index(path), _by_content(tree)
    entries = {
        name: FileInfo(*fields, (path, offset) if offset is not None else b"")  # type: ignore[call-arg]
        for name, *fields, offset in index["entries"]
    }
    for name, entry in entries.items():
        if entry.kind == "file" and not entry.stored:
            entries[name] = entry._replace(
                stored=(objects / entry.content, 0) if objects else known[entry.content]
            )
    entries |= {
        name: entries[name]._replace(extras=extras) for name, extras in index.get("extras", {}).items()
    }
    return _merge(tree, entries, index["dropped"])


def save_whole(tree: Tree, file: BinaryIO) -> None:
    """As a layer that needs no other file."""
    writer = LayerWriter(file, Path(), {}, dict(tree), [])
    for entry in tree.values():
        for piece in read(entry) if entry.kind == "file" else []:
            writer.write(piece)
    writer.finish()


def share_contents(path: Path, objects: Path) -> None:
    """Moves a large layer's contents to `objects`, where what many tasks start with is kept once."""
    if path.stat().st_size > SHARED_FROM_BYTES and objects.is_dir():
        tree = load([path], objects)
        for entry in tree.values():
            if entry.kind == "file" and not (objects / entry.content).exists():
                with replacing(objects / entry.content, durable=False) as file:
                    file.writelines(read(entry))
                    os.fchmod(file.fileno(), 0o644)
        with replacing(path) as file:
            file.write(_index(tree, [], None))


def _read_index(path: Path) -> Any:
    with path.open("rb") as file:
        file.seek(-FOOTER_BYTES, os.SEEK_END)
        size = int.from_bytes(file.read())
        file.seek(-FOOTER_BYTES - size, os.SEEK_END)
        return json.loads(file.read(size))


def _by_content(tree: Tree) -> dict[str, tuple[Path, int] | bytes]:
    return {entry.content: entry.stored for entry in tree.values() if entry.kind == "file"}


def _merge(previous: Tree, entries: Tree, dropped: list[str]) -> Tree:
    tree = previous | entries
    for name in dropped:
        tree.pop(name, None)
    return tree
