"""Reads a task's files from the host as a tree, the same however they were saved or checked out."""

import codecs
import hashlib
import os
import posixpath
from pathlib import Path

from harness.errors import BadInput
from harness.snapshots.tree import FileInfo, Tree, text_file

LITTER = {"__pycache__", ".DS_Store", ".pytest_cache"}
MAX_SCRIPT_BYTES = 1 << 20
# One time for all, so that `make` sees the same workspace in every container.
MTIME_NS = 1_700_000_000 * 10**9


def read_folder(
    root: Path, *, exclude: frozenset[str] = frozenset(), mend_scripts: bool = True, verbatim: bool = False
) -> Tree:
    """`verbatim` mends and drops nothing. It undoes only what a lax umask adds."""
    tree: Tree = {}
    pending = [""]
    try:
        while pending:
            folder = pending.pop()
            tree[folder] = FileInfo("dir", 0o755, 0, 0, MTIME_NS, 0, None)
            prefix = folder and f"{folder}/"
            for child in os.scandir(root / folder):
                path = prefix + child.name
                if (child.name in LITTER and not verbatim) or path in exclude:
                    continue
                if child.is_symlink():
                    tree[path] = _link(root, path, may_dangle=verbatim or not mend_scripts)
                elif child.is_dir():
                    pending.append(path)
                elif child.is_file() and verbatim:
                    entry = read_file(child.path, mend_scripts=False)
                    tree[path] = entry._replace(mode=child.stat().st_mode & 0o755)
                elif child.is_file():
                    tree[path] = read_file(child.path, mend_scripts=mend_scripts)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
    return tree


def read_file(path: Path | str, *, mend_scripts: bool = True) -> FileInfo:
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if status.st_size > MAX_SCRIPT_BYTES:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        elif _is_script(path, data := file.readall()) and mend_scripts:
            # Saved on Windows or unpacked from a zip, a script would fail for no fault of the agent.
            return text_file(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"), 0o755, MTIME_NS)
        else:
            content = hashlib.sha256(data).hexdigest()
    mode = 0o755 if status.st_mode & 0o111 else 0o644
    return FileInfo("file", mode, 0, 0, MTIME_NS, status.st_size, content, (path, 0))


def _is_script(path: Path | str, data: bytes) -> bool:
    has_suffix = (name := os.path.basename(path)).endswith(".sh") and name != ".sh"
    return (has_suffix or data.startswith((b"#!", codecs.BOM_UTF8 + b"#!"))) and b"\0" not in data


def as_on_disk(root: Path, tree: Tree) -> Tree:
    """With each file's own mode and time. A script that was mended stays executable."""

    def own(path: str, entry: FileInfo) -> FileInfo:
        status = os.lstat(f"{root}/{path}" if path else root)
        mended = entry.mode & 0o111 if isinstance(entry.stored, bytes) and entry.kind == "file" else 0
        return entry._replace(mode=status.st_mode & 0o7777 | mended, mtime_ns=status.st_mtime_ns)

    return {path: own(path, entry) for path, entry in tree.items()}


def _link(root: Path, path: str, *, may_dangle: bool) -> FileInfo:
    """Never followed, so a link cannot bring in a file of the host."""
    target = os.readlink(root / path)
    leaves = posixpath.normpath(posixpath.join(posixpath.dirname(path), target)).split("/")[0] == ".."
    if leaves and not may_dangle:
        raise BadInput(f"{root / path} links to {target}, outside its folder. Copy the file in instead.")
    return FileInfo("link", 0o777, 0, 0, MTIME_NS, 0, target)
