"""What starting, resuming or regrading a sweep gives back."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Sweep(os.PathLike[str]):
    """It stands for its folder wherever a sweep is wanted. The counts are of runs, when the call ended."""

    folder: Path
    planned: int
    passed: int = 0
    failed: int = 0
    cost_cap_reached: bool = False
    must_pass: bool = False  # `require_pass` was set
    was_dry_run: bool = False  # Then it has no folder.

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def ungraded(self) -> int:
        return self.planned - self.passed - self.failed

    @property
    def resume_command(self) -> str:
        return f"harness resume {shlex.quote(str(self.folder))}"

    @property
    def outcomes(self) -> "DataFrame":
        """A row per run."""
        return self.table("outcomes")

    def table(self, name: str) -> "DataFrame":
        """One of the Parquet tables, as it is now."""
        from harness.analysis.frames import read_table

        return read_table(name, self.folder)


class Interrupted(KeyboardInterrupt):
    """Every finished round is kept in `sweep`, which can be resumed."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(f"the sweep in {sweep.folder} can be resumed")
        self.sweep = sweep
