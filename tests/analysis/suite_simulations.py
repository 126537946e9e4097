"""Fixed suites, run again and again, to measure the test and the intervals for "on this suite"."""

import numpy as np

from harness.analysis.statistics.within_tasks import Attempts, interval, lead_p, least_lead


def _pass_or_fail(random, means):
    return (random.random(len(means)) < means).astype(float)


def _noisy(random, means):
    return means + random.normal(0, 0.15, len(means)).clip(-0.3, 0.3)


def _disasters(random, means):
    return np.where(random.random(len(means)) < 0.1, 0, means / 0.9)


# Each kind of score: the tasks' true means, and how a run is drawn from one.
KINDS = {
    "noise 0.15": (lambda tasks: np.linspace(0.3, 0.7, tasks), _noisy),
    "pass or fail": (lambda tasks: np.linspace(0.1, 0.9, tasks), _pass_or_fail),
    "nearly always passed": (lambda tasks: np.full(tasks, 0.95), _pass_or_fail),
    "hopeless or nearly sure": (lambda tasks: np.resize([0.93, 0], tasks), _pass_or_fail),
    "a few disasters": (lambda tasks: np.linspace(0.5, 0.9, tasks), _disasters),
}
# The attempts of two entries, task by task in turn.
DESIGNS = {
    "1 each": ([1], [1]),
    "2 each": ([2], [2]),
    "5 each": ([5], [5]),
    "1 against 10": ([1], [10]),
    "2 against 8": ([2], [8]),
    "ragged": ([1, 3, 6], [4, 2]),
}


def attempts(random, draw, means, counts):
    counts = np.resize(counts, len(means))
    return Attempts(counts, draw(random, means.repeat(counts)))


def told_apart(a, b):
    return 2 * min(lead_p(a, b), lead_p(b, a)) <= 0.05


def simulate(kind, design, tasks, repeats, *, steady_rival=False):
    """The shares of false alarms, of scores covered and of differences covered, for two equal entries.

    A steady rival has the same true means but no noise at all, which is the hardest case for permuting.
    """
    random, (means_of, draw) = np.random.default_rng(0), KINDS[kind]
    means, found = means_of(tasks), []
    for _ in range(repeats):
        a = attempts(random, draw, means, DESIGNS[design][0])
        b = attempts(random, (lambda _, own: own) if steady_rival else draw, means, DESIGNS[design][1])
        low, high = interval(a, a)
        found.append(
            (told_apart(a, b), low <= means.mean() <= high, max(least_lead(a, b), least_lead(b, a)) <= 0)
        )
    return np.mean(found, axis=0)


def power(gap, tasks, count, repeats):
    random, means = np.random.default_rng(0), np.linspace(0.3, 0.5, tasks)
    pairs = ([attempts(random, _noisy, means + lead, [count]) for lead in (gap, 0)] for _ in range(repeats))
    return np.mean([told_apart(*pair) for pair in pairs])
