"""Folders for a task whose format has none to point at."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness.locations import cache
from harness.schema import digest
from harness.snapshots.tree import text_file

Files = Mapping[str, bytes]


def cached_folder(files: Files) -> Path:
    """Named after its content, so it is written once and never changes."""
    folder = cache("converted") / digest({name: text_file(data).content for name, data in files.items()})
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix="."))
        try:
            write_files(draft, files)
            draft.chmod(0o755)
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)
            if not folder.exists():  # Another process may have been quicker.
                raise
    return folder


def write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def files_in(folder: Path) -> dict[str, bytes]:
    """A link is left out, since it could bring in any file of the host."""
    paths = [] if folder.is_symlink() else sorted(folder.rglob("*"))
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file() and not path.is_symlink()
    }
