"""The test and the intervals for "on this suite": the tasks are fixed, and only run-to-run noise matters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtr

from harness.analysis.reading.parquet import Array
from harness.analysis.statistics.across_tasks import FINE_GRID, beta_bound, sign_flip_p

_NORMAL_FROM = 6  # standard deviations of the sum, in units of the most that one swap of runs can move it
_BEYOND_DOUBT = 1e-6
_GRID_STEPS = 512
_TASKS_AT_ONCE = 10


@dataclass(frozen=True)
class Attempts:
    """One entry's scores: `counts[0]` of them on the first task, then those on the second, and so on."""

    counts: Array
    scores: Array

    def on(self, tasks: Array) -> "Attempts":
        return self if tasks.all() else Attempts(self.counts[tasks], self.scores[tasks.repeat(self.counts)])

    def matrix(self, tasks: Array) -> Array:
        """A row for each of these tasks, which must have equally many attempts."""
        return np.asarray(self.scores[self._starts[tasks, None] + np.arange(self.counts[tasks[0]])])

    @cached_property
    def _starts(self) -> Array:
        return np.asarray(self.counts.cumsum() - self.counts)

    @cached_property
    def means(self) -> Array:
        return np.asarray(np.add.reduceat(self.scores, self._starts) / self.counts)

    @cached_property
    def squares(self) -> Array:
        """Each task's sum of squared distances from its mean."""
        return np.add.reduceat((self.scores - self.means.repeat(self.counts)) ** 2, self._starts)

    @cached_property
    def noise(self) -> Array:
        """The variance of each task's mean. A single attempt shows none."""
        return np.asarray(self.squares / np.maximum(self.counts - 1, 1) / self.counts)

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        return np.minimum.reduceat(self.scores, self._starts), np.maximum.reduceat(self.scores, self._starts)


def interval(worst: Attempts, best: Attempts) -> tuple[float, float]:
    """A 95% interval for the score that endless attempts at these same tasks would give."""
    return (
        _lower_bound(worst.means, worst.noise, worst.counts, worst.means),
        1 - _lower_bound(1 - best.means, best.noise, best.counts, 1 - best.means),
    )


def least_lead(a: Attempts, b: Attempts) -> float:
    """The lower end of the same interval for a's score less b's."""
    counts, fall = np.minimum(a.counts, b.counts), np.maximum(a.means, 1 - b.means)
    return 2 * _lower_bound((a.means - b.means + 1) / 2, (a.noise + b.noise) / 4, counts, fall / 2) - 1


def _lower_bound(means: Array, noise: Array, counts: Array, fall: Array) -> float:
    """A few attempts can all miss a failure, so one more run joins them and fails where that costs most.

    `fall` is how far below its task's mean such a run lies. At one attempt per task, this is the
    bound for tasks like these.
    """
    variance = _or_spread(noise, means, counts).sum() / len(means) ** 2
    loss = np.where(counts > 1, fall, means.mean()) / (len(means) * counts + 1)
    return float(beta_bound(means.mean(), variance, loss.max(), counts.sum()))


def _or_spread(noise: Array, means: Array, counts: Array) -> Array:
    """One attempt cannot show its noise, so all of its distance from the other tasks is taken for noise."""
    return np.where(counts > 1, noise, (means - means.mean()) ** 2)


def lead_p(a: Attempts, b: Attempts) -> float:
    """The one-sided p-value of a's lead, from permuting the two entries' attempts within each task."""
    leads = a.means - b.means
    if leads.sum() < 1e-9:
        return 1.0
    if max(a.counts.max(), b.counts.max()) == 1:
        return sign_flip_p(leads) / 2
    # With unequal attempts, permuting takes the entry that ran less for as steady as the other.
    return max(_permutation_p(a, b), _welch_p(a, b) if (a.counts != b.counts).any() else 0)


def _permutation_p(a: Attempts, b: Attempts) -> float:
    """A task's lead is `weight` times the sum of a's scores, less a constant."""
    leads, weight = a.means - b.means, 1 / a.counts + 1 / b.counts
    deviation = np.sqrt(
        np.sum((weight * (a.squares + b.squares) + leads**2) / (a.counts + b.counts - 1)).item()
    )
    swaps = weight * (np.maximum(a.extremes[1], b.extremes[1]) - np.minimum(a.extremes[0], b.extremes[0]))
    if deviation >= _NORMAL_FROM * swaps.max():
        return max(float(ndtr((swaps.max() / 2 - leads.sum()) / deviation)), 1e-12)
    # Most pairs of a long leaderboard lie far apart, where Serfling's bound on the tail is enough.
    spread = np.sum(swaps**2 * (a.counts * b.counts + np.minimum(a.counts, b.counts)) / (a.counts + b.counts))
    if (bound := float(np.exp(-2 * leads.sum() ** 2 / spread))) < _BEYOND_DOUBT:
        return max(bound, 1e-12)
    shapes = np.where(swaps > 0, a.counts * (b.counts.max() + 1) + b.counts, 0)
    groups = []
    for shape in np.unique(shapes[shapes > 0]):
        tasks = np.flatnonzero(shapes == shape)
        pooled = np.hstack([a.matrix(tasks), b.matrix(tasks)])
        middle = np.sort(pooled)[:, [pooled.shape[1] // 2]]
        groups.append((weight[tasks[0]] * (pooled - middle), int(a.counts[tasks[0]])))
    return _tail_of_draws(groups, reach=8 * deviation + 4 * swaps.max())


def _tail_of_draws(groups: list[tuple[Array, int]], reach: float) -> float:
    """The chance that k values drawn from every row sum to as much as the rows' first k do.

    It comes from the sum's characteristic function. Passes and failures lie on a grid already. Other
    scores are rounded to a fine one, alike for both entries, so the test keeps its level.
    """
    values = np.concatenate([rows.ravel() for rows, _ in groups])
    step = max(np.gcd.reduce(np.rint(values * FINE_GRID).astype(np.int64)) / FINE_GRID, reach / _GRID_STEPS)
    half = int(reach / step) + 2
    roots = np.exp(-1j * np.pi * np.arange(2 * half) / half)
    wave, observed, expected = np.ones(half + 1, complex), 0, 0.0
    for rows, k in groups:
        steps = np.rint(rows / step).astype(np.int64)
        observed += steps[:, :k].sum()
        expected += k * steps.mean(axis=1).sum()
        for first in range(0, len(steps), _TASKS_AT_ONCE):
            alive = np.flatnonzero(np.abs(wave) > 1e-12)  # the product only shrinks
            wave[alive] *= _wave_of_draws(steps[first : first + _TASKS_AT_ONCE], k, roots, alive).prod(axis=0)
    last = round(expected) + half - 1
    chances = np.fft.irfft(wave).take(np.arange(observed, last + 1), mode="wrap")
    return float(np.clip(chances.sum(), 1e-12, 1))


def _wave_of_draws(steps: Array, k: int, roots: Array, frequencies: Array) -> Array:
    """For each row, the characteristic function of the sum of k values, drawn without replacement."""
    steps = np.take_along_axis(steps, np.argsort(np.abs(steps)), axis=1)
    size = steps.shape[1]
    # waves[j] is that of j draws from the values seen so far. Zeros come first, and leave it at 1.
    waves = np.ones((k + 1, len(steps), len(frequencies)), complex)
    for seen in range(size - np.count_nonzero(steps, axis=1).max() + 1, size + 1):
        low, high = max(1, k - size + seen), min(seen, k) + 1
        drawn = (np.arange(low, high) / seen)[:, None, None]  # the chance that the latest is among them
        turn = roots[steps[:, [seen - 1]] * frequencies % len(roots)]
        waves[low:high] += drawn * (turn * waves[low - 1 : high - 1] - waves[low:high])
    return np.asarray(waves[k])


def _welch_p(a: Attempts, b: Attempts) -> float:
    leads, fewer = a.means - b.means, np.minimum(a.counts, b.counts)
    parts = np.concatenate([_or_spread(a.noise, leads, fewer), np.where(fewer > 1, b.noise, 0)])
    if parts.sum() < 1e-18:
        return 0.0
    freedom = np.concatenate([np.where(fewer > 1, a.counts - 1, 1), np.maximum(b.counts - 1, 1)])
    return float(stdtr(parts.sum() ** 2 / (parts**2 / freedom).sum(), -leads.sum() / np.sqrt(parts.sum())))
