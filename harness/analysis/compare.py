"""Who is better, by how much, and on which tasks."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, log2

import numpy as np

from harness.analysis import caveats
from harness.analysis.display.table import (
    Column,
    Row,
    Table,
    counted,
    number_column,
    p_value,
    percent,
    plain,
    signed_points,
    text_column,
)
from harness.analysis.reading.runs import Runs
from harness.analysis.reading.selection import Group, groups
from harness.analysis.statistics.across_tasks import ALPHA, difference_interval
from harness.analysis.statistics.pairs import (
    Finding,
    Pair,
    findings,
    lead_on_this_suite,
    on_similar_tasks,
    on_this_suite,
    ranked_pairs,
    too_few_runs,
)
from harness.analysis.statistics.scores import Scores
from harness.errors import BadInput

SAME = 1e-9


def compare(runs: Runs, *, by: str | None = None, most_tasks: int | None = None) -> list[Table]:
    """A table of every pair of entries, one more for each tag, and the tasks on which each pair differs."""
    overall, *parts = groups(runs.ranked(), by)
    scores = Scores(overall.runs)
    if len(scores.entries) < 2:
        advice = (
            "Comparing takes two entries with scores: add another sweep, or keep one apart with --baseline."
        )
        raise BadInput(" ".join([advice, *caveats.left_out(runs)]))
    summary = pair_table(scores)
    summary.notes.extend([*runs.notes, *caveats.task_sets(scores), *caveats.of_runs(runs)])
    differing = [
        row for pair in ranked_pairs(scores, shared_only=True) for row in _differing(scores, pair, most_tasks)
    ]
    hidden = sum(row["a_ahead"] + row["b_ahead"] for row in summary.rows) - len(differing)
    columns = [
        text_column("A", "a"),
        text_column("B", "b"),
        Column("Task", lambda row: f"{row['suite']}/{row['task']}", is_text=True),
        *(side_column(side.upper(), side) for side in "ab"),
        number_column("A-B", "difference", signed_points),
    ]
    tasks = Table("tasks", "Tasks on which they differ", columns, differing, cut_note(differing, hidden))
    return [summary, *(_pairs_of(group) for group in parts if by), tasks]


def cut_note(rows: Sequence[Row], hidden: int) -> list[str]:
    if not rows:
        return ["None."]
    return [f"{counted(hidden, 'smaller difference')} not shown: --all-tasks lists all."] if hidden else []


def _pairs_of(group: Group) -> Table:
    table = pair_table(Scores(group.runs))
    rows = [group.fields | row for row in table.rows]
    return replace(table, kind=f"{group.kind}_pairs", title=group.title, rows=rows, notes=[])


def pair_table(scores: Scores) -> Table:
    pairs = ranked_pairs(scores, shared_only=True)
    tests = (findings(scores, pairs, test) for test in (on_similar_tasks, on_this_suite))
    rows = [_pair_row(scores, *one) for one in zip(pairs, *tests, strict=True)]
    columns = [
        text_column("A", "a"),
        text_column("B", "b"),
        Column("A-B", marked_difference, field="difference"),
        Column("W-L", lambda row: f"{row['a_ahead']}-{row['b_ahead']}", field="a_ahead"),
        number_column("Tasks", "tasks"),
        *_finding_columns("On this suite", "suite_"),
        *_finding_columns("On tasks like these", ""),
    ]
    tested = sum(row["tasks"] > 0 for row in rows)
    notes = [
        "A-B is in points of score, over the tasks that both have. W-L counts the tasks that each wins.",
        "On this suite: would A still lead if these same tasks were run again and again? "
        "On tasks like these: would it lead on new tasks of the same kind?",
        f"p is corrected for {counted(tested, 'comparison')}. "
        f"Above {ALPHA} is a tie, which means too little evidence and not that the two are equal.",
    ]
    if not all(row["complete"] for row in rows):
        notes.append(
            "* Some runs were not graded. A-B rests on the rest, while the intervals and p allow for any "
            "score that those runs might have had."
        )
    if any(
        row["suite_verdict"].endswith("better") and row["suite_ci_low"] < 0 < row["suite_ci_high"]
        for row in rows
    ):
        notes.append(
            "An interval also allows for failures not yet seen, so it can include 0 for a steady lead."
        )
    if too_few_runs(scores, pairs):
        notes.append(caveats.TOO_FEW_RUNS)
    if tested and len(scores.tasks) < (needed := ceil(log2(2 * tested / ALPHA))):
        notes.append(f"On tasks like these, so few tasks leave every pair tied: it takes at least {needed}.")
    return Table("pairs", "Paired comparisons", columns, rows, notes)


def _pair_row(scores: Scores, pair: Pair, on_similar: Finding, on_suite: Finding) -> Row:
    a, b, shared = pair.first, pair.second, pair.tasks
    observed = scores.observed[a] - scores.observed[b]
    observed = observed[~np.isnan(observed)]
    graded, planned = (int(grid[[a, b]][:, shared].sum()) for grid in (scores.graded, scores.planned))
    verdicts = {a: "A better", b: "B better", None: "tied" if shared.any() else "untested"}
    similar = suite = np.nan, np.nan
    if shared.any():
        least, most = scores.worst[a] - scores.best[b], scores.best[a] - scores.worst[b]
        low, high = difference_interval(least[shared], most[shared])
        similar, suite = (float(low), float(high)), lead_on_this_suite(scores, pair)

    def answer(finding: Finding, interval: tuple[float, float], prefix: str = "") -> Row:
        names = ("verdict", "ci_low", "ci_high", "p_value", "p_adjusted")
        values = (verdicts[finding.better], *interval, finding.p_value, finding.p_adjusted)
        return {prefix + name: plain(value) for name, value in zip(names, values, strict=True)}

    return {
        "a": scores.entries[a].label,
        "b": scores.entries[b].label,
        "difference": float(observed.mean()) if len(observed) else None,
        **answer(on_similar, similar),
        **answer(on_suite, suite, "suite_"),
        "tasks": int(shared.sum()),
        "a_ahead": int(np.sum(observed > SAME)),
        "b_ahead": int(np.sum(observed < -SAME)),
        "complete": graded == planned,
        "graded": graded,
        "planned": planned,
        "a_id": scores.entries[a].id,
        "b_id": scores.entries[b].id,
    }


def _differing(scores: Scores, pair: Pair, most: int | None) -> list[Row]:
    names = {"a": scores.entries[pair.first].label, "b": scores.entries[pair.second].label}
    return [names | row for row in differing_tasks(scores, {"a": pair.first, "b": pair.second}, most)]


def differing_tasks(scores: Scores, sides: dict[str, int], most: int | None = None) -> list[Row]:
    """The largest first. `difference` is the first side's score less the second's."""
    differences = np.subtract(*scores.observed[list(sides.values())])
    tasks = np.flatnonzero(np.abs(differences) > SAME)
    return [
        {"suite": scores.tasks[task].suite, "task": scores.tasks[task].name}
        | {f"{side}_score": float(scores.observed[entry, task]) for side, entry in sides.items()}
        | {f"{side}_graded": int(scores.graded[entry, task]) for side, entry in sides.items()}
        | {"difference": float(differences[task])}
        for task in tasks[np.argsort(-np.abs(differences[tasks]), kind="stable")][:most]
    ]


def side_column(title: str, side: str) -> Column:
    return Column(f"{title} (runs)", lambda row: f"{percent(row[f'{side}_score'])} ({row[f'{side}_graded']})")


def marked_difference(row: Row) -> str:
    shown = "-" if row["difference"] is None else signed_points(row["difference"])
    return shown if row["complete"] else f"{shown}*"


def interval_column(prefix: str, group: str = "") -> Column:
    low, high = f"{prefix}ci_low", f"{prefix}ci_high"

    def show(row: Row) -> str:
        return "-" if row[low] is None else f"{signed_points(row[low])} to {signed_points(row[high])}"

    return Column("95% CI", show, group=group, field=low)


def _finding_columns(group: str, prefix: str) -> list[Column]:
    return [
        number_column("Verdict", f"{prefix}verdict", group=group),
        interval_column(prefix, group),
        number_column("p", f"{prefix}p_adjusted", p_value, group),
    ]
