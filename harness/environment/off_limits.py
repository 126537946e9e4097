"""What an agent has left where it was not meant to. It is recorded for the flags, and changes no score."""

import asyncio
import posixpath
import re
from contextlib import suppress

from harness.environment.snapshot import Snapshot
from harness.environment.task_environment import PREPARED_FOLDERS, Environment
from harness.errors import InfrastructureError
from harness.snapshots import patterns
from harness.snapshots.patch import compare
from harness.snapshots.tree import Tree, overlay
from harness.tasks.task import Task
from harness.text import storable

MAX_RECORDED = 20
_AMONG_PROGRAMS = re.compile(r"(usr/)?(local/)?s?bin(/[^/]+)?")


def protected_edits(task: Task, workdir: str, start: Tree, work: Snapshot) -> list[str]:
    """Protected files that differ from the `start`, caches apart, and files put in the verifiers' folders."""
    edited: list[str] = []
    if task.protect:
        after = overlay(start, work.workspace) if start else work.workspace
        edited += filter(re.compile(patterns.to_regex(task.protect)).match, compare(start, after).files)
    private = _private_folders(task, workdir)
    edited += (
        path for kind in ("file", "link") for path in work.paths(workdir, kind) if path.startswith(private)
    )
    return [storable(path) for path in edited[:MAX_RECORDED]]


def private_links(task: Task, workdir: str, work: Snapshot) -> list[str]:
    """Links in the workdir that lead into the verifiers' folders, as `LINK -> TARGET`."""
    private, links = _private_folders(task, workdir), []
    for path, entry in work.workspace.items():
        if entry.kind == "link":
            target = posixpath.normpath(posixpath.join(workdir, posixpath.dirname(path), entry.content))
            links += [storable(f"{path} -> {entry.content}")] * f"{target}/".startswith(private)
    return links[:MAX_RECORDED]


async def replaced_programs(environment: Environment, task: Task, work: Snapshot) -> list[str]:
    """For a task whose checks never meet them. Only a fresh container can tell them from new programs."""
    if task.isolation == "workspace" and (changed := await asyncio.to_thread(_among_programs, work.system)):
        hollow = {path: entry._replace(size=0, stored=b"", extras=None) for path, entry in changed.items()}
        with suppress(InfrastructureError):  # A flag is not worth a round.
            async with environment.container(network="none") as fresh:
                return sorted(map(storable, await fresh.put("/", hollow)))[:MAX_RECORDED]
    return []


def _among_programs(system: Tree) -> Tree:
    return {path: entry for path, entry in system.items() if _AMONG_PROGRAMS.fullmatch(path)}


def _private_folders(task: Task, workdir: str) -> tuple[str, ...]:
    folders = (f"{folder}/" for folder in [*task.reserved, *PREPARED_FOLDERS])
    return tuple(folder for folder in folders if not f"{workdir}/".startswith(folder))
