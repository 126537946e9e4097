"""Tests between two entries. A lead counts only as far as no ungraded run could undo it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import gammaln

from harness.analysis.reading.parquet import Array
from harness.analysis.statistics.across_tasks import ALPHA, holm, sign_flip_p
from harness.analysis.statistics.scores import Scores
from harness.analysis.statistics.within_tasks import lead_p, least_lead


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    tasks: Array  # a flag for each task: those that the two are compared on


@dataclass(frozen=True)
class Finding:
    p_value: float  # NaN without a task
    p_adjusted: float
    better: int | None  # None where the two cannot be told apart


Test = Callable[[Scores, int, int, Array], float]  # the one-sided p-value of one entry's lead over another


def on_this_suite(scores: Scores, ahead: int, behind: int, tasks: Array) -> float:
    if (key := (ahead, behind, np.packbits(tasks).tobytes())) not in scores.leads_tested:
        first, second = scores.attempts[ahead][0].on(tasks), scores.attempts[behind][1].on(tasks)
        scores.leads_tested[key] = lead_p(first, second)
    return scores.leads_tested[key]


def on_similar_tasks(scores: Scores, ahead: int, behind: int, tasks: Array) -> float:
    return sign_flip_p((scores.worst[ahead] - scores.best[behind])[tasks]) / 2


def on_shared_tasks(scores: Scores, first: int, second: int) -> Pair:
    return Pair(first, second, scores.present[first] & scores.present[second])


def ranked_pairs(scores: Scores, *, shared_only: bool) -> list[Pair]:
    """Every pair of entries, the higher ranked first."""
    every = np.ones(len(scores.tasks), bool)
    return [
        on_shared_tasks(scores, *two) if shared_only else Pair(*two, every)
        for two in combinations(scores.order, 2)
    ]


def findings(scores: Scores, pairs: Sequence[Pair], test: Test, *, sides: int = 2) -> list[Finding]:
    """Corrected for the number of pairs. With one side, only a lead of the first entry is looked for."""

    def tested(pair: Pair) -> tuple[float, int | None]:
        for ahead, behind in ((pair.first, pair.second), (pair.second, pair.first))[:sides]:
            if (scores.worst[ahead] - scores.best[behind])[pair.tasks].sum() > 0:
                return min(1.0, sides * test(scores, ahead, behind, pair.tasks)), ahead
        return 1.0 if pair.tasks.any() else np.nan, None

    results = [tested(pair) for pair in pairs]
    adjusted = np.array([p_value for p_value, _ in results])
    adjusted[~np.isnan(adjusted)] = holm(adjusted[~np.isnan(adjusted)])
    return [
        Finding(p_value, p_adjusted, leader if p_adjusted <= ALPHA + 1e-12 else None)
        for (p_value, leader), p_adjusted in zip(results, adjusted.tolist(), strict=True)
    ]


def lead_on_this_suite(scores: Scores, pair: Pair) -> tuple[float, float]:
    """A 95% interval for the first entry's score less the second's."""
    (a_worst, a_best), (b_worst, b_best) = (
        [case.on(pair.tasks) for case in scores.attempts[entry]] for entry in (pair.first, pair.second)
    )
    return least_lead(a_worst, b_best), -least_lead(b_worst, a_best)


def too_few_runs(scores: Scores, pairs: Sequence[Pair], *, sides: int = 2) -> bool:
    """Whether even a win in every run could tell no pair apart on this suite."""

    def log_orders(pair: Pair) -> float:
        a, b = scores.planned[pair.first, pair.tasks], scores.planned[pair.second, pair.tasks]
        return float(np.sum(gammaln(a + b + 1) - gammaln(a + 1) - gammaln(b + 1)))

    pairs = [pair for pair in pairs if pair.tasks.any()]
    return bool(pairs) and all(log_orders(pair) < np.log(sides * len(pairs) / ALPHA) - 1e-9 for pair in pairs)
