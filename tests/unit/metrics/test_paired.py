"""The gate's bounds, by simulating their errors."""

import numpy as np
import pytest
from scipy.stats import binomtest

from planted.metrics.paired import PairedCounts, interval, score_upper_bound, sign_test, trials_to_decide, upper_bound

LIMIT = 0.1


def share_called_clear(win_rate, loss_rate, texts, runs=2000):
    """Doubles the trials from 24 until the texts run out, as an audit does, and stops at the first bound below 10%."""
    rng = np.random.default_rng(0)
    outcomes = rng.choice([1, -1, 0], size=(runs, texts), p=[win_rate, loss_rate, 1 - win_rate - loss_rate])
    sizes = [*(size for size in (24, 64, 128, 256, 512, 1024) if size < texts), texts]
    clear = np.zeros(runs, dtype=bool)
    for size in sizes:
        wins, losses = ((outcomes[:, :size] == outcome).sum(axis=1).tolist() for outcome in (1, -1))
        bounds = [upper_bound(PairedCounts(*pair, size), size == texts) for pair in zip(wins, losses, strict=True)]
        clear |= np.array(bounds) < LIMIT
    return clear.mean()


@pytest.mark.parametrize("texts", [30, 45, 100, 230, 1000])
@pytest.mark.parametrize("loss_rate", [0, 0.03, 0.2])
def test_an_effect_at_the_limit_is_called_clear_at_most_one_time_in_twenty(loss_rate, texts):
    assert share_called_clear(LIMIT + loss_rate, loss_rate, texts) <= 0.05


def test_a_small_effect_is_mostly_clear_on_a_few_hundred_texts():
    assert share_called_clear(0.05, 0.02, 230) > 0.9


def test_without_losses_the_score_bound_is_wilsons_with_its_continuity_correction():
    expected = binomtest(7, 90, alternative="less").proportion_ci(0.96, "wilsoncc").high
    assert score_upper_bound(PairedCounts(7, 0, 90), 0.04) == pytest.approx(expected)


def test_the_sign_test_is_scipys():
    assert sign_test(PairedCounts(9, 3, 50)) == pytest.approx(binomtest(9, 12, alternative="greater").pvalue)


def test_the_trials_that_it_asks_for_decide_and_half_as_many_do_not():
    below, above = PairedCounts(1, 0, 20), PairedCounts(4, 0, 20)
    needed = trials_to_decide(below, 0.01, LIMIT)
    assert upper_bound(below.scaled_to(needed), True) < LIMIT < upper_bound(below.scaled_to(needed // 2), True)
    needed = trials_to_decide(above, 0.01, LIMIT)
    assert interval(above.scaled_to(needed), 0.01)[0] > LIMIT > interval(above.scaled_to(needed // 2), 0.01)[0]
    assert trials_to_decide(PairedCounts(2, 0, 20), 0.01, LIMIT) is None
