"""A tree of files, by path relative to its root. The root itself is "".

A snapshot is a tree of *changes*: only what differs from the task's starting files. A changed folder
lists all its names, which is how deletions are told.

A tree can hold half a million files, and every run's model calls share the event loop. So work on a whole
tree is done in a thread, and goes through `json` in `batches`, since one call of it holds up every thread.
"""

import hashlib
import itertools
import json
import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from harness.errors import InfrastructureError

CHUNK = 256 * 1024
BATCH = 500
Item = TypeVar("Item")
Stored = tuple[Path | str, int] | bytes


class FileInfo(NamedTuple):
    kind: Literal["file", "dir", "link", "special"]
    mode: int
    uid: int
    gid: int
    mtime_ns: int
    size: int
    content: Any  # a file's SHA-256, a link's target, a folder's names (None: adds to what is there)
    stored: Stored = b""  # a file's bytes, or the host file and offset that hold them
    extras: dict[str, Any] | None = None  # what few files have: other names, extended attributes, holes

    @property
    def essence(self) -> tuple[str, int, Any]:
        """What counts when asking whether a workspace changed."""
        return self.kind, self.mode, [self.content, self.sparse] if self.sparse else self.content

    @property
    def sparse(self) -> dict[str, Any] | None:
        """A sparse file's `length` and `extents`. Its size, content and stored bytes leave out the holes."""
        return self.extras and self.extras.get("sparse")

    @property
    def length(self) -> int:
        return int(self.sparse["length"]) if self.sparse else self.size

    @property
    def extents(self) -> list[tuple[int, int]]:
        """The start and size of each stretch of data."""
        return list(self.sparse["extents"]) if self.sparse else [(0, self.size)]


Tree = dict[str, FileInfo]
FOLDER = FileInfo("dir", 0o755, 0, 0, 0, 0, None)


def text_file(data: bytes, mode: int = 0o644, mtime_ns: int = 0) -> FileInfo:
    return FileInfo("file", mode, 0, 0, mtime_ns, len(data), hashlib.sha256(data).hexdigest(), data)


def read(entry: FileInfo) -> Iterator[bytes]:
    """Raises if they are not the bytes that the entry names, since a verdict on others would be wrong."""
    if isinstance(entry.stored, bytes):
        yield entry.stored
        return
    (path, offset), left, found = entry.stored, entry.size, hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while left and (piece := os.pread(file.fileno(), min(left, CHUNK), offset + entry.size - left)):
            left -= len(piece)
            found.update(piece)
            if left or found.hexdigest() == entry.content:
                yield piece
    if found.hexdigest() != entry.content:
        raise InfrastructureError(f"{path} is damaged, or was changed while it was in use", retry=False)


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(itertools.islice(rest, BATCH)):
        yield batch


def dated(tree: Tree, mtime_ns: int) -> Tree:
    return {path: entry._replace(mtime_ns=mtime_ns) for path, entry in tree.items()}


def fingerprint(tree: Tree, start: Tree | None = None) -> str:
    """Names the content: paths, bytes, modes and link targets. What equals `start` does not count."""
    start = start or {}
    essences = (
        (path, tree[path].essence)
        for path in sorted(tree)
        if path not in start or start[path].essence != tree[path].essence
    )
    listed = ", ".join(json.dumps(batch)[1:-1] for batch in batches(essences))
    return hashlib.sha256(f"[{listed}]".encode()).hexdigest()[:32]


def overlay(start: Tree, changes: Tree) -> Tree:
    """The whole workspace. Only folders have children here, so no path leads through a link."""
    whole: Tree = {}
    pending = [""]
    while pending:
        path = pending.pop()
        if entry := changes.get(path) or start.get(path):
            whole[path] = entry
            if entry.kind == "dir":
                pending += (posixpath.join(path, name) for name in entry.content if is_name(name))
    return whole


def is_name(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


def is_large(entries: Iterable[FileInfo]) -> bool:
    """Whether copying these into every container costs more than committing them to an image once."""
    costs = itertools.accumulate(entry.size + 32_000 for entry in entries)
    return any(cost > 48_000_000 for cost in costs)


def survives_a_commit(tree: Tree) -> bool:
    """An image's layer takes a name that begins `.wh.` for a deletion, and fills a sparse file's holes."""
    return not any(entry.sparse or "/.wh." in f"/{path}" for path, entry in tree.items())
