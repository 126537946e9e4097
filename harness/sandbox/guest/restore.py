"""Writes a tree of files from the host into the container."""

import os
import stat

from . import link
from .changes import NETWORK_FILES, NOT_FILES, attribute_names
from .frames import CHUNK
from .light import matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_first_names: dict[str, str] = {}  # of files with several, which may arrive in different trees


class Restore:
    """Paths that match `keep`, and those in `skip`, stay as they are whatever the tree says."""

    def __init__(self, root: str, keep: str, skip: list[str]) -> None:
        self.root = root
        self.kept = matcher(keep)
        self.skipped = {*NOT_FILES, *NETWORK_FILES, *skip}
        self.replaced_programs: list[str] = []
        self.unread = 0

    def apply(self, entries: "list[Any]", owner: tuple[int, int] | None) -> None:
        """Parents come before their children. The files' bytes follow the request, in the same order."""
        self.unread = sum(entry[6] for entry in entries)
        try:
            os.makedirs(self.root, exist_ok=True)
            folders = []
            for path, kind, mode, uid, gid, mtime_ns, size, content, extras in entries:
                full, extras = os.path.join(self.root, path), extras or {}
                if full in NETWORK_FILES:
                    self._overwrite(full, size)
                    continue
                self._write(path, full, kind, size, content, extras.get("sparse"))
                if "fifo" in extras:
                    os.mkfifo(full)
                elif kind == "special":
                    continue
                if "inode" in extras:
                    _join(full, f"{extras['inode']} {content}")
                os.chown(full, *(owner or (uid, gid)), follow_symlinks=False)
                if kind != "link":
                    os.chmod(full, mode)
                    if extras or not owner:
                        _set_attributes(full, extras.get("attributes", {}))
                if kind == "dir":
                    folders.append((full, mtime_ns))
                else:
                    os.utime(full, ns=(mtime_ns, mtime_ns), follow_symlinks=False)
            for full, mtime_ns in folders:
                os.utime(full, ns=(mtime_ns, mtime_ns))
        finally:
            while self.unread:
                self._receive(self.unread)

    def _write(self, path: str, full: str, kind: str, size: int, content: "Any", sparse: "Any") -> None:
        if kind == "dir":
            if path and (os.path.islink(full) or not os.path.isdir(full)):
                self._remove(path)
                os.mkdir(full)
            if content is not None:  # Its full listing: whatever else it holds was deleted.
                for name in set(os.listdir(full)).difference(content):
                    self._remove(os.path.join(path, name))
            return
        untouched = kind == "file" and _is_program(full) and _holds(full, content)  # by a reinstall, say
        if not self._remove(path):
            raise IsADirectoryError(f"{full} holds protected files, so it must stay a folder")
        if untouched:
            self.replaced_programs.pop()
        if kind == "link":
            os.symlink(content, full)
        elif kind == "file":
            with open(full, "xb") as file:
                for start, left in sparse["extents"] if sparse else [(0, size)]:
                    file.seek(start)
                    while left:
                        left -= file.write(self._receive(left))
                if sparse:
                    file.truncate(sparse["length"])

    def _overwrite(self, full: str, size: int) -> None:
        text = b""
        while len(text) < size:
            text += self._receive(size - len(text))
        name = os.uname().nodename.encode()
        if full == "/etc/hosts" and name not in text:
            text += b"\n127.0.0.1 %s\n" % name
        with open(full, "wb") as file:
            file.write(text)

    def _receive(self, wanted: int) -> bytes:
        piece = link.receive(min(wanted, CHUNK))
        self.unread -= len(piece)
        return piece

    def _remove(self, top: str) -> bool:
        """Says whether nothing is left there."""
        pending, folders, emptied = [top], [], True
        while pending:
            path = pending.pop()
            full = os.path.join(self.root, path)
            try:
                mode = os.lstat(full).st_mode
            except FileNotFoundError:
                continue
            if full in self.skipped or self.kept(path):
                emptied = False
            elif stat.S_ISDIR(mode):
                folders.append(full)
                pending += (os.path.join(path, name) for name in os.listdir(full))
            else:
                if _is_program(full):
                    self.replaced_programs.append(full)
                os.unlink(full)
        for full in reversed(folders):
            if not os.listdir(full):
                os.rmdir(full)
        return emptied


def _is_program(path: str) -> bool:
    in_place = os.path.basename(os.path.dirname(path)) in ("bin", "sbin") and os.path.lexists(path)
    return in_place and bool((mode := os.lstat(path).st_mode) & 0o111) and not stat.S_ISDIR(mode)


def _holds(path: str, content: str) -> bool:
    import hashlib

    if not stat.S_ISREG(os.lstat(path).st_mode):
        return False
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == content


def _join(path: str, identity: str) -> None:
    """Makes the second and later names of one file into hard links."""
    first = _first_names.setdefault(identity, path)
    if first != path and os.path.isfile(first) and os.stat(first).st_dev == os.stat(path).st_dev:
        os.unlink(path)
        os.link(first, path)


def _set_attributes(path: str, wanted: dict[str, str]) -> None:
    for name in set(attribute_names(path)).difference(wanted):  # A new file inherits its folder's ACL.
        os.removexattr(path, name)
    for name, value in wanted.items():
        os.setxattr(path, name, bytes.fromhex(value))


def cut_links(links: list[str], private: list[str]) -> None:
    """Remove links that lead to private files, or a verifier would compare its answers with themselves."""
    forbidden = [*private, "/proc", "/dev"]
    os.chdir(private[0])  # So that a link through /proc/self/cwd leads there too.
    try:
        targets = {path: os.path.realpath(path) for path in links}
    finally:
        os.chdir("/")
    for path, target in targets.items():
        if target != "/dev/null" and any(
            os.path.commonpath([target, at]) in (target, at) for at in forbidden
        ):
            os.unlink(path)
