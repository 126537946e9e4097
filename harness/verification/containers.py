"""Copies of the agent's work: fresh containers with a snapshot put into them."""

import asyncio
import heapq
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from harness.environment.snapshot import Snapshot, apply
from harness.environment.task_environment import Environment
from harness.errors import InfrastructureError
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.sandbox.docker.engine import EngineRefused
from harness.snapshots import patterns
from harness.snapshots.tree import FileInfo, Tree, is_large, survives_a_commit
from harness.tasks.task import Task

MAX_STAGES = 30  # Engines allow an image about 120 layers.
RECENT_FILES = 200
PROGRAMS = re.compile(r"/s?bin(/|$)")


class Unrestorable(Exception):
    """The agent left files that cannot be put into a container."""


@dataclass(frozen=True)
class Copy:
    container: Container
    replaced_programs: list[str]  # those of the image that the agent changed or deleted


@dataclass(frozen=True)
class Stage:
    """An image that already holds a large snapshot, so that later rounds copy only what differs from it."""

    image_id: str
    holds: Snapshot
    depth: int
    replaced_programs: list[str]


class VerifierContainers:
    def __init__(self, environment: Environment, task: Task) -> None:
        self._environment, self._task = environment, task
        self._stages: list[Stage] = []
        self._may_stage = task.limits.max_continuations != 0 and not environment.image.has_volumes
        self._has_copied_much = False
        self._images: list[str] = []

    async def relevant(self, snapshot: Snapshot) -> Snapshot:
        """Whatever the agent put where private files go is left out."""
        return await asyncio.to_thread(self._relevant, snapshot)

    def _relevant(self, snapshot: Snapshot) -> Snapshot:
        private = [folder.strip("/") for folder in self._task.reserved]
        workspace = snapshot.workspace
        if self._environment.blueprint.workdir == "/":
            workspace = patterns.without(workspace, private)
        system = snapshot.system if self._task.isolation == "filesystem" else {}
        return replace(snapshot, workspace=workspace, system=patterns.without(system, private))

    @asynccontextmanager
    async def open(self, snapshot: Snapshot, **shape: Any) -> AsyncIterator[Copy]:
        if snapshot.refusal:
            raise Unrestorable(snapshot.refusal)
        snapshot = missing = await self.relevant(snapshot)
        # The grade can lag behind the gates, and a later round's stage holds files that its round lacked.
        earlier = [stage for stage in self._stages if stage.holds.round <= snapshot.round]
        stage = earlier[-1] if earlier and earlier[-1].depth < MAX_STAGES else None
        async with AsyncExitStack() as stack:
            if stage:
                opening = self._environment.container(
                    **shape, image=replace(self._environment.image, id=stage.image_id)
                )
                try:
                    container = await stack.enter_async_context(opening)
                    missing = Snapshot(
                        await asyncio.to_thread(_minus, snapshot.workspace, stage.holds.workspace),
                        await asyncio.to_thread(_minus, snapshot.system, stage.holds.system),
                    )
                except (EngineRefused, BrokenFromInside):
                    # The agent's files can keep an image from starting.
                    stage, self._stages, self._may_stage = None, [], False
            if not stage:
                container = await stack.enter_async_context(self._environment.container(**shape))
            try:
                replaced = await apply(
                    container, missing, self._task.protect + self._task.ignore, reserved=self._task.reserved
                )
            except BrokenFromInside as failure:
                raise Unrestorable(f"The workspace could not be copied for checking: {failure}") from None
            if stage:
                # A program that only the agent's own earlier round put there did not come with the image.
                new = (path for path in replaced if path[1:] not in stage.holds.system)
                replaced = [*stage.replaced_programs, *new]
            copy = Copy(container, sorted(set(replaced)))
            copied = [missing.workspace, missing.system, {} if stage else self._environment.seed]
            if self._may_stage and earlier == self._stages and snapshot.round and _are_large(copied):
                # A commit costs more than a copy, and many runs never need a second one.
                if self._has_copied_much:
                    await self._stage(copy, snapshot, stage.depth + 1 if stage else 1)
                self._has_copied_much = True
            yield copy

    async def _stage(self, copy: Copy, snapshot: Snapshot, depth: int) -> None:
        trees = snapshot.workspace, snapshot.system
        if await asyncio.to_thread(all, map(survives_a_commit, [*trees, self._environment.seed])):
            self._images.append(
                image := await copy.container.commit(None, copy.container.engine.owner.labels)
            )
            workspace, system = [await asyncio.to_thread(_as_committed, tree) for tree in trees]
            holds = Snapshot(workspace, system, round=snapshot.round)
            stages = [*self._stages[-1:], Stage(image, holds, depth, copy.replaced_programs)]
            self._stages = sorted(stages, key=lambda stage: stage.holds.round)

    async def replaced_programs(self, snapshot: Snapshot) -> list[str]:
        """For work that was verified in place. Only a copy can tell, so one is made if it could say any."""
        workdir = self._environment.blueprint.workdir
        if await asyncio.to_thread(
            lambda: [path for path in snapshot.paths(workdir) if PROGRAMS.search(path)]
        ):
            with suppress(Unrestorable):
                async with self.open(snapshot, network="none") as copy:
                    return copy.replaced_programs
        return []

    async def aclose(self) -> None:
        engine = self._environment.engine
        for image in reversed(self._images):
            with suppress(InfrastructureError):  # It bears the owner's label, so it is cleared up later.
                await engine.remove_image(image)


def _are_large(trees: list[Tree]) -> bool:
    return is_large(entry for tree in trees for entry in tree.values())


def _minus(changes: Tree, held: Tree) -> Tree:
    def facts(entry: FileInfo) -> object:
        return entry[:7], entry.extras  # All but where its bytes are stored.

    return {
        path: entry
        for path, entry in changes.items()
        if path not in held or facts(held[path]) != facts(entry)
    }


def _as_committed(tree: Tree) -> Tree:
    """Marks what a commit does not keep, so that it is sent again.

    That is extended attributes, and fractions of a second, without which `make` could keep a stale build.
    """
    recent = heapq.nlargest(RECENT_FILES, tree, key=lambda path: tree[path].mtime_ns)
    lossy = [path for path in recent if tree[path].size < 1 << 18]
    lossy += (path for path, entry in tree.items() if entry.extras and "attributes" in entry.extras)
    return tree | {path: tree[path]._replace(mtime_ns=-1) for path in lossy}
