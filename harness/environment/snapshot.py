"""The agent's changes at one moment, and putting them into a fresh container."""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.agents.protocol import AGENT_FOLDER
from harness.records.events import Worked
from harness.records.layout import RunFolder
from harness.sandbox.container import Container
from harness.snapshots import patterns
from harness.snapshots.saved import system_changes, workspace_changes
from harness.snapshots.tree import Tree


@dataclass(frozen=True)
class Snapshot:
    """The agent's changes. `refusal` says why the verifiers cannot be given them."""

    workspace: Tree = field(default_factory=dict)
    system: Tree = field(default_factory=dict)
    refusal: str | None = None
    round: int = 0  # at whose end it was taken; 0 for any other time

    def paths(self, workdir: str, kind: str | None = None) -> list[str]:
        trees = [(workdir, self.workspace), ("/", self.system)]
        return [
            posixpath.join(root, path)
            for root, tree in trees
            for path, entry in tree.items()
            if kind in (None, entry.kind)
        ]


def mounted(container: Container) -> list[str]:
    return [bind.split(":")[1] for bind in container.blueprint.binds]


async def load_snapshot(folder: RunFolder, worked: Worked, workdir: str) -> Snapshot:
    def load() -> Snapshot:
        system = system_changes(folder, worked.round) if workdir != "/" else {}
        return Snapshot(workspace_changes(folder, worked.round), system, worked.refusal, worked.round)

    return await asyncio.to_thread(load)


async def apply(
    container: Container,
    snapshot: Snapshot,
    pinned: list[str],
    *,
    reserved: Sequence[str] = (),
) -> list[str]:
    """Puts the agent's changes into a fresh container, except at the `pinned` paths of the workdir."""
    ours = [AGENT_FOLDER, *mounted(container), *reserved]
    replaced = await container.put("/", snapshot.system, skip=[*ours, container.workdir])
    files = await asyncio.to_thread(patterns.without, snapshot.workspace, pinned)
    in_workdir = await container.put(container.workdir, files, keep=patterns.to_regex(pinned), skip=ours)
    return replaced + (in_workdir if container.workdir == "/" else [])
