"""Ranks entries, overall and per suite."""

from collections.abc import Sequence
from math import comb

import numpy as np

from harness.analysis import caveats
from harness.analysis.display.leaderboard_columns import STOPS, choose_columns
from harness.analysis.display.table import Column, Row, Table, counted, number_column, plain, text_column
from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import Runs
from harness.analysis.statistics.across_tasks import interval, pass_all_k, pass_at_k
from harness.analysis.statistics.pairs import paired_tests, too_few_tasks
from harness.analysis.statistics.scores import Scores, over_tasks, ratio
from harness.errors import BadInput

# Pairs grow with the square of the entries. Beyond this many, ties are left to `harness compare`.
MOST_PAIRS = 2000


def leaderboards(
    runs: Runs, *, k: Sequence[int] = (), columns: Sequence[str] = (), notes: Sequence[str] = ()
) -> list[Table]:
    """The overall table, one per suite if there are several, and the raw rewards of unscaled tasks."""
    if any(size < 1 for size in k):
        raise BadInput("k counts attempts, so it must be 1 or more.")
    ranked = runs.ranked()
    suites = len(np.unique(ranked["suite"]))
    tables = []
    sizes = list(k)
    for suite, part in ranked.by_suite():
        scores = Scores(part)
        sizes = sizes or _default_k(scores)
        pairs = comb(len(scores.entries), 2) * (1 if suite is None else suites)
        rows = _rows(scores, suite, sizes, with_ties=pairs <= MOST_PAIRS)
        remarks = _ungraded(rows) + caveats.task_sets(scores)
        if suite is None:
            remarks = [*notes, *remarks, *caveats.conditions(part)]
            remarks += caveats.estimates(part) + caveats.left_out(runs)
        if pairs > MOST_PAIRS:
            remarks.append("There are too many entries to test for ties here: use `harness compare`.")
        elif suite is None and any(row["tied_with"] for row in rows):
            remarks.append("Tied: the ranks that a paired test over tasks cannot tell from this entry.")
            remarks += too_few_tasks(scores)
        name = _overall_name(part) if suite is None else f"Suite {suite}"
        title = f"{name}: {counted(len(scores.tasks), 'task')}, {counted(len(part), 'run')}"
        shown = choose_columns(columns, sizes, show_k=bool(k))
        tables.append(Table("overall" if suite is None else "suite", title, shown, rows, remarks))
    return tables + _raw_rewards(runs)


def _overall_name(runs: Runs) -> str:
    suites = np.unique(runs["suite"])
    return f"Suite {runs.words['suite'][suites[0]]}" if len(suites) == 1 else "All suites"


def _default_k(scores: Scores) -> list[int]:
    """1, and the most attempts that some entry has on every one of its tasks."""
    fewest = [int(planned[planned > 0].min()) for planned in scores.planned]
    return sorted({1, max(fewest, default=1)})


def _rows(scores: Scores, suite: str | None, k: Sequence[int], *, with_ties: bool) -> list[Row]:
    ranks = 1 + np.searchsorted(np.sort(-scores.score), -scores.score)
    ties: list[set[int]] = [set() for _ in scores.entries]
    for pair in paired_tests(scores) if with_ties else ():
        if pair.better is None:
            ties[pair.first].add(int(ranks[pair.second]))
            ties[pair.second].add(int(ranks[pair.first]))
    figures = _results(scores, k) | _spending(scores)
    return [
        {
            "suite": suite,
            "rank": int(ranks[entry]),
            "entry": scores.entries[entry].label,
            **{name: plain(values[entry]) for name, values in figures.items()},
            "tied_with": sorted(ties[entry]) if with_ties else None,
            "entry_id": scores.entries[entry].id,
        }
        for entry in scores.order
    ]


def _results(scores: Scores, k: Sequence[int]) -> dict[str, Array]:
    runs = scores.runs
    low, high = interval(scores.worst, scores.best)
    graded, planned = scores.graded.sum(axis=1).astype(int), scores.planned.sum(axis=1).astype(int)
    figures = {
        "score": scores.score,
        "score_best": over_tasks(scores.best, scores.present).round(12),
        "score_graded": scores.mean(runs["score"]).round(12),
        "ci_low": low,
        "ci_high": high,
        "complete": graded == planned,
        "graded": graded,
        "planned": planned,
        "tasks": scores.present.sum(axis=1),
        "pass_rate": scores.worst_mean(runs["passed"]),
        "first_round_score": scores.worst_mean(runs["first_round_score"]),
    }
    passes = scores.total(runs["passed"])
    for size in k:
        figures[f"pass@{size}"] = over_tasks(pass_at_k(scores.planned, passes, size), scores.present)
        figures[f"pass^{size}"] = over_tasks(pass_all_k(scores.planned, passes, size), scores.present)
    gap = runs["gate_score"] - runs["grade_score"]
    return figures | {"gate_grade_gap": scores.mean(gap, ~np.isnan(gap))}


def _spending(scores: Scores) -> dict[str, Array]:
    runs = scores.runs
    prompt = runs["input_tokens"] + runs["cache_read_tokens"] + np.nan_to_num(runs["cache_write_tokens"])
    known = ~np.isnan(prompt)
    cost = scores.mean(runs["cost_usd"])
    # Runs that never called a model have no price to be unknown.
    spent = np.where(runs["turns"] > 0, runs["cost_usd"], np.nan_to_num(runs["cost_usd"]))
    return {
        "rounds": scores.mean(runs["rounds"]),
        "turns": scores.mean(runs["turns"]),
        "tokens": scores.mean(runs["budget_tokens"]),
        "cache_hit_share": ratio(scores.mean(runs["cache_read_tokens"], known), scores.mean(prompt, known)),
        "cost_usd": cost,
        "cost_per_solved_usd": ratio(cost, scores.mean(runs["passed"])),
        "on_frontier": _on_frontier(cost, scores.score),
        "total_cost_usd": scores.total(spent + np.nan_to_num(runs["interrupted_cost_usd"])).sum(axis=1),
        "agent_s": scores.mean(runs["agent_s"]),
        **{f"stop_{reason}": scores.mean(runs.has("stop_reason", reason)) for reason in STOPS},
    }


def _on_frontier(cost: Array, score: Array) -> Array:
    """No other entry is as cheap and better, or as good and cheaper. An unknown cost is not on it."""
    cost = cost.round(12)
    no_worse = (cost <= cost[:, None]) & (score >= score[:, None])
    return np.asarray(~np.isnan(cost) & ~(no_worse & ~no_worse.T).any(axis=1))


def _ungraded(rows: list[Row]) -> list[str]:
    graded, planned = (sum(row[key] for row in rows) for key in ("graded", "planned"))
    if graded == planned:
        return []
    return [
        f"* {graded:,} of {planned:,} runs were graded. A marked score goes from the worst case "
        "(ungraded runs score 0) to the best (they score 1). "
        "Ranks and the other marked figures take the worst."
    ]


def _raw_rewards(runs: Runs) -> list[Table]:
    """Rewards on a scale of their own mean something only within their task."""
    runs = runs.where((runs["helped"] != 1) & runs.on_unscaled_task())
    if not len(runs):
        return []
    cells = runs["task"] * len(runs.entries) + runs["entry"]
    order = np.argsort(cells, kind="stable")
    rows = []
    for group in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        task, entry = runs.tasks[runs["task"][group[0]]], runs.entries[runs["entry"][group[0]]]
        graded = group[runs["graded"][group]]
        rewards = np.where(np.isnan(runs["reward"][graded]), runs["score"][graded], runs["reward"][graded])
        known = rewards if len(graded) else np.array([np.nan])
        summary = {"reward": known.mean(), "reward_min": known.min(), "reward_max": known.max()}
        rows.append(
            {"suite": task.suite, "task": task.name, "entry": entry.label}
            | {name: plain(value) for name, value in summary.items()}
            | {"graded": len(graded), "planned": len(group), "entry_id": entry.id}
        )
    columns = [
        *(text_column(key.title(), key) for key in ("suite", "task", "entry")),
        number_column("Mean reward", "reward", "{:.6g}".format),
        number_column("Lowest", "reward_min", "{:.6g}".format),
        number_column("Highest", "reward_max", "{:.6g}".format),
        Column("Graded", lambda row: f"{row['graded']}/{row['planned']}"),
    ]
    return [Table("raw_rewards", "Raw rewards of tasks that do not score from 0 to 1", columns, rows)]
