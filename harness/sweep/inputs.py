"""A sweep's own copy of every file that its plan names, so that it runs on what it planned, anywhere.

Each file or folder is at inputs/DIGEST/NAME. Its files are hard links into objects/, where each content is
kept once however many tasks have it.
"""

import hashlib
import io
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from harness.agents.cli.install import NOT_COPIED
from harness.agents.settings import AgentSettings
from harness.errors import BadInput, InfrastructureError
from harness.locations import cache
from harness.models import Model, Provider
from harness.records.layout import FORMAT_VERSION, SweepFolder
from harness.schema import digest
from harness.sweep.plan import Plan
from harness.tasks.build import Dockerfile
from harness.tasks.repository import keep_commit
from harness.tasks.task import Mount, Repository, Task

Value = TypeVar("Value")


def relocated(
    value: Value, move: Callable[[Path], Path], special: Callable[[Any], Any] = lambda _: None
) -> Value:
    """A copy with every host path in it moved. Where `special` gives a replacement, that is taken instead."""

    def visit(item: Any) -> Any:
        if replacement := special(item):
            return replacement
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


def with_own_copies(plan: Plan, sweep: SweepFolder) -> Plan:
    store = _Store(sweep)
    entries = relocated(plan.entries, store.add, store.add_in_part)
    origins = {str(copy): plan.origins.get(str(path), str(path)) for (path, *_), copy in store.copies.items()}
    tasks = relocated(plan.tasks, store.add, store.add_in_part)
    changes = {"tasks": tasks, "entries": entries, "origins": origins, "format_version": FORMAT_VERSION}
    return plan.model_copy(update=changes)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """For a file that never changes."""
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:  # Another disk, or one without hard links.
        shutil.copy2(source, target)


class _Store:
    def __init__(self, sweep: SweepFolder) -> None:
        self._inputs, self._objects = sweep.inputs, sweep.objects
        self._objects.mkdir(parents=True, exist_ok=True)
        self._copies_for_solve = f"{cache('solve')}/"  # Nobody else has those, so they need no second copy.
        self.copies: dict[tuple[Path, tuple[str, ...], bool], Path] = {}

    def add_in_part(self, item: Any) -> Any:
        """Of what names a folder that no run reads whole, or whose files' times count."""
        match item:
            case Dockerfile():
                path = self.add(item.path)
                context = (
                    self.add(item.context, item.exclude, with_times=True)
                    if item.copies_files
                    else path.parent
                )
                return item.model_copy(update={"path": path, "context": context})
            case Mount(source=Path() as source):
                return item.model_copy(update={"source": self.add(source, with_times=True)})
            case Task(verbatim=True, workspace=Path() as workspace):
                task = relocated(item.model_copy(update={"workspace": None}), self.add, self.add_in_part)
                return task.model_copy(update={"workspace": self.add(workspace, with_times=True)})
            case AgentSettings(source=Path() as source):
                rest = relocated(item.model_copy(update={"source": None}), self.add)
                return rest.model_copy(update={"source": self.add(source, NOT_COPIED)})
            case Model(provider=Provider(scripts=str(folder))):
                others = (
                    [name for name in os.listdir(folder) if name != f"{item.name}.yaml"]
                    if os.path.isdir(folder)
                    else None
                )
                scripts = folder if others is None else str(self.add(Path(folder), others))
                return item.model_copy(
                    update={"provider": item.provider.model_copy(update={"scripts": scripts})}
                )
            case Repository():
                stored = self._inputs / digest(item.url, len(item.commit)) / "repository.git"
                with suppress(InfrastructureError):  # That is this task's error, when its turn comes.
                    keep_commit(item, stored)
                    return item.model_copy(update={"stored": stored})
                return item
        return None

    def add(self, path: Path, exclude: Collection[str] = (), *, with_times: bool = False) -> Path:
        key = (path, tuple(sorted(exclude)), with_times)
        if key not in self.copies:
            self.copies[key] = self._add(path, exclude, with_times)
        return self.copies[key]

    def _add(self, path: Path, exclude: Collection[str], with_times: bool) -> Path:
        listing = []
        for name, status in _walk(str(path), exclude):
            source, mode = f"{path}{name}", status.st_mode
            mtime_ns = status.st_mtime_ns if with_times else None
            if stat.S_ISREG(mode):
                content = self._keep(source, stat.S_IMODE(mode) & 0o777 | 0o400, mtime_ns)
            else:
                content = os.readlink(source) if stat.S_ISLNK(mode) else ""
            listing.append((name, mode, mtime_ns, content))
        copy = self._inputs / digest(listing) / path.name
        if not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            for name, mode, _, content in listing:
                if stat.S_ISDIR(mode):
                    os.mkdir(f"{copy}{name}")
                    # Or the sweep could not be deleted.
                    os.chmod(f"{copy}{name}", stat.S_IMODE(mode) | 0o700)
                elif stat.S_ISLNK(mode):
                    os.symlink(content, f"{copy}{name}")
                else:
                    link_or_copy(f"{self._objects}/{content}", f"{copy}{name}")
            for name, mode, mtime_ns, _ in listing:
                if mtime_ns is not None and not stat.S_ISREG(mode):
                    os.utime(f"{copy}{name}", ns=(mtime_ns, mtime_ns), follow_symlinks=False)
        return copy

    def _keep(self, source: str, mode: int, mtime_ns: int | None) -> str:
        """Returns the object's name. Links share a mode and a time, so an unusual one is part of the name."""
        with _reading(source) as file:
            content = _sha256(file)
            name = content if (mode, mtime_ns) == (0o644, None) else f"{content}-{mode:o}-{mtime_ns or 0}"
            target = f"{self._objects}/{name}"
            if mtime_ns is not None and source.startswith(self._copies_for_solve):
                link_or_copy(source, target)
            elif not os.path.exists(target):
                file.seek(0)
                copied = hashlib.sha256()
                with open(target, "xb") as copy:
                    while piece := file.read(1 << 20):
                        copied.update(piece)
                        copy.write(piece)
                    os.fchmod(copy.fileno(), mode)
                if copied.hexdigest() != content:
                    raise BadInput(f"{source} changed while it was being read. Start the sweep again.")
                if mtime_ns is not None:
                    os.utime(target, ns=(mtime_ns, mtime_ns))
        return name


def _sha256(file: io.FileIO) -> str:
    """`hashlib.file_digest` sets up a buffer that costs more than reading a small file."""
    found = hashlib.sha256()
    while piece := file.read(1 << 16):
        found.update(piece)
    return found.hexdigest()


def _reading(path: str) -> io.FileIO:
    try:
        return io.FileIO(path)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _walk(root: str, exclude: Collection[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Parents first, as what follows `root` in each path. Links in it are never followed."""
    try:
        pending = [("", os.stat(root))]
        while pending:
            name, status = pending.pop()
            if stat.S_ISDIR(status.st_mode):
                children = (f"{name}/{child}" for child in sorted(os.listdir(root + name)))
                pending += ((child, os.lstat(root + child)) for child in children if child[1:] not in exclude)
            if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                yield name, status
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
