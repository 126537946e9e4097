"""The Python API: results as pandas DataFrames. Each function takes one or more sweeps' folders."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from harness.analysis import budgets
from harness.analysis.compare import compare as compare_runs
from harness.analysis.display.table import Table
from harness.analysis.leaderboard import leaderboards
from harness.analysis.reading.parquet import open_sweeps
from harness.analysis.reading.parquet import read_table as read_arrow
from harness.analysis.reading.runs import load_runs
from harness.errors import BadInput
from harness.records.tables.columns import SCHEMAS


def read_table(name: str, *sweeps: str | Path) -> pd.DataFrame:
    """The table outcomes, gates, usage or cases, with a `sweep` column. Join on `sweep` and `run_id`."""
    if name not in SCHEMAS:
        raise BadInput(f"There is no table {name!r}. Choose from: {', '.join(SCHEMAS)}.")
    frames: list[pd.DataFrame] = [
        read_arrow(sweep, name).to_pandas().assign(sweep=str(sweep.path)) for sweep in open_sweeps(sweeps)
    ]
    return pd.concat(frames, ignore_index=True)


def leaderboard(
    *sweeps: str | Path, by_suite: bool = False, k: Sequence[int] = (), at: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """A row per entry, or per suite and entry. `at={"cost_usd": 2}` ranks at a smaller budget."""
    runs, notes = budgets.at_budget(load_runs(sweeps), at or {})
    overall, *others = leaderboards(runs, k=k, notes=notes)
    suites = [table for table in others if table.kind == "suite"]
    frame = _frame(suites if by_suite and suites else [overall])
    frame.attrs["notes"] = list(dict.fromkeys(overall.notes + frame.attrs["notes"]))
    return frame


def compare(
    *sweeps: str | Path, by_task: bool = False, at: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """A row per pair of entries, or per pair and task on which they differ."""
    runs, notes = budgets.at_budget(load_runs(sweeps), at or {})
    pairs, tasks = compare_runs(runs, notes=notes)
    return _frame([tasks if by_task else pairs])


def budget_curves(*sweeps: str | Path) -> pd.DataFrame:
    """Each entry's score and interval against cost_usd, tokens, agent_s, turns and rounds."""
    return pd.DataFrame(budgets.curves(load_runs(sweeps)))


def _frame(tables: list[Table]) -> pd.DataFrame:
    frame = pd.DataFrame([row for table in tables for row in table.rows])
    # A figure that is unknown for every entry is still a column of numbers.
    frame = frame.astype({name: float for name in frame if name != "suite" and frame[name].isna().all()})
    frame.attrs["notes"] = [note for table in tables for note in table.notes]
    return frame
