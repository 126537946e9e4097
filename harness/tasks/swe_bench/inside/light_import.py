"""Imports one module of `swebench` without the rest of it.

The package's own start imports a cloud client and a dataframe library, which takes seconds, and loads any
.env file into the environment. Its test scripts and its grader use none of that.
"""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

PACKAGES = ["swebench", "swebench.harness", "swebench.harness.test_spec"]


def load(root: Path, name: str, without: Iterable[str]) -> ModuleType:
    """Leaves no trace that would spoil an ordinary `import swebench`."""
    stand_ins: dict[str, ModuleType] = {one: MagicMock() for one in without}
    for package in PACKAGES:
        stand_ins[package] = ModuleType(package)
        stand_ins[package].__path__ = [str(root.joinpath(*package.split(".")[1:]))]

    def take_out() -> dict[str, ModuleType]:
        names = [one for one in sys.modules if one in stand_ins or one.startswith("swebench.")]
        return {one: sys.modules.pop(one) for one in names}

    originals = take_out()
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module(f"swebench.{name}")
    finally:
        take_out()
        sys.modules.update(originals)
