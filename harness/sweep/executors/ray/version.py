"""What tells one build of the harness from another. Many commits share a version number."""

import functools
import hashlib
from pathlib import Path

import harness
from harness.locations import BUNDLED


@functools.cache
def exact_version() -> str:
    """The same for a checkout and for a wheel made from it. Tasks and settings come from the driver."""
    package, code = Path(harness.__file__).resolve().parent, hashlib.sha256()
    for folder in (package, BUNDLED / "verifiers"):
        names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.py"))
        for name in (one for one in names if not one.startswith("bundled/")):
            code.update(f"{name}\0".encode() + (folder / name).read_bytes())
    return f"{harness.__version__}+{code.hexdigest()[:8]}"
