"""Finds what differs from the image under one folder, by inode times that no process can forge."""

import errno
import os
import stat
import time

from . import link
from .frames import CHUNK, CONTENT
from .light import matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# Mounted by the engine or by us, so never part of a container's own files.
NOT_FILES = ["/proc", "/sys", "/dev", "/harness", "/etc/hostname"]
# The engine writes and mounts these for each container, so they count only when edited after a baseline.
NETWORK_FILES = ["/etc/hosts", "/etc/resolv.conf"]
MIN_HOLE_BYTES = 16 << 20  # of a file that is stored without its holes
MAX_EXTENTS, MAX_LEFT_OUT = 10_000, 8
ATTRIBUTES = ("user.", "system.posix_acl_", "security.capability")


def _signature(status: os.stat_result) -> int:
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode))


def _mounts() -> dict[str, list[str]]:
    """The type and the options of each."""
    with open("/proc/self/mounts", errors="surrogateescape") as file:
        return {row[1].replace("\\040", " "): [row[2], *row[3].split(",")] for row in map(str.split, file)}


def _times_tell_all(root: str, skip: list[str]) -> bool:
    """Whether every change under `root` leaves a new inode time. Renaming a folder in place would not."""
    mounts, apart = _mounts(), tuple(f"{path}/" for path in (*NOT_FILES, *NETWORK_FILES, *skip))
    overlay, inside = mounts.pop("/", []), root.rstrip("/") + "/"
    others = [f"{at}/" for at in mounts if not f"{at}/".startswith(apart)]
    if "overlay" not in overlay or any(at.startswith(inside) or inside.startswith(at) for at in others):
        return False
    try:
        with open("/sys/module/overlay/parameters/redirect_dir") as by_default:
            return by_default.read(1) == "N" and not {"redirect_dir=on", "metacopy=on"}.intersection(overlay)
    except OSError:
        return False


def _clock_offset() -> int:
    return time.time_ns() - time.monotonic_ns()


def walk(
    root: str, skip: list[str], ignored: "Callable[[str], object]", since_ns: int
) -> "Iterator[tuple[str, os.stat_result]]":
    """Everything under `root` whose inode changed at or after `since_ns`, as paths relative to it."""
    skipped = {*NOT_FILES, *skip}
    mounts = _mounts() if since_ns else {}
    # On overlayfs a change copies up every folder above it, so an old folder hides nothing new.
    layered = os.stat("/").st_dev if "overlay" in mounts.get("/", []) else None
    prefix = root.rstrip("/") + "/"
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            children = list(os.scandir(prefix + folder))
        except OSError:
            continue  # It was removed meanwhile, or lies deeper than a path can name.
        for child in children:
            path = folder + child.name
            if child.path in skipped or ignored(path):
                continue
            try:
                status = child.stat(follow_symlinks=False)
            except OSError:
                continue
            recent = status.st_ctime_ns >= since_ns
            if recent:
                yield path, status
            if stat.S_ISDIR(status.st_mode) and (
                recent or status.st_dev != layered or any(at.startswith(child.path + "/") for at in mounts)
            ):
                pending.append(path + "/")


class Watch:
    """Looks at what is newer than `since_ns`, which is nearly free.

    With `baseline` it is exact: it compares with a walk taken now, of every file if times do not tell all.
    """

    def __init__(self, root: str, skip: list[str], ignore: str, since_ns: int, baseline: bool) -> None:
        self.root, self.ignored, self.clock_offset = root, matcher(ignore), _clock_offset()
        self.skip = skip if baseline else [*skip, *NETWORK_FILES]
        self.since_ns = 0 if baseline and not _times_tell_all(root, skip) else since_ns
        self.pristine = {path: _signature(status) for path, status in self._walk([])} if baseline else {}
        self.reported: dict[str, int] = {}

    def _walk(self, left_out: list[str]) -> "Iterator[tuple[str, os.stat_result]]":
        if os.path.isdir(self.root) and not os.path.islink(self.root):
            yield "", os.lstat(self.root)
            set_back_ns = max(self.clock_offset - _clock_offset(), 0)  # It would make new files look old.
            skip = [*self.skip, *(os.path.join(self.root, path) for path in left_out)]
            yield from walk(self.root, skip, self.ignored, max(self.since_ns - set_back_ns, 0))

    def scan(self, max_files: int, max_bytes: int, remember: bool) -> "dict[str, Any]":
        """The changes that have not been reported yet, and the reported ones that are gone.

        Past a limit, the heaviest folders are left out and named, so that the rest can still be saved.
        """
        left_out: list[str] = []
        while True:
            pristine, changed, news, sizes, size = {}, {}, [], {}, 0
            for path, status in self._walk(left_out):
                signature = _signature(status)
                if self.pristine.get(path) == signature:
                    pristine[path] = signature
                    continue
                changed[path], sizes[path] = signature, _stored_size(os.path.join(self.root, path), status)
                size += sizes[path]
                if len(changed) > max_files or size > max_bytes:
                    break
                if self.reported.get(path) != signature:
                    news.append((path, status))
            else:
                break
            if len(left_out) == MAX_LEFT_OUT:
                return {"too_large": True}
            left_out.append(_heaviest(sizes if size > max_bytes else dict.fromkeys(sizes, 1)))
        entries = [
            self._describe(path, status) for path, status in sorted(news)
        ]  # The host's sorts are quick.
        if not changed and not pristine:  # The folder itself is gone: it counts as empty.
            entries, changed = [["", "dir", 0o755, 0, 0, 0, 0, [], None]], {"": 0}
        dropped = [path for path in self.reported if path not in changed]
        self.pristine = self.pristine if left_out else pristine
        if remember:
            self.reported = changed
        return {"entries": entries, "dropped": dropped, "left_out": left_out}

    def _describe(self, path: str, status: os.stat_result) -> list[object]:
        full, size = os.path.join(self.root, path), 0
        content: str | list[str] = ""
        if stat.S_ISDIR(status.st_mode):
            prefix = path and path + "/"
            names = os.listdir(full)
            kind = "dir"
            content = sorted(name for name in names if not self.ignored(prefix + name))
        elif stat.S_ISLNK(status.st_mode):
            kind, content = "link", os.readlink(full)
        elif stat.S_ISREG(status.st_mode):
            kind, size = "file", _stored_size(full, status)
        else:
            kind = "special"
        mode = stat.S_IMODE(status.st_mode)
        return [
            path,
            kind,
            mode,
            status.st_uid,
            status.st_gid,
            status.st_mtime_ns,
            size,
            content,
            _extras(full, status),
        ]


def _heaviest(weights: dict[str, int]) -> str:
    """The deepest path that holds most of the weight, or else the heaviest one at the top."""
    totals: dict[str, int] = {}
    for path, weight in weights.items():
        while path:
            totals[path] = totals.get(path, 0) + weight
            path = path.rpartition("/")[0]
    half = sum(weights.values()) / 2
    return max(totals, key=lambda path: (True, len(path)) if totals[path] > half else (False, totals[path]))


def _extents(path: str, status: os.stat_result) -> list[tuple[int, int]] | None:
    """The start and size of each stretch of data, if the file is sparse enough for that to matter."""
    if not stat.S_ISREG(status.st_mode) or status.st_size - status.st_blocks * 512 < MIN_HOLE_BYTES:
        return None
    extents: list[tuple[int, int]] = []
    descriptor, end = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), 0
    try:
        while len(extents) < MAX_EXTENTS:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
            end = os.lseek(descriptor, start, os.SEEK_HOLE)
            extents.append((start, end - start))
    except OSError as error:
        return extents if error.errno == errno.ENXIO else None  # No data lies beyond.
    finally:
        os.close(descriptor)
    return None


def _stored_size(path: str, status: os.stat_result) -> int:
    if (extents := _extents(path, status)) is not None:
        return sum(size for _, size in extents)
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


def attribute_names(path: str) -> list[str]:
    try:
        return [name for name in os.listxattr(path, follow_symlinks=False) if name.startswith(ATTRIBUTES)]
    except OSError:  # The file system has none.
        return []


def _extras(path: str, status: os.stat_result) -> dict[str, object] | None:
    extras: dict[str, object] = {}
    if names := attribute_names(path):
        extras["attributes"] = {name: os.getxattr(path, name, follow_symlinks=False).hex() for name in names}
    if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
        extras["inode"] = f"{status.st_dev} {status.st_ino} {status.st_nlink}"
    if (extents := _extents(path, status)) is not None:
        extras["sparse"] = {"length": status.st_size, "extents": extents}
    if stat.S_ISFIFO(status.st_mode):
        extras["fifo"] = True
    return extras or None


def send_files(number: int, root: str, files: list[tuple[str, list[tuple[int, int]]]]) -> None:
    """Exactly the announced stretches of each file, back to back."""
    batch = bytearray()
    for path, extents in files:
        descriptor = os.open(os.path.join(root, path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            for start, size in extents:
                while size:
                    piece = os.pread(descriptor, min(size, CHUNK), start) or bytes(min(size, CHUNK))
                    start, size = start + len(piece), size - len(piece)
                    batch += piece
                    if len(batch) >= CHUNK:
                        link.send(CONTENT, number, bytes(batch))
                        batch.clear()
        finally:
            os.close(descriptor)
    link.send(CONTENT, number, bytes(batch))


def read_text(path: str, max_bytes: int) -> dict[str, str]:
    if not os.path.lexists(path):
        return {}
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        return {"problem": "is not a regular file"}
    if status.st_size > max_bytes:
        return {"problem": f"is larger than {max_bytes:,} bytes"}
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return {"text": file.read(max_bytes)}
