"""The test and the intervals for "on tasks like these". Every input holds one value per task."""

from functools import cache

import numpy as np
from scipy.special import betaincinv

from harness.analysis.reading.parquet import Array

ALPHA = 0.05
FINE_GRID = 720_720  # a multiple of every number of attempts up to 16
_ENUMERATED = 24  # up to this many differences, every pattern of signs is counted


def lower_bound(scores: Array) -> Array:
    """The lower end of a 95% interval for the mean of scores in 0..1, along the last axis. NaN is no task.

    A few tasks can all miss the kind on which an entry fails, and then their spread says nothing of it.
    So one more task, scoring 0, joins them, and the bound is a quantile of their mean under uniformly
    random weights (Gaffke's bound), taken from the beta distribution of the same mean and variance.
    For scores of 0 and 1 this is exactly the Clopper-Pearson bound.
    """
    count = np.sum(~np.isnan(scores), axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(scores, axis=-1) / count
        variance = (np.nansum(scores**2, axis=-1) / count - mean**2) / count
        return beta_bound(mean, variance, mean / (count + 1), count)


def beta_bound(mean: Array, variance: Array, loss: Array, count: Array) -> Array:
    """That quantile for a mean of `count` scores, of this `variance`, when one more would cost it `loss`."""
    mean = mean - loss
    variance = (variance * count / (count + 1) + loss**2) * count / (count + 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        size = mean * (1 - mean) / variance - 1
        return np.where((mean > 1e-12) & (size > 0), betaincinv(mean * size, (1 - mean) * size, ALPHA / 2), 0)


def interval(worst: Array, best: Array) -> tuple[Array, Array]:
    """A 95% interval for the mean score, when each task's is only known to lie from `worst` to `best`."""
    return lower_bound(worst), 1 - lower_bound(1 - best)


def difference_interval(worst: Array, best: Array) -> tuple[Array, Array]:
    """The same for paired differences, which lie in -1..1."""
    low, high = interval((worst + 1) / 2, (best + 1) / 2)
    return 2 * low - 1, 2 * high - 1


def pass_all_k(attempts: Array, passes: Array, k: int) -> Array:
    """The unbiased estimate of the chance that k attempts all pass. NaN where k > attempts."""
    chance = np.where(attempts >= k, 1.0, np.nan)
    for drawn in range(min(k, int(attempts.max(initial=0)))):  # as a product, since binomials overflow
        chance *= np.maximum(passes - drawn, 0) / np.maximum(attempts - drawn, 1)
    return chance


def pass_at_k(attempts: Array, passes: Array, k: int) -> Array:
    """The unbiased estimate of the chance that one of k attempts passes. NaN where k > attempts."""
    return 1 - pass_all_k(attempts, attempts - passes, k)


def sign_flip_p(differences: Array) -> float:
    """The two-sided p-value of the paired permutation test, computed without sampling."""
    differences = differences[np.abs(differences) > 1e-9]
    if len(differences) > _ENUMERATED:
        return _sign_flip_p_on_grid(differences)
    observed = abs(differences.sum()) - 1e-9
    if observed <= 0:
        return 1.0
    left, right = _signed_sums(differences[::2]), np.sort(_signed_sums(differences[1::2]))
    return 2 * float(np.searchsorted(right, -observed - left).mean()) / len(right)


def _signed_sums(values: Array) -> Array:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums - value, sums + value])
    return sums


def _sign_flip_p_on_grid(differences: Array) -> float:
    """The distribution of the signed sum, from its characteristic function.

    Pass rates lie on a grid already. Other scores are rounded to a fine one, alike for both signs, so the
    test keeps its level.
    """
    own_step = np.gcd.reduce(np.rint(differences * FINE_GRID).astype(np.int64)) / FINE_GRID
    step = max(own_step, min(np.linalg.norm(differences) / 256, np.abs(differences).max() / 16))
    steps = np.rint(differences / step).astype(np.int64)
    reach = 2 ** int(8 * np.linalg.norm(steps)).bit_length()  # under 1e-13 of the distribution lies beyond
    # The function is a product of one cosine per task. Its logarithm is a sum of rows of one small table.
    counts = np.bincount(np.abs(steps))
    logs, negatives = _cosines(len(counts).bit_length(), reach)[:, : len(counts)]
    wave = np.exp(counts @ logs) * (1 - 2 * (counts @ negatives % 2))
    tail = np.fft.irfft(wave)[abs(steps.sum()) : reach].sum()
    return float(np.clip(2 * tail, 1e-12, 1))


@cache
def _cosines(bits: int, reach: int) -> Array:
    cosines = np.cos(np.outer(np.arange(2**bits), np.linspace(0, np.pi, reach + 1)))
    return np.stack([np.log(np.abs(cosines)), cosines < 0])


def holm(p_values: Array) -> Array:
    """P-values adjusted so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
