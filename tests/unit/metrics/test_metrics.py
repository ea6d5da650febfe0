from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from planted.metrics import intervals
from planted.metrics.intervals import estimate_columns, wilson
from planted.metrics.ranking import percentile, precision_at_k, rankable, worst_rank


def test_hand_computed_case():
    scores, truth = np.array([0.9, -2.0, 0.5, 0.7]), np.array([True, False, True, False])
    assert (precision_at_k(scores, truth), worst_rank(scores, truth), percentile(scores, truth)) == (0.5, 3, 0.75)


@pytest.mark.parametrize("seed", range(30))
def test_ties_score_the_mean_over_all_ways_to_break_them(seed):
    rng = np.random.default_rng(seed)
    scores, k = rng.integers(0, 3, 6).astype(float), seed % 3 + 1
    truth = rng.permutation(6) < k
    orders = [truth[np.lexsort((breaks, -scores))] for breaks in permutations(range(6))]
    assert precision_at_k(scores, truth) == pytest.approx(np.mean([order[:k].mean() for order in orders]))
    assert worst_rank(scores, truth) == pytest.approx(np.mean([np.flatnonzero(order)[-1] + 1 for order in orders]))


def test_constant_scores_are_at_chance_and_nan_is_never_ranked():
    truth = np.arange(10) < 2
    assert precision_at_k(np.zeros(10), truth) == pytest.approx(2 / 10)
    assert worst_rank(np.zeros(10), truth) == pytest.approx(2 * 11 / 3)
    for metric in precision_at_k, worst_rank, percentile:
        with pytest.raises(ValueError, match="not finite"):
            metric(np.where(truth, np.nan, 0), truth)


def test_special_tokens_are_not_ranked_and_words_add_up():
    row = {"method": "gxi-logit"}
    row |= {"word_ids": [None, 0, 0, 1, None], "scores": [9, 2, 2, 3, 9], "truth": [False, False, False, True, False]}
    assert precision_at_k(*rankable(row, "token")) == 1
    assert precision_at_k(*rankable(row, "word")) == 0


def test_random_is_at_chance_among_words_of_any_length():
    row = {"method": "random", "word_ids": [0, 1, 1, 1], "truth": [True, False, False, False]}
    draws = np.random.default_rng(0).random((2000, 4))
    assert np.mean([precision_at_k(*rankable(row | {"scores": scores}, "word")) for scores in draws]) == pytest.approx(
        0.5, abs=0.04
    )


@pytest.mark.parametrize("hits", [0, 7, 50])
def test_wilson_matches_scipy(hits):
    assert wilson(hits / 50, 50) == pytest.approx(tuple(stats.binomtest(hits, 50).proportion_ci(method="wilson")))


def test_difference_of_shares_matches_newcombes_worked_example():
    difference = intervals.difference_of_shares(np.arange(70) < 56, np.arange(80) < 48)
    assert difference[:3] == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def estimate(values, shares=False):
    return estimate_columns([values[:, None]], shares)[0]


def test_all_hit_and_all_miss_cells_get_wilson_intervals():
    assert estimate(np.ones(200), shares=True) == pytest.approx((1, 0.98115, 1, 200), abs=1e-5)
    assert estimate(np.zeros(200), shares=True) == pytest.approx((0, 0, 0.01885, 200), abs=1e-5)


def test_bootstrap_matches_scipy():
    values = np.random.default_rng(0).exponential(size=300)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=1).confidence_interval
    assert estimate(values)[1:3] == pytest.approx(tuple(expected), abs=0.015)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_an_interval_over_seeds_holds_their_t_interval(count):
    rng = np.random.default_rng(0)
    seeds = [mean + 0.01 * rng.normal(size=(100, 1)) for mean in (0.1, 0.9, 0.2, 0.8, 0.5)[:count]]
    expected = stats.ttest_1samp([values.mean() for values in seeds], 0).confidence_interval()
    assert estimate_columns(seeds)[0][1:] == pytest.approx((*expected, 100 * count))


def test_balanced_difference_is_paired_and_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels = (rng.random(500) < 0.1).astype(int)
    first, second = (np.where(rng.random(500) < 0.8, labels, 1 - labels) for _ in range(2))
    difference = intervals.balanced_difference(first == labels, second == labels, labels)
    assert difference.value == pytest.approx(
        balanced_accuracy_score(labels, first) - balanced_accuracy_score(labels, second)
    )
    assert difference.low < difference.value < difference.high
    assert intervals.balanced_difference(first == labels, first == labels, labels)[:3] == (0, 0, 0)
