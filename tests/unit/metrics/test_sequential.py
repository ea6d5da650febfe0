import math

import numpy as np
import pytest

from planted.metrics.sequential import from_counts


@pytest.mark.parametrize(("win", "loss"), [(0.1, 0), (0.02, 0.02), (0.45, 0.35), (0.9, 0.01)])
def test_the_interval_seldom_misses_at_any_of_many_looks(win, loss):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(200):
        looks = rng.multinomial(20, [win, loss, 1 - win - loss], size=10).cumsum(axis=0).tolist()
        found = [from_counts(wins, losses, wins + losses + ties, 0.1) for wins, losses, ties in looks]
        misses += any(not each.low <= win - loss <= each.high for each in found)
    assert misses <= 20
    assert found[-1].high - found[-1].low < 0.5


def test_without_a_flip_the_bound_is_near_the_exact_binomial_one():
    exact = 1 - math.exp(math.log(0.025) / 300)
    assert exact < from_counts(0, 0, 300, 0.05).high < 1.7 * exact
