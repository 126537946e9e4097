"""An evaluation harness for autonomous coding agents."""

import importlib
from typing import TYPE_CHECKING

from harness.errors import BadInput, InfrastructureError
from harness.sweep.result import Interrupted, Sweep

if TYPE_CHECKING:
    from harness.analysis.frames import budget_curves, compare, leaderboard, read_table, report
    from harness.api import fork, regrade, resume, run

__version__ = "0.1.0"
__all__ = [
    "BadInput",
    "InfrastructureError",
    "Interrupted",
    "Sweep",
    "budget_curves",
    "compare",
    "fork",
    "leaderboard",
    "read_table",
    "regrade",
    "report",
    "resume",
    "run",
]


def __getattr__(name: str) -> object:
    # Every command imports this package, and few of them need Hydra or pandas.
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    module = "harness.api" if name in ("run", "resume", "fork", "regrade") else "harness.analysis.frames"
    return getattr(importlib.import_module(module), name)


def __dir__() -> list[str]:
    return __all__
