"""Saves what the agent has changed in its container, and puts it back into a fresh one."""

import asyncio
import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from harness.agents.protocol import AGENT_FOLDER
from harness.environment.snapshot import Snapshot, apply, mounted
from harness.environment.task_environment import Environment
from harness.locations import exclusively
from harness.records.layout import SweepFolder
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.sandbox.watcher import FolderWatcher, TooLarge
from harness.snapshots import layer, patterns
from harness.snapshots.saved import starting_files
from harness.snapshots.tree import FOLDER, Tree, fingerprint
from harness.tasks.task import Task

# For checking a workdir. Where the whole system is judged, the limits for saving are the only ones.
MAX_WORKSPACE_FILES, MAX_WORKSPACE_MB = 250_000, 4096
MAX_SAVED_FILES = 500_000


class Checkpoints:
    def __init__(self, container: Container, task: Task) -> None:
        self._container, self._task = container, task
        self._whole_system_counts = task.isolation == "filesystem"
        self._has_system = container.workdir != "/"
        self._ignore, ours = patterns.to_regex(task.ignore), [AGENT_FOLDER, *mounted(container)]
        bounds = MAX_SAVED_FILES, task.resources.disk_mb
        self._files = FolderWatcher(container, container.workdir, *bounds, ignore=self._ignore, skip=ours)
        self._system = FolderWatcher(container, "/", *bounds, skip=[*ours, container.workdir])
        self.start: Tree = {}  # the starting workspace, unless it was too large to keep

    async def begin(self, sweep: SweepFolder, environment: Environment) -> None:
        start_key = environment.start_key
        if self._has_system and not sweep.start_layer(start_key).exists():
            async with exclusively(start_key):
                if not sweep.start_layer(start_key).exists():
                    await self._save_start(sweep, environment)
        self.start = await asyncio.to_thread(starting_files, sweep, start_key)
        since_ns = self._container.since_ns or 0
        await self._files.begin(baseline=True, since_ns=since_ns)
        await self._system.begin(baseline=self._whole_system_counts and self._has_system, since_ns=since_ns)

    async def begin_again(self) -> None:
        """After a restart. What the supervisor knew died with it, but contents are still stored only once."""
        since_ns = self._container.since_ns or 0
        await self._files.begin(since_ns=0 if self._has_system else since_ns)
        await self._system.begin(since_ns=since_ns)

    async def _save_start(self, sweep: SweepFolder, environment: Environment) -> None:
        """For diffs, and to tell a file that was touched from one that changed."""
        workdir = self._container.workdir
        bounds = (10_000, 100) if self._whole_system_counts else (MAX_WORKSPACE_FILES, MAX_WORKSPACE_MB)
        # The sweep has a repository's history already, once for all its tasks. A protected one is in no diff.
        is_needless = self._task.repository or (
            ".git" in self._task.protect and not self._whole_system_counts
        )
        history = [posixpath.join(workdir, ".git/objects")] if is_needless else []
        start = FolderWatcher(self._container, workdir, *bounds, ignore=self._ignore, skip=history)
        await start.begin()
        path = sweep.start_layer(environment.start_key)
        scratch = path.with_name(f".{path.name}.read")
        try:
            with suppress(TooLarge):
                tree = await start.snapshot(scratch, known=await environment.untouched_seed())
                await asyncio.to_thread(layer.save_shared, tree, path, sweep.objects, sweep.inputs.resolve())
        finally:
            scratch.unlink(missing_ok=True)

    async def restore(self, saved: Snapshot) -> list[str]:
        """Returns what could not be put back."""
        problems = []
        system = await asyncio.to_thread(patterns.without, saved.system, [self._container.workdir.strip("/")])
        for part in (Snapshot(system=system), Snapshot(saved.workspace)):
            try:
                await apply(self._container, part, self._task.ignore)
            except BrokenFromInside as failure:
                problems.append(str(failure))
        self._files.changes, self._system.changes = saved.workspace, saved.system
        return problems

    async def save(self, workspace_layer: Path, system_layer: Path) -> tuple[Snapshot, list[str]]:
        """Also returns what was too large to save. If it raises, nothing has been saved."""
        before = self._files.changes, self._system.changes
        try:
            in_workdir = await self._save(self._files, workspace_layer)
            elsewhere = await self._save(self._system, system_layer) if self._has_system else []
        except BaseException:
            self._files.changes, self._system.changes = before
            workspace_layer.unlink(missing_ok=True)
            raise
        excess = await asyncio.to_thread(self._excess, in_workdir, elsewhere)
        refusal = excess and f"The workspace is too large to check: {excess}. Delete what is not needed."
        return Snapshot(self._files.changes, self._system.changes, refusal), in_workdir + elsewhere

    async def _save(self, watcher: FolderWatcher, path: Path) -> list[str]:
        try:
            await watcher.snapshot(path, or_what_fits=True)
        except TooLarge:
            return [watcher.root]
        return watcher.left_out

    def _excess(self, unsaved_in_workdir: list[str], unsaved_elsewhere: list[str]) -> str | None:
        if unsaved_in_workdir or (unsaved_elsewhere and self._whole_system_counts):
            return (self._files if unsaved_in_workdir else self._system).excess
        return self._too_large_to_check(self._files.changes)

    def _too_large_to_check(self, changes: Tree) -> str | None:
        if self._whole_system_counts:
            return None
        if len(changes) > MAX_WORKSPACE_FILES:
            return f"more than {MAX_WORKSPACE_FILES:,} files changed under {self._files.root}"
        if sum(entry.length for entry in changes.values()) > MAX_WORKSPACE_MB << 20:
            return f"more than {MAX_WORKSPACE_MB:,} MB changed under {self._files.root}"
        return None

    async def peek(self, scratch: Path) -> Snapshot:
        """A snapshot in the middle of a round, which leaves the round's own as it would have been."""
        files = await self._files.snapshot(scratch / "workspace.layer", remember=False)
        if not (self._whole_system_counts and self._has_system):
            return Snapshot(files, refusal=await asyncio.to_thread(self._too_large_to_check, files))
        return Snapshot(files, await self._system.snapshot(scratch / "system.layer", remember=False))

    async def content(self, snapshot: Snapshot) -> str | None:
        if snapshot.refusal:
            return None
        return await asyncio.to_thread(fingerprint, snapshot.workspace, self.start)

    async def protect_problems(self) -> list[str]:
        """Only a container can tell, where the image or a repository brings the files."""
        unignored = patterns.without(dict.fromkeys(self._task.protect, FOLDER), self._task.ignore)
        present: Collection[str] = self.start
        if unignored and not present:  # It was too large to save.
            paths = patterns.named_paths(unignored)
            stamps = await self._container.stamps([posixpath.join(self._files.root, path) for path in paths])
            present = [path for path, stamp in zip(paths, stamps, strict=True) if stamp]
        return list(patterns.protect_problems(unignored, present))

    async def undo_protected_changes(self) -> None:
        """For verifiers that run in this very container. Raises BrokenFromInside if that cannot be done."""
        if self._task.protect:
            await self._container.put(self._container.workdir, await asyncio.to_thread(self._originals))

    def _originals(self) -> Tree:
        changes, protect = self._files.changes, self._task.protect
        unprotected = patterns.without(changes, protect)
        if not self.start and len(unprotected) < len(changes):
            raise BrokenFromInside("protected files have changed, and their originals are not at hand")
        is_protected = re.compile(patterns.to_regex(protect)).match
        originals = {path: entry for path, entry in self.start.items() if path and is_protected(path)}
        for path, entry in unprotected.items():
            inside = (
                {name: posixpath.join(path, name) for name in entry.content} if entry.kind == "dir" else {}
            )
            kept = [name for name, child in inside.items() if child in originals or not is_protected(child)]
            if len(kept) < len(inside):
                originals[path] = entry._replace(content=kept)
        return originals
