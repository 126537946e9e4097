"""A tree as a tar archive, which is what the engine takes."""

import io
import tarfile
from typing import IO

from harness.snapshots.tree import Tree, read

KINDS = {"file": tarfile.REGTYPE, "dir": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}


def write_tar(tree: Tree, file: IO[bytes]) -> None:
    with tarfile.open(fileobj=file, mode="w") as tar:
        for path, entry in sorted(tree.items()):
            member = tarfile.TarInfo(path or ".")
            member.type, member.mode, member.size = KINDS[entry.kind], entry.mode, entry.size
            member.mtime = entry.mtime_ns / 1e9 if entry.mtime_ns % 10**9 else entry.mtime_ns // 10**9
            member.linkname = entry.content if entry.kind == "link" else ""
            tar.addfile(member, io.BytesIO(b"".join(read(entry))))
    file.seek(0)
