"""Copies of the agent's work: fresh containers with a snapshot put into them."""

import heapq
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
from harness.snapshots.tree import FileInfo, Tree, is_large
from harness.tasks.task import Task

MAX_STAGES = 30  # Engines allow an image about 120 layers.
RECENT_FILES = 200


class Unrestorable(Exception):
    """The agent left files that cannot be put into a container."""


@dataclass(frozen=True)
class Stage:
    """An image that already holds a large snapshot, so that later rounds copy only what differs from it."""

    image_id: str
    holds: Snapshot
    depth: int


class VerifierContainers:
    def __init__(self, environment: Environment, task: Task) -> None:
        self._environment, self._task = environment, task
        self._stage: Stage | None = None
        self._may_stage = task.limits.max_continuations != 0 and not environment.image.has_volumes
        self._images: list[str] = []
        self.replaced_programs: list[str] = []  # as of the last copy

    def relevant(self, snapshot: Snapshot) -> Snapshot:
        """Whatever the agent put where private files go is left out."""
        private = [folder.strip("/") for folder in self._task.reserved]
        workspace = snapshot.workspace
        if self._environment.blueprint.workdir == "/":
            workspace = patterns.without(workspace, private)
        system = snapshot.system if self._task.isolation == "filesystem" else {}
        return Snapshot(workspace, patterns.without(system, private))

    @asynccontextmanager
    async def open(self, snapshot: Snapshot, **shape: Any) -> AsyncIterator[Container]:
        snapshot = self.relevant(snapshot)
        stage = self._stage if self._stage and self._stage.depth < MAX_STAGES else None
        missing = snapshot
        async with AsyncExitStack() as stack:
            if stage:
                image = replace(self._environment.image, id=stage.image_id)
                try:
                    container = await stack.enter_async_context(
                        self._environment.container(**shape, image=image)
                    )
                    missing = Snapshot(
                        _minus(snapshot.workspace, stage.holds.workspace),
                        _minus(snapshot.system, stage.holds.system),
                    )
                except (
                    EngineRefused,
                    BrokenFromInside,
                ):  # The agent's files can keep an image from starting.
                    stage, self._stage, self._may_stage = None, None, False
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
                held = {f"/{path}" for path in stage.holds.system}
                replaced = [*self.replaced_programs, *(path for path in replaced if path not in held)]
            self.replaced_programs = sorted(set(replaced))
            if self._may_stage and is_large([*missing.workspace.values(), *missing.system.values()]):
                self._images.append(await container.commit(None, container.engine.owner.labels))
                holds = Snapshot(_as_committed(snapshot.workspace), _as_committed(snapshot.system))
                self._stage = Stage(self._images[-1], holds, stage.depth + 1 if stage else 1)
            yield container

    async def aclose(self) -> None:
        engine = self._environment.engine
        for image in reversed(self._images):
            with suppress(InfrastructureError):  # It bears the owner's label, so it is cleared up later.
                await engine.remove_image(image)


def _minus(changes: Tree, held: Tree) -> Tree:
    def facts(entry: FileInfo) -> FileInfo:
        return entry._replace(stored=b"")

    return {
        path: entry
        for path, entry in changes.items()
        if path not in held or facts(held[path]) != facts(entry)
    }


def _as_committed(tree: Tree) -> Tree:
    """A commit rounds times to seconds, so `make` could keep a stale build: send recent files again."""
    recent = heapq.nlargest(RECENT_FILES, tree, key=lambda path: tree[path].mtime_ns)
    return tree | {path: tree[path]._replace(mtime_ns=-1) for path in recent if tree[path].size < 1 << 18}
