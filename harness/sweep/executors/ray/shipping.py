"""The host files that a plan names, and where they are on a node."""

import tarfile
from pathlib import Path
from typing import IO

from harness.schema import digest
from harness.sweep.inputs import relocated
from harness.sweep.plan import Plan


def slot(path: Path) -> str:
    """Within a node's scratch folder. The name is kept, because it says whether a file is a script."""
    return f"inputs/{digest(str(path))}/{path.name}"


def inputs_of(plan: Plan) -> dict[str, Path]:
    """By slot."""
    found: dict[str, Path] = {}
    relocated(plan, lambda path: found.setdefault(slot(path), path))
    return found


def pack(files: dict[str, Path], archive: IO[bytes]) -> None:
    """Links inside a folder stay links, as they do on the way into a container."""

    def keep(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.isdir():
            member.mode |= 0o700  # Or the node could not delete its copy.
        return None if member.isdev() else member

    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, path in files.items():
            if path.exists():
                tar.add(path.resolve(), name, filter=keep)
    archive.seek(0)


def unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="fully_trusted")
    archive.unlink()
