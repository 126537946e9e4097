"""A tree of files, by path relative to its root. The root itself is "".

A snapshot is a tree of *changes*: only what differs from the task's starting files. A changed folder
lists all its names, which is how deletions are told.
"""

import hashlib
import json
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

CHUNK = 256 * 1024


class FileInfo(NamedTuple):
    kind: Literal["file", "dir", "link", "special"]
    mode: int
    uid: int
    gid: int
    mtime_ns: int
    size: int
    content: Any  # a file's SHA-256, a link's target, a folder's names (None: adds to what is there)
    stored: tuple[Path, int] | bytes = b""  # a file's bytes, or the host file and offset that hold them
    extras: dict[str, Any] | None = None  # what few files have: other names, extended attributes

    @property
    def essence(self) -> tuple[str, int, Any]:
        """What counts when asking whether a workspace changed."""
        return self.kind, self.mode, self.content


Tree = dict[str, FileInfo]
FOLDER = FileInfo("dir", 0o755, 0, 0, 0, 0, None)


def text_file(data: bytes, mode: int = 0o644, mtime_ns: int = 0) -> FileInfo:
    return FileInfo("file", mode, 0, 0, mtime_ns, len(data), hashlib.sha256(data).hexdigest(), data)


def read(entry: FileInfo) -> Iterator[bytes]:
    if isinstance(entry.stored, bytes):
        yield entry.stored
        return
    path, offset = entry.stored
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        left = entry.size
        while left:
            if not (piece := file.read(min(left, CHUNK))):
                raise OSError(f"{path} became shorter while it was in use")
            left -= len(piece)
            yield piece


def fingerprint(tree: Tree, start: Tree | None = None) -> str:
    """Names the content: paths, bytes, modes and link targets. What equals `start` does not count."""
    start = start or {}
    essences = [
        (path, entry.essence)
        for path, entry in sorted(tree.items())
        if path not in start or start[path].essence != entry.essence
    ]
    return hashlib.sha256(json.dumps(essences).encode()).hexdigest()[:32]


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
    return sum(entry.size + 32_000 for entry in entries) > 48_000_000
