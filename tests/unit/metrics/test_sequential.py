import math

import numpy as np
import pytest

from planted.metrics.sequential import from_counts


@pytest.mark.parametrize(("win", "loss"), [(0.1, 0), (0.02, 0.02), (0.45, 0.35), (0.9, 0.01)])
def test_the_interval_seldom_misses_at_any_of_many_interim_analyses(win, loss):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(200):
        running_counts = rng.multinomial(20, [win, loss, 1 - win - loss], size=10).cumsum(axis=0).tolist()
        estimates = [from_counts(wins, losses, wins + losses + ties, 0.1) for wins, losses, ties in running_counts]
        misses += any(not estimate.low <= win - loss <= estimate.high for estimate in estimates)
    assert misses <= 20
    assert estimates[-1].high - estimates[-1].low < 0.5


def test_without_a_flip_the_bound_is_near_the_exact_binomial_one():
    exact = 1 - math.exp(math.log(0.025) / 300)
    assert exact < from_counts(0, 0, 300, 0.05).high < 1.7 * exact
