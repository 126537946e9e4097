"""The Python API: results as pandas DataFrames. Each function takes one or more sweeps, or their folders."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from harness.analysis import budgets
from harness.analysis.compare import compare as compare_runs
from harness.analysis.display.table import Table
from harness.analysis.leaderboard import leaderboards
from harness.analysis.reading.parquet import read_table as read_arrow
from harness.analysis.reading.selection import Patterns, Selection
from harness.analysis.reading.sweeps import Folder, open_sweeps
from harness.analysis.regression import against_baseline
from harness.analysis.report.page import write_report
from harness.errors import BadInput
from harness.records.tables import tool_calls
from harness.records.tables.columns import SCHEMAS

_TEXT_THAT_MAY_BE_UNKNOWN = ("suite", "tag")


def read_table(name: str, *sweeps: Folder) -> pd.DataFrame:
    """Outcomes, gates, usage, cases or tool_calls, with a `sweep` column. Join on `sweep` and `run_id`."""
    if name not in (names := [*SCHEMAS, tool_calls.NAME]):
        raise BadInput(f"There is no table {name!r}. Choose from: {', '.join(names)}.")
    frames: list[pd.DataFrame] = []
    for sweep in open_sweeps(sweeps):
        table = read_arrow(sweep, name) if name in SCHEMAS else tool_calls.read_tool_calls(sweep)
        frames.append(table.to_pandas().assign(sweep=str(sweep.path)))
    return pd.concat(frames, ignore_index=True)


def leaderboard(
    *sweeps: Folder,
    by_suite: bool = False,
    by: str | None = None,
    k: Sequence[int] = (),
    at: Mapping[str, float] | None = None,
    only: Patterns = (),
    exclude: Patterns = (),
    common_tasks: bool = False,
) -> pd.DataFrame:
    """A row per entry, or per suite or tag and entry. `at={"cost_usd": 2}` ranks at a smaller budget."""
    runs = budgets.at_budget(Selection(only, exclude, common_tasks).load(sweeps), at or {})
    overall, *others = leaderboards(runs, by=by, k=k)
    parts = [table for table in others if table.kind in ("suite", "tag")]
    return _frame(parts if (by or by_suite) and parts else [overall], overall)


def compare(
    *sweeps: Folder,
    baseline: Folder | list[Folder] | None = None,
    by_task: bool = False,
    by: str | None = None,
    at: Mapping[str, float] | None = None,
    only: Patterns = (),
    exclude: Patterns = (),
    common_tasks: bool = False,
) -> pd.DataFrame:
    """A row per pair of entries, or with `baseline` per entry. `by_task` gives the tasks that differ."""
    old = baseline if isinstance(baseline, list) else [baseline] if baseline else []
    runs = budgets.at_budget(Selection(only, exclude, common_tasks).load(sweeps, old), at or {})
    overall, *parts, tasks = against_baseline(runs, by=by).tables if old else compare_runs(runs, by=by)
    return _frame([tasks]) if by_task else _frame(parts or [overall], overall)


def budget_curves(
    *sweeps: Folder, only: Patterns = (), exclude: Patterns = (), common_tasks: bool = False
) -> pd.DataFrame:
    """Each entry's score and interval against cost_usd, tokens, agent_s, turns and rounds."""
    return pd.DataFrame(budgets.curves(Selection(only, exclude, common_tasks).load(sweeps)))


def report(
    *sweeps: Folder,
    output: Folder | None = None,
    private: bool = False,
    data: Folder | None = None,
    by: str | None = None,
    only: Patterns = (),
    exclude: Patterns = (),
    common_tasks: bool = False,
) -> Path:
    """Writes the report, and gives its path."""
    selection = Selection(only, exclude, common_tasks)
    return write_report(sweeps, selection, output=output, private=private, data=data, by=by)


def _frame(tables: list[Table], *also_noted: Table) -> pd.DataFrame:
    frame = pd.DataFrame([row for table in tables for row in table.rows])
    # A figure that is unknown for every entry is still a column of numbers.
    unknown = [name for name in frame if name not in _TEXT_THAT_MAY_BE_UNKNOWN and frame[name].isna().all()]
    frame = frame.astype(dict.fromkeys(unknown, float))
    frame.attrs["notes"] = list(dict.fromkeys(note for one in (*also_noted, *tables) for note in one.notes))
    return frame
