"""Standings, against scipy and by simulating their false alarms."""

import runpy

import numpy as np
import pytest
from experiments import ROOT
from scipy import stats

from planted.comparing.race import SeedScores, race
from planted.comparing.standings import Scores, gap_bounds, standings

called = runpy.run_path(str(ROOT / "benchmarks" / "verdicts.py"))["called"]


def hits(shares, n=200):
    return (np.arange(n)[:, None] < n * np.array(shares)).astype(float)


def standing(*conditions, seeds=5, n=200):
    return [
        gap.standing
        for gap in standings(Scores.from_texts([[[hits(shares, n)] for shares in conditions]] * seeds), 0.05)
    ]


def test_the_bounds_are_a_paired_t_interval():
    means = np.random.default_rng(0).uniform(0.5, 0.9, (6, 1, 2))
    low, high = gap_bounds(Scores(means, np.zeros((6, 1, 2, 2))), 0.025)
    assert (low[0, 1], high[0, 1]) == pytest.approx(stats.ttest_rel(*means[:, 0].T).confidence_interval())


def test_methods_stand_by_their_worst_condition():
    assert standing([1, 1, 1, 0.96], [0.99, 0.99, 0.5, 1]) == ["best", "as good", "worse", "undecided"]


def test_few_texts_or_few_seeds_decide_nothing():
    assert standing([1, 1], n=10) == ["best", "undecided"]
    for seeds in range(1, 5):
        assert standing([1, 0], seeds=seeds) == ["undecided"] * 2


@pytest.mark.parametrize("seeds", [1, 3, 5, 8, 12])
@pytest.mark.parametrize("methods", [2, 7])
def test_the_race_seldom_calls_an_equal_method_worse(methods, seeds):
    assert called([0.9] * methods, methods, seeds, 200 if seeds > 4 else 20, kinds=1) <= 0.05


@pytest.mark.parametrize("seeds", [5, 8, 16])
def test_the_race_seldom_calls_a_method_as_good_that_is_a_margin_below(seeds):
    assert called([0.93] * 6 + [0.98], 6, seeds, 200, kinds=1, standing="as good") <= 0.05


def test_the_race_finds_a_method_that_is_worse():
    assert called([0.78, 0.9, 0.6, 0.95, 0.96, 0.96, 0.98], 1, 8, 50, kinds=1) >= 0.9


@pytest.mark.parametrize("seeds", [5, 10])
def test_the_worst_of_several_conditions_raises_few_false_alarms(seeds):
    """One method is weak in one condition, and the other as weak in all, so that its worst looks lower."""
    rng, truth = np.random.default_rng(seeds), np.array([[0.7, 0.7], [1, 0.7], [1, 0.7]])
    draws = truth + rng.normal(0, 0.12, (1000, seeds, 3, 2))
    outcomes = [standings(Scores(means, np.zeros((seeds, 3, 2, 2))), 0.05) for means in draws]
    assert np.mean([any(gap.standing == "worse" for gap in gaps) for gaps in outcomes]) <= 0.05


def test_a_race_asks_only_for_the_methods_that_are_left():
    def seed_scores(texts):
        values = {"right": np.ones(texts), "wrong": np.zeros(32), "same": np.ones(texts)}
        return [SeedScores(np.arange(512) % 8, values)] * 5

    assert race(seed_scores(32), {"wrong": 1, "right": 2, "same": 3}, [32, 128, 512], 0.05).due == ["right", "same"]
    done = race(seed_scores(128), {"wrong": 1, "right": 2, "same": 3}, [32, 128, 512], 0.05)
    assert (done.due, done.texts) == ([], {"wrong": 32, "right": 128, "same": 128})
    assert [gap.standing for gap in done.gaps.values()] == ["worse", "best", "as good"]
