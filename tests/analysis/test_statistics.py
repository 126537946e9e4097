from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from score_populations import POPULATIONS, sample_task_means
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from harness.analysis.statistics.across_tasks import (
    difference_interval,
    holm,
    interval,
    pass_all_k,
    pass_at_k,
    sign_flip_p,
)

quick = settings(derandomize=True, deadline=None, max_examples=50, database=None)


@pytest.mark.parametrize("tasks", [1, 2, 7, 89, 2000])
def test_on_passes_and_failures_the_interval_is_clopper_pearson(tasks):
    for passes in {0, 1, tasks // 2, tasks - 1, tasks}:
        scores = (np.arange(tasks) < passes).astype(float)
        expected = proportion_confint(passes, tasks, method="beta")
        assert interval(scores, scores) == pytest.approx(expected, abs=1e-9)


def test_on_partial_scores_the_interval_is_close_to_the_dirichlet_quantile_that_it_stands_for():
    random = np.random.default_rng(0)
    scores = random.beta(2, 1, 12)
    weights = random.dirichlet(np.ones(13), 100_000)
    expected = np.quantile(weights @ [*scores, 0], 0.025), np.quantile(weights @ [*scores, 1], 0.975)
    assert interval(scores, scores) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("population", POPULATIONS)
def test_intervals_cover_the_truth_on_small_suites(population):
    random = np.random.default_rng(1)
    truth = POPULATIONS[population].mean
    for tasks in (2, 7, 20, 89):
        for attempts in (1, 3, 10):
            means = sample_task_means(random, population, 1500, tasks, attempts)
            low, high = interval(means, means)
            assert np.mean((low <= truth) & (truth <= high)) >= 0.94, (tasks, attempts)
            assert np.all(high - low > 0.01)


@pytest.mark.parametrize("tasks", [7, 89])
def test_paired_intervals_cover_the_true_difference(tasks):
    random = np.random.default_rng(2)
    for first, second in combinations(POPULATIONS, 2):
        a, b = (sample_task_means(random, name, 500, tasks, 3) for name in (first, second))
        truth = POPULATIONS[first].mean - POPULATIONS[second].mean
        low, high = difference_interval(a - b, a - b)
        assert np.mean((low <= truth) & (truth <= high)) >= 0.93


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=60))
def test_an_interval_holds_its_mean_and_is_never_a_point(scores):
    scores = np.array(scores)
    low, high = interval(scores, scores)
    assert 0 <= low <= scores.mean() + 1e-12 and scores.mean() - 1e-12 <= high <= 1
    assert high - low > 0.01


def test_pass_at_k_examples():
    assert np.isnan(pass_at_k(np.array(2), np.array(0), 5))
    assert np.isnan(pass_all_k(np.array(2), np.array(2), 5))
    assert [pass_at_k(np.array(4), np.array(1), k) for k in (1, 2, 4)] == pytest.approx([0.25, 0.5, 1])


@quick
@given(st.integers(1, 5000), st.data())
def test_pass_at_k_is_hypergeometric(attempts, data):
    passes, k = data.draw(st.integers(0, attempts)), data.draw(st.integers(1, attempts))
    drawn = stats.hypergeom(attempts, passes, k)
    assert pass_at_k(np.array(attempts), np.array(passes), k) == pytest.approx(1 - drawn.pmf(0), abs=1e-8)
    assert pass_all_k(np.array(attempts), np.array(passes), k) == pytest.approx(drawn.pmf(k), abs=1e-8)


def scipy_p(differences, resamples=np.inf):
    test = stats.permutation_test(
        (differences,), np.sum, permutation_type="samples", n_resamples=resamples, random_state=0
    )
    return test.pvalue


@quick
@given(st.lists(st.integers(-64, 64), min_size=2, max_size=9))
def test_the_permutation_test_agrees_with_scipy(numerators):
    differences = np.array(numerators) / 64
    assert sign_flip_p(differences) == pytest.approx(scipy_p(differences))


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (17, 7), (18, 7), (20, 20), (40, 0), (530, 470)])
def test_on_passes_and_failures_it_is_the_exact_sign_test(wins, losses):
    differences = np.array([1.0] * wins + [-1.0] * losses + [0.0] * 5)
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert sign_flip_p(differences) == pytest.approx(expected, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("kind", ["thirds", "continuous", "one outlier"])
def test_on_many_tasks_it_agrees_with_sampled_permutations(kind):
    random = np.random.default_rng(3)
    differences = {
        "thirds": random.integers(-2, 4, 40) / 3,
        "continuous": random.normal(0.05, 0.3, 40),
        "one outlier": np.array([1, *random.normal(0.01, 0.04, 39)]),
    }[kind]
    assert sign_flip_p(differences) == pytest.approx(scipy_p(differences, 20_000), rel=0.1, abs=0.005)


def test_equal_entries_are_rarely_told_apart():
    random = np.random.default_rng(4)
    p_values = np.array([sign_flip_p(random.random(40) - random.random(40)) for _ in range(600)])
    assert 0.025 < np.mean(p_values <= 0.05) < 0.075


@pytest.mark.parametrize("seed", range(3))
def test_holm_agrees_with_statsmodels(seed):
    p_values = np.random.default_rng(seed).choice([0.001, 0.01, 0.02, 0.04, 0.3, 1], 8)
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
