"""Takes snapshots of one folder of a container."""

import asyncio
import json
import posixpath
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from harness.files import replacing
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.sandbox.guest.frames import MAX_FRAME_BYTES
from harness.snapshots import layer
from harness.snapshots.tree import FileInfo, Stored, Tree, batches, is_name
from harness.text import storable


class TooLarge(Exception):
    pass


class FolderWatcher:
    """`changes` is all that differs from the files that were there when watching began."""

    def __init__(
        self,
        container: Container,
        root: str,
        max_files: int,
        max_mb: int,
        *,
        ignore: str = "",
        skip: Sequence[str] = (),
    ) -> None:
        self.container, self.root = container, root
        self.max_files, self.max_mb = max_files, max_mb
        self._scope: dict[str, Any] = {"root": root, "ignore": ignore, "skip": skip}
        self._name = str(id(self))
        self._in_step = False  # whether the supervisor knows which changes we hold already
        self.changes: Tree = {}
        self.left_out: list[str] = []  # of the last snapshot, to keep it within the limits

    @property
    def excess(self) -> str:
        return f"more than {self.max_files:,} files or {self.max_mb:,} MB changed under {self.root}"

    async def begin(self, *, baseline: bool = False, since_ns: int = 0) -> None:
        """With neither argument, every file counts as a change."""
        self._in_step = False
        await self.container.ask(
            "watch", name=self._name, baseline=baseline, since_ns=since_ns, **self._scope
        )

    async def snapshot(
        self, path: Path, *, remember: bool = True, or_what_fits: bool = False, known: Tree | None = None
    ) -> Tree:
        """Writes what changed since the last remembered snapshot to `path`. The caller makes it durable.

        `known` has files that we put there and that nothing can have changed. The layer lacks their bytes.
        """
        max_bytes, rows = self.max_mb << 20, list[bytes]()
        scan = await self.container.ask(
            "scan",
            name=self._name,
            max_files=self.max_files,
            max_bytes=max_bytes,
            remember=remember,
            on_content=_at_most(MAX_FRAME_BYTES, rows.append),
        )
        if "too_large" in scan or (scan["left_out"] and not or_what_fits):
            raise TooLarge(self.excess)
        self.left_out = [posixpath.join(self.root, storable(name)) for name in scan["left_out"]]
        entries = await asyncio.to_thread(_checked, map(json.loads, rows), max_bytes, known)
        dropped = scan["dropped"] if self._in_step else [name for name in self.changes if name not in entries]
        with replacing(path, durable=False) as file:
            await self._fetch(entries, file)
            changes = await asyncio.to_thread(layer.complete, file, path, self.changes, entries, dropped)
        if remember:
            self.changes, self._in_step = changes, True
        return changes

    async def _fetch(self, entries: Tree, file: BinaryIO) -> None:
        for batch in batches(entries.items()):
            if wanted := {name: entry for name, entry in batch if entry.size and not entry.content}:
                await self.container.ask(
                    "send_files",
                    name=self._name,
                    files=[(name, entry.extents) for name, entry in wanted.items()],
                    on_content=_at_most(sum(entry.size for entry in wanted.values()), file.write),
                )
            else:
                await asyncio.sleep(0)


def _at_most(size: int, take: Callable[[bytes], object]) -> Callable[[bytes], None]:
    def take_within_size(piece: bytes) -> None:
        nonlocal size
        if (size := size - len(piece)) < 0:
            raise ValueError("more than was announced")  # The link hangs up on that.
        take(piece)

    return take_within_size


def _checked(parts: Iterable[list[Any]], max_bytes: int, known: Tree | None = None) -> Tree:
    """A sound supervisor sends nothing else. This is for one that the agent has somehow taken over."""
    entries: Tree = {}
    try:
        for rows in parts:
            for path, kind, mode, uid, gid, mtime_ns, size, content, extras in rows:
                stored: Stored = b""
                if kind == "file":
                    ours = known.get(path) if known and not extras else None
                    is_ours = ours and (ours.kind, ours.size) == (kind, size)
                    content, stored = (ours.content, ours.stored) if ours and is_ours else ("", b"")
                entries[path] = FileInfo(kind, mode, uid, gid, mtime_ns, size, content, stored, extras)
    except (ValueError, TypeError, RecursionError):
        raise BrokenFromInside("a snapshot's list of files makes no sense") from None
    for path, entry in entries.items():
        parent = entries.get(path.rpartition("/")[0])
        if path and (not all(map(is_name, path.split("/"))) or (parent and parent.kind != "dir")):
            raise BrokenFromInside(f"a snapshot names the impossible path {path!r}")
        if entry.size < 0 or (max_bytes := max_bytes - entry.size) < 0:
            raise BrokenFromInside("a snapshot is larger than it was allowed to be")
    return entries
