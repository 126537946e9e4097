"""All that the page shows outside a run: the tables, curves and task grid of each suite or tag."""

from collections import defaultdict
from math import comb

import numpy as np

from harness.analysis.budgets import curve_points, next_among
from harness.analysis.compare import pair_table
from harness.analysis.display.leaderboard_columns import choose_columns
from harness.analysis.display.table import Row, Table, counted, percent, plain
from harness.analysis.leaderboard import MOST_PAIRS, leaderboards_of, raw_rewards
from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import Runs
from harness.analysis.reading.selection import Group, groups
from harness.analysis.report.run_pages import RunPages
from harness.analysis.statistics.scores import Scores

_AT_FIRST_SIGHT = ["tied", "pass", "first", "tokens", "cost", "time"]
# Curves are exact at these round budgets, and the pointer snaps to them.
_ROUND_AMOUNTS = np.array(
    [
        0,
        *(
            float(f"{n}e{power}")
            for power in range(-9, 12)
            for n in (*range(100, 200, 5), *range(200, 1000, 10))
        ),
    ]
)


def overview(pages: RunPages, by: str | None = None) -> Row:
    runs = pages.runs
    parts = [(group, Scores(group.runs)) for group in groups(runs.ranked(), by)]
    boards, scores = leaderboards_of(runs, parts, columns=["all"]), parts[0][1]
    rank = {scores.entries[entry]: rank for rank, entry in enumerate(scores.order)}
    entries = sorted(
        (runs.entries[entry] for entry in np.unique(runs["entry"])), key=lambda e: rank.get(e, len(rank))
    )
    has_flags = not runs.has("flags", "").all()
    brief = [column.heading for column in choose_columns(_AT_FIRST_SIGHT, [], [], ["flagged"] * has_flags)]
    tasks = _task_grid(runs, scores)
    return {
        "title": ", ".join(sweep.path.resolve().name for sweep in runs.sweeps),
        "summary": [
            f"{len(entries)} {'entry' if len(entries) == 1 else 'entries'}",
            counted(len(tasks), "task"),
            counted(len(runs), "run"),
            f"{runs['graded'].sum():,} graded",
        ],
        "private": pages.private,
        "versions": sorted(filter(None, runs.words["harness_version"])),
        "entries": [{"id": entry.id, "label": entry.label, "settings": entry.settings} for entry in entries],
        "groups": [
            _group(group, own, _shown(board, brief), 1 if group.kind == "overall" else len(parts) - 1)
            for (group, own), board in zip(parts, boards, strict=True)
        ],
        "raw_rewards": next(map(_shown, raw_rewards(runs)), None),
        "amounts": _ROUND_AMOUNTS.tolist(),
        "tasks": tasks,
        "runs": pages.listing,
    }


def _group(group: Group, scores: Scores, board: Row, siblings: int) -> Row:
    testable = 0 < comb(len(scores.entries), 2) * siblings <= MOST_PAIRS
    curves: dict[str, dict[str, list[list[float]]]] = defaultdict(dict)
    for entry, budget, points in curve_points(scores, _rounded_up):
        points[:, 2:] = points[:, 2:].round(4)
        curves[budget][entry.id] = points.tolist()
    return {
        "name": group.name,
        "title": group.title,
        "board": board,
        "pairs": _shown(pair_table(scores)) if testable else None,
        "curves": curves,
        "tasks": None if group.kind == "overall" else [str(task) for task in scores.tasks],
    }


def _rounded_up(used: Array) -> Array:
    return _ROUND_AMOUNTS.take(np.unique(next_among(_ROUND_AMOUNTS, used)))


def _shown(table: Table, brief: list[str] | None = None) -> Row:
    return {
        "title": table.title,
        "columns": [
            {name: getattr(column, name) for name in ("title", "group", "is_text", "field")}
            | {"brief": brief is None or column.heading in brief}
            for column in table.columns
        ],
        "rows": [{"cells": cells} | row for cells, row in zip(table.cells(), table.rows, strict=True)],
        "notes": table.notes,
    }


def _task_grid(runs: Runs, scores: Scores) -> list[Row]:
    """A row per task, easiest first within its suite, with a cell for each entry that is ranked on it."""
    cells: dict[object, dict[str, Row]] = defaultdict(dict)
    for entry, task in np.ndindex(scores.planned.shape):
        score = plain(scores.observed[entry, task])
        graded, planned = int(scores.graded[entry, task]), int(scores.planned[entry, task])
        absent = "ungraded" if scores.present[entry, task] else "missing"
        shown = absent if score is None else percent(score).replace(".0%", "%") + "*" * (graded < planned)
        cell = {"score": score, "text": shown, "graded": graded, "planned": planned}
        cells[scores.tasks[task]][scores.entries[entry].id] = cell
    tasks = [runs.tasks[task] for task in np.unique(runs["task"])]
    ease = {task: round(sum(cell["score"] or 0 for cell in cells[task].values()), 9) for task in tasks}
    return [
        {"id": str(task), "suite": task.suite, "name": task.name, "cells": cells[task]}
        for task in sorted(tasks, key=lambda task: (task.suite, -ease[task], task.name))
    ]
