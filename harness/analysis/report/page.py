"""Gathers the report's data and writes it into the page."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from math import comb
from pathlib import Path
from typing import Any

import numpy as np

from harness.analysis.budgets import curves
from harness.analysis.compare import pair_table
from harness.analysis.display.table import Table, counted, percent, plain
from harness.analysis.leaderboard import MOST_PAIRS, leaderboards
from harness.analysis.reading.runs import Runs, load_runs
from harness.analysis.report.run_pages import run_pages
from harness.analysis.statistics.pairs import paired_tests
from harness.analysis.statistics.scores import Scores
from harness.errors import BadInput

MOST_RUNS = 10_000


def write_report(sweeps: Sequence[Path], output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise BadInput(
            f"Cannot write {output}: give --output a name ending in .html, in a folder that exists."
        )
    runs = load_runs(sweeps)
    if len(runs) > MOST_RUNS:
        raise BadInput(
            f"A report holds up to {MOST_RUNS:,} runs, and these are {len(runs):,}. "
            "Give fewer sweeps, or use `harness leaderboard`."
        )
    own = files(__package__)
    parts = {
        "style": (own / "style.css").read_text("utf-8"),
        # Without "<", nothing in the data can end its script element.
        "data": json.dumps(_data(runs), allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        "scripts": "\n".join(
            (own / f"{name}.js").read_text("utf-8") for name in ("overview", "run", "plots")
        ),
        "plotly": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    }
    page = re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], (own / "page.html").read_text("utf-8"))
    try:
        output.write_text(page, "utf-8")
    except OSError as error:
        raise BadInput(
            f"Cannot write {output}: {error.strerror}. Choose another file with --output."
        ) from error


def _data(runs: Runs) -> dict[str, Any]:
    scores = Scores(runs.ranked())
    pairs = paired_tests(scores) if comb(len(scores.entries), 2) <= MOST_PAIRS else []
    brief = leaderboards(runs, columns=["tied", "pass", "first", "tokens", "cost", "time"])
    full = leaderboards(runs, columns=["all"])
    place = {scores.entries[entry]: place for place, entry in enumerate(scores.order)}
    entries = sorted(runs.entries, key=lambda entry: place.get(entry, len(place)))
    sizes = ((len(runs.tasks), "task"), (len(runs), "run"))
    return {
        "title": ", ".join(sweep.path.resolve().name for sweep in runs.sweeps),
        "summary": [
            f"{len(entries)} {'entry' if len(entries) == 1 else 'entries'}",
            *(counted(*size) for size in sizes),
            f"{runs['graded'].sum():,} graded",
        ],
        "versions": [version for version in runs.words["harness_version"] if version],
        "entries": [{"id": entry.id, "label": entry.label, "settings": entry.settings} for entry in entries],
        "boards": [_shown(table) | {"full": _shown(more)} for table, more in zip(brief, full, strict=True)],
        "pairs": _shown(pair_table(scores, pairs)),
        "curves": curves(runs),
        "tasks": _heat_map(runs, scores),
        "runs": list(run_pages(runs)),
    }


def _shown(table: Table) -> dict[str, Any]:
    return {
        "kind": table.kind,
        "title": table.title,
        "columns": [{"title": column.title, "is_text": column.is_text} for column in table.columns],
        "cells": table.cells(),
        "rows": table.rows,
        "notes": table.notes,
    }


def _heat_map(runs: Runs, scores: Scores) -> list[dict[str, Any]]:
    """A row per task, easiest first within its suite. A cell that is not ranked still lists its runs."""
    cells: dict[Any, dict[str, dict[str, Any]]] = {task: {} for task in runs.tasks}
    for index, (task, entry) in enumerate(zip(runs["task"], runs["entry"], strict=True)):
        cell = cells[runs.tasks[task]].setdefault(runs.entries[entry].id, {"runs": [], "text": "unranked"})
        cell["runs"].append(index)
    for entry, task in np.argwhere(scores.present):
        score = plain(scores.observed[entry, task])
        graded, planned = int(scores.graded[entry, task]), int(scores.planned[entry, task])
        cells[scores.tasks[task]][scores.entries[entry].id] |= {
            "score": score,
            "text": "ungraded"
            if score is None
            else percent(score).replace(".0%", "%") + "*" * (graded < planned),
            "graded": f"{graded} of {counted(planned, 'run')} graded",
        }
    ease = {task: sum(cell.get("score") or 0 for cell in row.values()) for task, row in cells.items()}
    return [
        {"suite": task.suite, "name": task.name, "cells": cells[task]}
        for task in sorted(cells, key=lambda task: (task.suite, -ease[task], task.name))
    ]
