"""Intervals that stay valid however often one looks, and at any number of trials."""

import math
from bisect import bisect_left

import numpy as np

from planted.metrics.intervals import Estimate

_STAKES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)
_GRID = 1000  # bounds are multiples of its inverse


def paired_difference(first: np.ndarray, second: np.ndarray, risk: float) -> Estimate:
    """The difference of two shares of the same trials. The chance that it ever misses the truth is at most `risk`."""
    return from_counts(int((first & ~second).sum()), int((second & ~first).sum()), len(first), risk)


def from_counts(wins: int, losses: int, n: int, risk: float) -> Estimate:
    return Estimate((wins - losses) / n, _lower(wins, losses, n, risk / 2), -_lower(losses, wins, n, risk / 2), n)


def _lower(wins: int, losses: int, n: int, risk: float) -> float:
    """The highest mean that betting refutes (Waudby-Smith and Ramdas 2024).

    Were the mean true, a bet on outcomes above it would be fair. By Ville's inequality, a fortune that is shared among
    fixed stakes then ever grows to 1 / risk with a chance of at most `risk`.
    """
    counts = {1: wins, 0: n - wins - losses, -1: losses}

    def stands(step: int) -> bool:
        mean = step / _GRID
        gains = [(count, (outcome - mean) / (1 + mean)) for outcome, count in counts.items()]
        logs = [sum(count * math.log1p(stake * gain) for count, gain in gains) for stake in _STAKES]
        return sum(math.exp(min(each, 600)) for each in logs) <= len(_STAKES) / risk

    # The fortune falls as the mean rises.
    return min((bisect_left(range(1 - _GRID, _GRID + 1), True, key=stands) - _GRID) / _GRID, (wins - losses) / n)


def trials_to_decide(wins: int, losses: int, n: int, risk: float, limit: float) -> int | None:
    """About how many trials would put the interval on one side of `limit`, at these rates. None: over 100,000."""

    def decides(size: int) -> bool:
        found = from_counts(round(wins * size / n), round(losses * size / n), size, risk)
        return found.low > limit or found.high < limit

    sizes = [math.ceil(n * 1.25**step) for step in range(1, math.ceil(math.log(100_000 / n, 1.25)))]
    return [*sizes, None][bisect_left(sizes, True, key=decides)]
