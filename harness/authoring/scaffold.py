"""`harness new`: a small, complete task to edit into your own, or the task of an invented machine."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness.errors import BadInput, InfrastructureError
from harness.locations import BUNDLED

TEMPLATE = BUNDLED / "tasks" / "_template"
INVENTOR = BUNDLED / "tasks" / "consoles" / "_invent" / "invent.py"


def scaffold(folder: Path) -> list[Path]:
    """Returns the files that it wrote."""
    _make_empty(folder)
    written = []
    for source in sorted(TEMPLATE.rglob("*")):
        if source.is_file() and "__pycache__" not in source.parts:
            target = folder / source.relative_to(TEMPLATE)
            target.parent.mkdir(parents=True, exist_ok=True)
            written.append(shutil.copyfile(source, target))
    return written


def invent(folder: Path, seed: str) -> None:
    """Writes the task of the machine that this seed invents. Its progress goes to standard error."""
    if not seed.strip():
        raise BadInput("--invent needs a seed: any text, and a long random one for a private machine.")
    if not shutil.which("cc"):
        raise BadInput("--invent builds the machine to vet it, and needs gcc or clang on the PATH as `cc`.")
    _make_empty(folder)
    if subprocess.run([sys.executable, "-B", INVENTOR, "--", folder, seed]).returncode:
        raise InfrastructureError("no machine was invented, for the reason above.")


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists. Give a new or empty folder.")


def _make_empty(folder: Path) -> None:
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
