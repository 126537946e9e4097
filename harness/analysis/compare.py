"""Who is better, by how much, and on which tasks."""

from collections.abc import Sequence

import numpy as np

from harness.analysis import caveats
from harness.analysis.display.table import (
    Column,
    Row,
    Table,
    counted,
    number_column,
    percent,
    plain,
    signed_points,
    text_column,
)
from harness.analysis.reading.runs import Runs
from harness.analysis.statistics.across_tasks import ALPHA, difference_interval
from harness.analysis.statistics.pairs import Pair, paired_tests, too_few_tasks
from harness.analysis.statistics.scores import Scores
from harness.errors import BadInput

_SAME = 1e-9


def compare(runs: Runs, *, most_tasks: int | None = None, notes: Sequence[str] = ()) -> list[Table]:
    """A table of every pair of entries, and one of the tasks on which each pair differs, largest first."""
    scores = Scores(runs.ranked())
    if len(scores.entries) < 2:
        raise BadInput(
            " ".join(["Comparing takes two entries with scores: add another sweep.", *caveats.left_out(runs)])
        )
    pairs = paired_tests(scores)
    differing = [row for pair in pairs for row in _differing_tasks(scores, pair, most_tasks)]
    summary = pair_table(scores, pairs)
    summary.notes.extend(
        [*notes, *caveats.task_sets(scores), *caveats.conditions(scores.runs), *caveats.left_out(runs)]
    )
    hidden = sum(row["a_ahead"] + row["b_ahead"] for row in summary.rows) - len(differing)
    columns = [
        text_column("A", "a"),
        text_column("B", "b"),
        Column("Task", lambda row: f"{row['suite']}/{row['task']}", is_text=True),
        *(_side_column(side) for side in "ab"),
        number_column("A-B", "difference", signed_points),
    ]
    cut = [f"{counted(hidden, 'smaller difference')} not shown: --all-tasks lists all."] if hidden else []
    return [
        summary,
        Table("tasks", "Tasks on which they differ", columns, differing, cut if differing else ["None."]),
    ]


def pair_table(scores: Scores, pairs: list[Pair]) -> Table:
    rows = [_pair_row(scores, pair) for pair in pairs]
    columns = [
        text_column("A", "a"),
        text_column("B", "b"),
        Column("Verdict", lambda row: row["verdict"]),
        Column("A-B", _difference),
        Column("95% CI", _interval),
        number_column("p", "p_adjusted", lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
        Column("W-L", lambda row: f"{row['a_ahead']}-{row['b_ahead']}"),
        number_column("Tasks", "tasks"),
    ]
    tested = sum(row["tasks"] > 0 for row in rows)
    notes = [
        "A-B is in points of score over shared tasks, and W-L counts the tasks on which each is ahead. "
        f"p is from a paired permutation test, corrected by Holm's method for "
        f"{counted(tested, 'comparison')}. Above {ALPHA} is a tie: these tasks cannot tell the two apart."
    ]
    if not all(row["complete"] for row in rows):
        notes.append(
            "* Some runs were not graded. A-B rests on the rest, while the interval and p allow for any "
            "score that those runs might have had."
        )
    return Table("pairs", "Paired comparisons", columns, rows, notes + too_few_tasks(scores))


def _pair_row(scores: Scores, pair: Pair) -> Row:
    a, b = pair.first, pair.second
    shared = scores.present[a] & scores.present[b]
    observed = scores.observed[a] - scores.observed[b]
    observed = observed[~np.isnan(observed)]
    low, high = difference_interval(scores.worst[a] - scores.best[b], scores.best[a] - scores.worst[b])
    graded, planned = (int(grid[[a, b]][:, shared].sum()) for grid in (scores.graded, scores.planned))
    verdicts = {a: "A better", b: "B better", None: "tied" if shared.any() else "untested"}
    return {
        "a": scores.entries[a].label,
        "b": scores.entries[b].label,
        "verdict": verdicts[pair.better],
        "difference": float(observed.mean()) if len(observed) else None,
        "ci_low": float(low) if shared.any() else None,
        "ci_high": float(high) if shared.any() else None,
        "p_value": plain(pair.p_value),
        "p_adjusted": plain(pair.p_adjusted),
        "tasks": int(shared.sum()),
        "a_ahead": int(np.sum(observed > _SAME)),
        "b_ahead": int(np.sum(observed < -_SAME)),
        "complete": graded == planned,
        "graded": graded,
        "planned": planned,
        "a_id": scores.entries[a].id,
        "b_id": scores.entries[b].id,
    }


def _differing_tasks(scores: Scores, pair: Pair, most: int | None) -> list[Row]:
    sides = {"a": pair.first, "b": pair.second}
    differences = scores.observed[pair.first] - scores.observed[pair.second]
    tasks = np.flatnonzero(np.abs(differences) > _SAME)
    return [
        {side: scores.entries[entry].label for side, entry in sides.items()}
        | {"suite": scores.tasks[task].suite, "task": scores.tasks[task].name}
        | {f"{side}_score": float(scores.observed[entry, task]) for side, entry in sides.items()}
        | {f"{side}_graded": int(scores.graded[entry, task]) for side, entry in sides.items()}
        | {"difference": float(differences[task])}
        for task in tasks[np.argsort(-np.abs(differences[tasks]), kind="stable")][:most]
    ]


def _side_column(side: str) -> Column:
    return Column(
        f"{side.upper()} (runs)", lambda row: f"{percent(row[f'{side}_score'])} ({row[f'{side}_graded']})"
    )


def _difference(row: Row) -> str:
    shown = "-" if row["difference"] is None else signed_points(row["difference"])
    return shown if row["complete"] else f"{shown}*"


def _interval(row: Row) -> str:
    return f"{signed_points(row['ci_low'])} to {signed_points(row['ci_high'])}" if row["tasks"] else "-"
