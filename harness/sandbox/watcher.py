"""Takes snapshots of one folder of a container."""

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.files import replacing
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.snapshots.layer import LayerWriter
from harness.snapshots.tree import FileInfo, Tree, is_name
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

    async def snapshot(self, path: Path, *, remember: bool = True, or_what_fits: bool = False) -> Tree:
        """Writes what changed since the last remembered snapshot to `path`. The caller makes it durable."""
        bounds: dict[str, Any] = {
            "max_files": self.max_files,
            "max_bytes": self.max_mb << 20,
            "remember": remember,
        }
        scan = await self.container.ask("scan", name=self._name, **bounds)
        if "too_large" in scan or (scan["left_out"] and not or_what_fits):
            raise TooLarge(self.excess)
        self.left_out = [posixpath.join(self.root, storable(name)) for name in scan["left_out"]]
        entries = _checked(scan["entries"], self.max_mb << 20)
        dropped = scan["dropped"] if self._in_step else [name for name in self.changes if name not in entries]
        with replacing(path, durable=False) as file:
            writer = LayerWriter(file, path, self.changes, entries, dropped)
            if files := [(name, entry.extents) for name, entry in entries.items() if entry.size]:
                await self.container.ask("send_files", name=self._name, files=files, on_content=writer.write)
            changes = writer.finish()
        if remember:
            self.changes, self._in_step = changes, True
        return changes


def _checked(rows: list[Any], max_bytes: int) -> Tree:
    """A sound supervisor sends nothing else. This is for one that the agent has somehow taken over."""
    entries = {path: FileInfo(*fields)._replace(extras=extras) for path, *fields, extras in rows}
    for path, entry in entries.items():
        parent = entries.get(posixpath.dirname(path))
        if path and (not all(map(is_name, path.split("/"))) or (parent and parent.kind != "dir")):
            raise BrokenFromInside(f"a snapshot names the impossible path {path!r}")
        if entry.size < 0 or (max_bytes := max_bytes - entry.size) < 0:
            raise BrokenFromInside("a snapshot is larger than it was allowed to be")
    return entries
