"""The host files that a plan names, and where they are on a node."""

import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel

from harness.agents.cli.install import NOT_COPIED
from harness.models import Provider
from harness.schema import digest
from harness.sweep.plan import Plan

Value = TypeVar("Value")


def relocated(value: Value, move: Callable[[Path], Path]) -> Value:
    """A copy with every host path in it moved."""

    def visit(item: Any) -> Any:
        match item:
            case Path():
                return move(item)
            case Provider(scripts=str(folder)):
                return item.model_copy(update={"scripts": str(move(Path(folder)))})
            case BaseModel():
                return item.model_copy(update={name: visit(field) for name, field in item})
            case dict():
                return {key: visit(field) for key, field in item.items()}
            case list() | tuple():
                return type(item)(map(visit, item))
        return item

    moved: Value = visit(value)
    return moved


def slot(path: Path) -> str:
    """Within a node's scratch folder. The name is kept, because it says whether a file is a script."""
    return f"inputs/{digest(str(path))}/{path.name}"


def inputs_of(plan: Plan) -> tuple[dict[str, Path], set[str]]:
    """By slot, and the names in those slots that no run reads."""
    found: dict[str, Path] = {}
    relocated(plan, lambda path: found.setdefault(slot(path), path))
    sources = [entry.agent.source for entry in plan.entries if entry.agent.source]
    return found, {f"{slot(source)}/{name}" for source in sources for name in NOT_COPIED}


def pack(files: dict[str, Path], leave_out: set[str], archive: IO[bytes]) -> None:
    """Links inside a folder stay links, as they do on the way into a container."""

    def keep(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.isdir():
            member.mode |= 0o700  # Or the node could not delete its copy.
        return None if member.name in leave_out or member.isdev() else member

    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, path in files.items():
            if path.exists():
                tar.add(path.resolve(), name, filter=keep)
    archive.seek(0)


def unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="tar")
    archive.unlink()
