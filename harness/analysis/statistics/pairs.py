"""Paired tests between entries, over the tasks that they share."""

from dataclasses import dataclass
from itertools import combinations
from math import ceil, log2

import numpy as np

from harness.analysis.statistics.across_tasks import ALPHA, holm, sign_flip_p
from harness.analysis.statistics.scores import Scores


@dataclass(frozen=True)
class Pair:
    first: int  # the higher ranked
    second: int
    p_value: float  # NaN without a shared task
    p_adjusted: float
    better: int | None  # None where the two cannot be told apart


def paired_tests(scores: Scores) -> list[Pair]:
    pairs = list(combinations(scores.order, 2))
    tests = [_test(scores, first, second) for first, second in pairs]
    adjusted = np.array([p_value for p_value, _ in tests])
    tested = ~np.isnan(adjusted)
    adjusted[tested] = holm(adjusted[tested])
    return [
        Pair(first, second, p_value, p_adjusted, leader if p_adjusted <= ALPHA else None)
        for (first, second), (p_value, leader), p_adjusted in zip(
            pairs, tests, adjusted.tolist(), strict=True
        )
    ]


def too_few_tasks(scores: Scores) -> list[str]:
    """A note for when even a win on every task would be a tie."""
    pairs = int(np.triu(scores.present @ scores.present.T, 1).sum())
    needed = ceil(log2(2 * pairs / ALPHA)) if pairs else 0
    if len(scores.tasks) >= needed:
        return []
    return [
        f"With so few tasks every pair is tied: telling any of these entries apart takes at least {needed}."
    ]


def _test(scores: Scores, first: int, second: int) -> tuple[float, int | None]:
    """The p-value and who leads. A lead counts only as far as no ungraded run could undo it."""
    shared = scores.present[first] & scores.present[second]
    for ahead, behind in ((first, second), (second, first)):
        lead = (scores.worst[ahead] - scores.best[behind])[shared]
        if lead.sum() > 0:
            return sign_flip_p(lead), ahead
    return 1.0 if shared.any() else np.nan, None
