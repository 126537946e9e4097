"""The checks for CI: did an entry get worse than its baseline, and is any below a floor?"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis import caveats
from harness.analysis.compare import (
    cut_note,
    differing_tasks,
    interval_column,
    marked_difference,
    side_column,
)
from harness.analysis.display.table import (
    Column,
    Row,
    Table,
    counted,
    listed,
    number_column,
    p_value,
    percent,
    plain,
    signed_points,
    text_column,
)
from harness.analysis.reading.runs import RankedEntry, Runs
from harness.analysis.reading.selection import groups
from harness.analysis.statistics.across_tasks import ALPHA
from harness.analysis.statistics.pairs import (
    Finding,
    Pair,
    findings,
    lead_on_this_suite,
    on_shared_tasks,
    on_this_suite,
    too_few_runs,
)
from harness.analysis.statistics.scores import Scores, over_tasks
from harness.analysis.statistics.within_tasks import lead_p
from harness.errors import BadInput


@dataclass(frozen=True)
class Check:
    tables: list[Table]
    failed: bool
    undecided: bool  # because of runs that are not graded


def against_baseline(runs: Runs, *, by: str | None = None, most_tasks: int | None = None) -> Check:
    """The tables for tags only inform: each would be one more chance of a false alarm."""
    overall, *parts = groups(runs.ranked(), by)
    scores = Scores(overall.runs)
    matches = _matched(scores.entries)
    pairs = _pairs(scores, matches)
    if not any(pair.tasks.any() for pair in pairs):
        raise BadInput(
            "Nothing can be compared with the baseline: that takes a matching entry, on the same version of "
            "a task in a suite of the same name. Choose entries with --only, or run the baseline again."
        )
    rows = _rows(scores, pairs)
    worse = [row["entry"] for row in rows if row["verdict"] == "worse"]
    undecided = any(row["verdict"] == "undecided" for row in rows)
    if worse:
        title = f"Worse than the baseline: {listed(worse)}"
    elif undecided:
        title = "Undecided: some runs were not graded"
    else:
        too_few = too_few_runs(scores, pairs, sides=1)
        title = "No drop from the baseline was found" + ", but there are too few runs to find one" * too_few
    notes = [*_notes(scores, pairs, rows), *runs.notes, *caveats.of_runs(runs)]
    tables = [Table("baseline", title, _columns(rows), rows, notes)]
    for group in parts if by else ():
        own = Scores(group.runs)
        own_rows = [group.fields | row for row in _rows(own, _pairs(own, matches))]
        tables.append(Table(f"{group.kind}_baseline", group.title, _columns(rows), own_rows))
    return Check([*tables, _worse_tasks(scores, pairs, most_tasks)], bool(worse), undecided)


def _matched(entries: list[RankedEntry]) -> dict[RankedEntry, RankedEntry]:
    """Each new entry's baseline: itself, its namesake, or the same agent and model. Lone ones match."""

    def agent_and_model(entry: RankedEntry) -> object:
        return [json.loads(entry.settings).get(key) for key in ("agent", "model")]

    matches: dict[RankedEntry, RankedEntry] = {}
    keys: list[Callable[[RankedEntry], object]] = [lambda e: e.id, lambda e: e.label, agent_and_model]
    if len(entries) == 2:
        keys.append(type)
    for key in keys:
        free = [old for old in entries if old.in_baseline and old not in matches.values()]
        for new in [new for new in entries if not new.in_baseline and new not in matches]:
            if len(alike := [old for old in free if key(old) == key(new)]) == 1:
                matches[new] = alike[0]
    return matches


def _pairs(scores: Scores, matches: dict[RankedEntry, RankedEntry]) -> list[Pair]:
    """The baseline comes first."""
    place = {entry: number for number, entry in enumerate(scores.entries)}
    return [
        on_shared_tasks(scores, place[old], place[new])
        for new, old in sorted(matches.items(), key=lambda match: match[0].label)
        if old in place and new in place
    ]


def _rows(scores: Scores, pairs: list[Pair]) -> list[Row]:
    flipped = [replace(pair, first=pair.second, second=pair.first) for pair in pairs]
    drops, gains = (findings(scores, side, on_this_suite, sides=1) for side in (pairs, flipped))
    return [_row(scores, *one) for one in zip(flipped, drops, gains, strict=True)]


def _row(scores: Scores, pair: Pair, drop: Finding, gain: Finding) -> Row:
    both = [pair.first, pair.second]
    new, old = over_tasks(scores.observed[both], scores.graded[both].min(axis=0) > 0)
    graded, planned = (int(grid[both][:, pair.tasks].sum()) for grid in (scores.graded, scores.planned))
    low, high = lead_on_this_suite(scores, pair) if pair.tasks.any() else (None, None)
    verdict = "undecided" if np.isnan(new) or _may_hide_a_drop(scores, pair) else "no clear change"
    return {
        "entry": scores.entries[pair.first].label,
        "baseline": scores.entries[pair.second].label,
        "verdict": "worse" if drop.better is not None else "better" if gain.better is not None else verdict,
        "score": plain(new),
        "baseline_score": plain(old),
        "difference": plain(new - old),
        "suite_ci_low": low,
        "suite_ci_high": high,
        "suite_p_value": plain(drop.p_value),
        "suite_p_adjusted": plain(drop.p_adjusted),
        "tasks": int(pair.tasks.sum()),
        "complete": graded == planned,
        "graded": graded,
        "planned": planned,
        "entry_id": scores.entries[pair.first].id,
        "baseline_id": scores.entries[pair.second].id,
    }


def _may_hide_a_drop(scores: Scores, pair: Pair) -> bool:
    """An outage never passes for health. But a stored baseline's one lost run need not fail every check."""
    new, old = pair.first, pair.second
    if (scores.graded[new] < scores.planned[new])[pair.tasks].any():
        return True
    (worst, best), actual = scores.attempts[old], scores.attempts[new][0]
    return worst is not best and lead_p(best.on(pair.tasks), actual.on(pair.tasks)) <= ALPHA


def _columns(rows: list[Row]) -> list[Column]:
    renamed = any(row["entry"] != row["baseline"] for row in rows)
    return [
        text_column("Entry", "entry"),
        *([text_column("Baseline", "baseline")] if renamed else []),
        number_column("Verdict", "verdict"),
        number_column("Before", "baseline_score", percent),
        number_column("After", "score", percent),
        Column("Change", marked_difference),
        interval_column("suite_"),
        number_column("p", "suite_p_adjusted", p_value),
        Column("Graded", lambda row: f"{row['graded']}/{row['planned']}"),
    ]


def _notes(scores: Scores, pairs: list[Pair], rows: list[Row]) -> list[str]:
    notes = [
        "p is the chance of such a drop on this suite from run-to-run noise alone. "
        f"At {ALPHA} or less, the entry is worse."
    ]
    if not all(row["complete"] for row in rows):
        notes.append("* Some runs were not graded. To finish them, use harness resume.")
    if too_few_runs(scores, pairs, sides=1):
        notes.append("So few runs could not show any drop. Run more attempts, with attempts=3 or more.")
    unshared = np.any([scores.present[pair.first] != scores.present[pair.second] for pair in pairs], axis=0)
    if tasks := [scores.tasks[task] for task in np.flatnonzero(unshared)]:
        notes.append(
            f"Not compared: {counted(len(tasks), 'task')} that one side lacks or ran in another version "
            f"({listed(tasks)})."
        )
    paired = {entry for pair in pairs for entry in (pair.first, pair.second)}
    if alone := [entry.label for number, entry in enumerate(scores.entries) if number not in paired]:
        notes.append(f"Not compared, for want of a match on the other side: {listed(alone)}.")
    return notes


def _worse_tasks(scores: Scores, pairs: list[Pair], most: int | None) -> Table:
    rows, hidden = [], 0
    for pair in pairs:
        changed = differing_tasks(scores, {"new": pair.second, "baseline": pair.first})
        worse = [
            {"entry": scores.entries[pair.second].label} | row for row in changed if row["difference"] < 0
        ]
        rows += worse[:most]
        hidden += len(worse) - len(worse[:most])
    columns = [
        text_column("Entry", "entry"),
        Column("Task", lambda row: f"{row['suite']}/{row['task']}", is_text=True),
        side_column("Before", "baseline"),
        side_column("After", "new"),
        number_column("Change", "difference", signed_points),
    ]
    return Table("tasks", "Tasks that got worse", columns, rows, cut_note(rows, hidden))


def against_floor(runs: Runs, floor: float) -> Check:
    """An entry is below the floor only if it would be so even had its ungraded runs scored 1."""
    scores = Scores(runs.ranked())
    best = over_tasks(scores.best).round(12)
    rows: list[Row] = [
        {
            "entry": scores.entries[entry].label,
            "verdict": "below" if best[entry] < floor else "undecided",
            "score": plain(scores.score[entry]),
            "score_best": plain(best[entry]),
            "entry_id": scores.entries[entry].id,
        }
        for entry in scores.order
        if scores.score[entry] < floor
    ]
    columns = [
        text_column("Entry", "entry"),
        number_column("Verdict", "verdict"),
        number_column("Score", "score", percent),
        number_column("At best", "score_best", percent),
    ]
    title = f"Entries under {percent(floor)}" if rows else f"No entry is under {percent(floor)}"
    failed = any(row["verdict"] == "below" for row in rows)
    return Check([Table("floor", title, columns, rows)], failed, bool(rows) or not scores.entries)
