"""Confidence sequences: intervals that stay valid over any number of interim analyses, and at any number of trials.

Each trial compares two paired yes-or-no outcomes. It is a win if only the first is yes, a loss if only the second is,
and otherwise a tie. `risk` is alpha: the chance that the interval ever misses the truth.
"""

import math
from bisect import bisect_left

import numpy as np

from planted.metrics.intervals import Estimate

_STAKES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)  # the shares of its wealth that each bettor stakes
_GRID = 1000  # bounds are multiples of its inverse
_MAX_LOG_WEALTH = 600  # so that exp does not overflow


def paired_difference(first: np.ndarray, second: np.ndarray, risk: float) -> Estimate:
    """Returns the share of true values in `first` less that in `second`, on the same trials.

    The chance that the interval ever misses the truth, as trials are added, is at most `risk`.
    """
    wins = int((first & ~second).sum())
    losses = int((second & ~first).sum())
    return from_counts(wins, losses, len(first), risk)


def from_counts(wins: int, losses: int, n: int, risk: float) -> Estimate:
    """Returns (wins - losses) / n, with an interval that ever misses the truth with a chance of at most `risk`."""
    low = _lower_bound(wins, losses, n, risk / 2)
    high = -_lower_bound(losses, wins, n, risk / 2)
    return Estimate((wins - losses) / n, low, high, n)


def _lower_bound(wins: int, losses: int, n: int, alpha: float) -> float:
    """Returns a lower bound on the mean outcome: the highest mean that betting refutes (Waudby-Smith and Ramdas 2024).

    A win counts 1, a tie 0 and a loss -1. Were a mean true, a bet on outcomes above it would be fair. By Ville's
    inequality, wealth that is shared among fixed stakes then ever grows to 1 / alpha with a chance of at most alpha.
    """
    outcome_counts = {1: wins, 0: n - wins - losses, -1: losses}

    def is_plausible(grid_point: int) -> bool:
        return _total_wealth(outcome_counts, grid_point / _GRID) <= len(_STAKES) / alpha

    # Wealth falls as the mean rises, so the refuted means come first.
    grid_points = range(1 - _GRID, _GRID + 1)
    refuted_count = bisect_left(grid_points, True, key=is_plausible)
    highest_refuted = (refuted_count - _GRID) / _GRID
    return min(highest_refuted, (wins - losses) / n)


def _total_wealth(outcome_counts: dict[int, int], mean: float) -> float:
    """Returns the summed wealth of one bettor for each stake, who start at 1 and bet that outcomes exceed `mean`."""
    wealths = []
    for stake in _STAKES:
        log_growths = []
        for outcome, count in outcome_counts.items():
            gain = (outcome - mean) / (1 + mean)
            log_growths.append(count * math.log1p(stake * gain))
        wealths.append(math.exp(min(sum(log_growths), _MAX_LOG_WEALTH)))
    return sum(wealths)
