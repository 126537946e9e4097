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
            for child in os.scandir(root / folder):
                path = posixpath.join(folder, child.name)
                if (child.name in LITTER and not verbatim) or path in exclude:
                    continue
                if child.is_symlink():
                    tree[path] = _link(root, path, may_dangle=verbatim or not mend_scripts)
                elif child.is_dir():
                    pending.append(path)
                elif child.is_file() and verbatim:
                    entry = read_file(Path(child.path), mend_scripts=False)
                    tree[path] = entry._replace(mode=child.stat().st_mode & 0o755)
                elif child.is_file():
                    tree[path] = read_file(Path(child.path), mend_scripts=mend_scripts)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
    return tree


def read_file(path: Path, *, mend_scripts: bool = True) -> FileInfo:
    status = path.stat()
    with path.open("rb") as file:
        first = file.read(5).removeprefix(codecs.BOM_UTF8)
        file.seek(0)
        if (
            mend_scripts
            and status.st_size <= MAX_SCRIPT_BYTES
            and (first[:2] == b"#!" or path.suffix == ".sh")
        ):
            # Saved on Windows or unpacked from a zip, a script would fail for no fault of the agent.
            if b"\0" not in (script := file.read()):
                return text_file(
                    script.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"), 0o755, MTIME_NS
                )
            file.seek(0)
        content = hashlib.file_digest(file, "sha256").hexdigest()
    mode = 0o755 if status.st_mode & 0o111 else 0o644
    return FileInfo("file", mode, 0, 0, MTIME_NS, status.st_size, content, (path, 0))


def as_on_disk(root: Path, tree: Tree) -> Tree:
    """With each file's own mode and time. A script that was mended stays executable."""

    def own(path: str, entry: FileInfo) -> FileInfo:
        status = os.lstat(root / path)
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
