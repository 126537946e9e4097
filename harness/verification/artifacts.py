"""Carries the named files, and nothing else, from the agent's system to a verifier's own."""

import fnmatch
import posixpath
import re
from pathlib import Path

from harness.environment.snapshot import Snapshot
from harness.sandbox.container import Container
from harness.sandbox.watcher import FolderWatcher
from harness.snapshots import patterns
from harness.snapshots.tree import Tree
from harness.tasks.task import Artifact

MAX_FILES = 250_000


async def gather(services: dict[str, Container], artifacts: list[Artifact], scratch: Path) -> dict[str, Tree]:
    """By the folder to put each tree in. One that does not exist is left out."""
    gathered: dict[str, Tree] = {}
    for number, artifact in enumerate(artifacts):
        copy = services[artifact.service]
        path = posixpath.normpath(posixpath.join(copy.workdir, artifact.path))
        real, is_folder = await copy.locate(path)
        root, name = (real, "") if is_folder else posixpath.split(real)
        ignore = _excluding(artifact.exclude) if is_folder else rf"(?!{re.escape(name)}\Z)"
        watcher = FolderWatcher(
            copy, root, max_files=MAX_FILES, max_mb=copy.blueprint.resources.disk_mb, ignore=ignore
        )
        await watcher.begin()
        tree = await watcher.snapshot(scratch / f"{number}.layer")
        if not is_folder:
            path, wanted = posixpath.split(path)
            tree = {wanted: tree[name]} if name in tree else {}
        gathered[path] = gathered.get(path, {}) | _harmless(tree)
    return gathered


async def deliver(
    container: Container, gathered: dict[str, Tree], owner: tuple[int, int], reserved: list[str]
) -> list[str]:
    """Returns the links among them."""
    for root, tree in gathered.items():
        if not any(f"{root}/".startswith(f"{folder}/") for folder in reserved):
            if tree and "" not in tree:  # As in Harbor, any user can build beside a single file.
                await container.run(
                    ["sh", "-c", 'mkdir -p "$0" && chmod 777 "$0"', root], cwd="/", user="root"
                )
            inside = [posixpath.relpath(folder, root) for folder in reserved]
            await container.put(root, patterns.without(tree, inside), owner=owner, skip=reserved)
    return [path for root, tree in gathered.items() for path in Snapshot(tree).paths(root, "link")]


def _excluding(globs: list[str]) -> str:
    """As tar reads them: at any depth, unless they begin with ./"""
    return "|".join(
        ("" if glob.startswith("./") else "(?:.*/)?") + fnmatch.translate(posixpath.normpath(glob))
        for glob in globs
    )


def _harmless(tree: Tree) -> Tree:
    """No set-user-id bit, no special file, and no link that leads out to the verifier's own files."""

    def leaves(path: str, target: str) -> bool:
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), target)).split("/")[0] in ("", "..")

    return {
        path: entry._replace(mode=entry.mode & 0o777)
        for path, entry in tree.items()
        if entry.kind != "special" and not (entry.kind == "link" and leaves(path, entry.content))
    }
