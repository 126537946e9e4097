"""Ranks entries, overall and per suite."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from string import ascii_lowercase

import numpy as np

from harness.analysis import caveats
from harness.analysis.display.leaderboard_columns import STOPS, choose_columns
from harness.analysis.display.table import Column, Row, Table, counted, number_column, plain, text_column
from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import Runs
from harness.analysis.reading.selection import Group, groups
from harness.analysis.statistics import across_tasks, within_tasks
from harness.analysis.statistics.across_tasks import pass_all_k, pass_at_k
from harness.analysis.statistics.pairs import findings, on_this_suite, ranked_pairs, too_few_runs
from harness.analysis.statistics.scores import Scores, over_tasks, ratio
from harness.errors import BadInput

# Pairs grow with the square of the entries. Beyond this many, ties are left to `harness compare`.
MOST_PAIRS = 2000


def leaderboards(
    runs: Runs, *, by: str | None = None, k: Sequence[int] = (), columns: Sequence[str] = ()
) -> list[Table]:
    """The overall table, one per suite or tag, and the raw rewards of unscaled tasks."""
    if any(size < 1 for size in k):
        raise BadInput("k counts attempts, so it must be 1 or more.")
    parts = [(group, Scores(group.runs)) for group in groups(runs.ranked(), by)]
    return leaderboards_of(runs, parts, k=k, columns=columns) + raw_rewards(runs)


def leaderboards_of(
    runs: Runs, parts: list[tuple[Group, Scores]], *, k: Sequence[int] = (), columns: Sequence[str] = ()
) -> list[Table]:
    tables = []
    sizes = list(k)
    for group, scores in parts:
        is_overall = group.kind == "overall"
        sizes = sizes or _default_k(scores)
        with_ties = comb(len(scores.entries), 2) * (1 if is_overall else len(parts) - 1) <= MOST_PAIRS
        rows = _rows(scores, group.fields, sizes, with_ties=with_ties)
        notes = _ungraded(rows) + caveats.task_sets(scores)
        if is_overall:
            notes = [*runs.notes, *notes, *caveats.of_runs(runs)]
        if not with_ties:
            notes.append("There are too many entries to test for ties here: use `harness compare`.")
        elif is_overall and any(row["tied_with"] for row in rows):
            notes.append("Tied: the places that these runs cannot tell from this entry, on this suite.")
            if too_few_runs(scores, ranked_pairs(scores, shared_only=False)):
                notes.append(caveats.TOO_FEW_RUNS)
        has_flags = not columns and any(row["flagged"] for row in rows)
        if is_overall and has_flags:
            notes.append("Flags: the number of flagged runs, which `harness audit` lists. Scores stand.")
        also = ["k"] * bool(k) + ["flagged"] * has_flags
        shown = choose_columns(columns, sizes, [row["place"] for row in rows], also)
        size = f"{counted(len(scores.tasks), 'task')}, {counted(int(scores.planned.sum()), 'run')}"
        tables.append(Table(group.kind, f"{group.title}: {size}", shown, rows, notes))
    return tables


def _default_k(scores: Scores) -> list[int]:
    """1, and the most attempts that some entry has on every one of its tasks."""
    return sorted({1, max((int(planned.min()) for planned in scores.planned), default=1)})


def _rows(scores: Scores, names: Row, k: Sequence[int], *, with_ties: bool) -> list[Row]:
    ranks = (1 + np.searchsorted(np.sort(-scores.score), -scores.score)).tolist()
    places = _places(ranks, scores.order)
    ties: list[list[int]] = [[] for _ in scores.entries]
    pairs = ranked_pairs(scores, shared_only=False) if with_ties else []
    for pair, finding in zip(pairs, findings(scores, pairs, on_this_suite), strict=True):
        if finding.better is None:
            ties[pair.first].append(pair.second)
            ties[pair.second].append(pair.first)
    figures = _results(scores, k) | _spending(scores)
    return [
        {
            **names,
            "rank": ranks[entry],
            "entry": scores.entries[entry].label,
            **{name: plain(values[entry]) for name, values in figures.items()},
            "tied_with": sorted({ranks[other] for other in ties[entry]}) if with_ties else None,
            "place": places[entry],
            "tied_places": [places[other] for other in ties[entry]] if with_ties else None,
            "entry_id": scores.entries[entry].id,
        }
        for entry in scores.order
    ]


def _places(ranks: list[int], order: list[int]) -> dict[int, str]:
    """Each entry's rank, with a letter where it is shared, so that `Tied` can name exactly one entry."""

    def letters(number: int) -> str:
        return (letters(number // 26 - 1) if number >= 26 else "") + ascii_lowercase[number % 26]

    sharing = Counter(ranks)
    return {
        entry: f"{ranks[entry]}{letters(row - ranks[entry]) if sharing[ranks[entry]] > 1 else ''}"
        for row, entry in enumerate(order, 1)
    }


def _results(scores: Scores, k: Sequence[int]) -> dict[str, Array]:
    runs = scores.runs
    low, high = across_tasks.interval(scores.worst, scores.best)
    on_suite = np.reshape([within_tasks.interval(*cases) for cases in scores.attempts], (-1, 2))
    graded, planned = scores.graded.sum(axis=1).astype(int), scores.planned.sum(axis=1).astype(int)
    figures = {
        "score": scores.score,
        "score_best": over_tasks(scores.best).round(12),
        "score_graded": scores.mean(runs["score"]).round(12),
        "ci_low": low,
        "ci_high": high,
        "suite_ci_low": on_suite[:, 0],
        "suite_ci_high": on_suite[:, 1],
        "complete": graded == planned,
        "graded": graded,
        "planned": planned,
        "tasks": scores.present.sum(axis=1),
        "flagged": scores.total(~runs.has("flags", "")).sum(axis=1).astype(int),
        "pass_rate": scores.worst_mean(runs["passed"]),
        "first_round_score": scores.worst_mean(runs["first_round_score"]),
    }
    passes = scores.total(runs["passed"])
    for size in k:
        figures[f"pass@{size}"] = over_tasks(pass_at_k(scores.planned, passes, size))
        figures[f"pass^{size}"] = over_tasks(pass_all_k(scores.planned, passes, size))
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


def raw_rewards(runs: Runs) -> list[Table]:
    """Rewards on a scale of their own mean something only within their task."""
    runs = runs.where((runs["helped"] != 1) & ~runs["outdated"] & runs.on_unscaled_task())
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
