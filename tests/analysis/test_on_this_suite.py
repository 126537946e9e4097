"""The test and the intervals that allow only for run-to-run noise."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from suite_simulations import DESIGNS, KINDS, power, simulate

from harness.analysis.statistics import across_tasks
from harness.analysis.statistics.within_tasks import Attempts, interval, lead_p, least_lead

pytestmark = pytest.mark.heavy


def attempts(tasks):
    return Attempts(np.array([len(own) for own in tasks]), np.concatenate(tasks).astype(float))


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=30))
def test_at_one_attempt_it_is_the_test_and_the_intervals_over_tasks(scores):
    first, second = np.array(scores).T
    a, b = attempts(first[:, None]), attempts(second[:, None])
    p_value = min(1, 2 * lead_p(a, b), 2 * lead_p(b, a))
    assert p_value == pytest.approx(across_tasks.sign_flip_p(first - second))
    assert interval(a, a) == pytest.approx(np.array(across_tasks.interval(first, first)), abs=1e-6)
    assert least_lead(a, b) == pytest.approx(
        across_tasks.difference_interval(*[first - second] * 2)[0], abs=1e-6
    )


def tasks_of(count):
    scores = st.lists(st.sampled_from([0, 0.25, 0.5, 1]), min_size=count, max_size=count)
    return st.tuples(scores, scores)


@given(st.lists(st.integers(1, 3).flatmap(tasks_of), min_size=1, max_size=3))
def test_it_agrees_with_trying_every_permutation(tasks):
    observed = sum(np.mean(a) - np.mean(b) for a, b in tasks)
    leads = [[(2 * sum(own) - sum(a + b)) / len(a) for own in combinations(a + b, len(a))] for a, b in tasks]
    expected = np.mean([sum(one) >= observed - 1e-9 for one in product(*leads)]) if observed > 1e-9 else 1
    assert lead_p(*map(attempts, zip(*tasks, strict=True))) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("count", "a", "b"), [(5, 5, 1), (40, 30, 18), (1000, 998, 988), (3000, 1560, 1440)])
def test_on_one_task_of_passes_and_failures_it_is_fishers_exact_test(count, a, b):
    expected = stats.fisher_exact([[a, count - a], [b, count - b]], "greater").pvalue
    assert lead_p(*(attempts([np.arange(count) < n]) for n in (a, b))) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("tasks", [7, 60, 400])
def test_on_partial_scores_it_agrees_with_sampled_permutations(tasks):
    random = np.random.default_rng(0)
    pooled = random.random((tasks, 8))
    pooled[:, :4] += 0.35 / tasks**0.5 - (pooled[:, :4].mean() - pooled[:, 4:].mean())
    sampled = random.permuted(np.broadcast_to(pooled, (4000, tasks, 8)), axis=2)[:, :, :4].sum(axis=(1, 2))
    expected = np.mean(sampled >= pooled[:, :4].sum())
    assert lead_p(attempts(pooled[:, :4]), attempts(pooled[:, 4:])) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("kind", KINDS)
def test_false_alarms_are_rare_and_the_intervals_cover(kind):
    found = np.array([simulate(kind, design, tasks=7, repeats=200) for design in DESIGNS])
    # One cell's 200 draws are noisy, and the mean of all is not.
    assert found[:, 0].mean() <= 0.055 and found[:, 0].max() <= 0.09
    assert found[:, 1:].min() >= 0.92


@pytest.mark.parametrize("design", ["1 against 10", "2 against 8"])
def test_a_noisy_entry_with_few_attempts_is_not_told_from_a_steady_equal(design):
    assert simulate("noise 0.15", design, tasks=7, repeats=300, steady_rival=True)[0] <= 0.05


def test_attempts_find_a_gap_that_seven_tasks_alone_cannot():
    assert power(gap=0.2, tasks=7, count=5, repeats=100) >= 0.99


def test_attempts_narrow_the_interval_but_never_to_a_point():
    widths = [np.ptp(interval(*[attempts([[1] * count, [0] * count] * 3)] * 2)) for count in (1, 3, 30)]
    assert widths[0] > widths[1] > 4 * widths[2] > 0.05
