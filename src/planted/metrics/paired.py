"""Bounds on the difference between two rates that are measured on the same texts.

A *win* is a text on which only the first event happens, and a *loss* one on which only the second does.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from scipy.optimize import brentq
from scipy.special import bdtrc, ndtri

from planted.metrics.sequential import from_counts

_ALPHA_ANY_TIME, _ALPHA_AT_THE_END = 0.01, 0.04
_EDGE = 1e-9
_MOST_TRIALS = 100_000


class PairedCounts(NamedTuple):
    wins: int = 0
    losses: int = 0
    trials: int = 0

    @property
    def difference(self) -> float:
        return (self.wins - self.losses) / self.trials if self.trials else 0.0

    def scaled_to(self, trials: int) -> "PairedCounts":
        """Returns the counts that so many trials would give at the same rates."""
        factor = trials / self.trials
        return PairedCounts(round(self.wins * factor), round(self.losses * factor), trials)


@lru_cache(maxsize=2**16)
def interval(counts: PairedCounts, alpha: float) -> tuple[float, float]:
    """Returns an interval that misses the truth with a chance of at most alpha, however often it is looked at."""
    if not counts.trials:
        return -1.0, 1.0
    estimate = from_counts(*counts, alpha)
    return estimate.low, estimate.high


@lru_cache(maxsize=2**16)
def upper_bound(counts: PairedCounts, is_last: bool) -> float:
    """Returns a 95% upper bound for a test that may stop at any time, and that ends when the texts run out.

    A fifth of the 5% pays for stopping early. The rest goes to the last analysis, whose size the results do not sway,
    and where a fixed-size test is much the sharper.
    """
    bound = interval(counts, 2 * _ALPHA_ANY_TIME)[1]
    if is_last and counts.trials:
        return min(bound, score_upper_bound(counts, _ALPHA_AT_THE_END))
    return bound


def score_upper_bound(counts: PairedCounts, alpha: float) -> float:
    """Returns the one-sided bound of Tango's (1998) score test, with a continuity correction of half a text."""
    wins, losses, trials = counts
    quantile = float(ndtri(1 - alpha))

    def excess(difference: float) -> float:
        """Is positive for a difference that is too large to fit the counts."""
        linear = (2 * trials - wins + losses) * difference - wins - losses
        constant = -losses * difference * (1 - difference)
        loss_rate = (math.sqrt(max(linear**2 - 8 * trials * constant, 0)) - linear) / (4 * trials)
        variance = trials * max(2 * loss_rate + difference * (1 - difference), 0)
        return trials * difference - (wins - losses + 0.5) - quantile * math.sqrt(variance)

    if excess(1 - _EDGE) <= 0:
        return 1.0
    return float(brentq(excess, counts.difference, 1 - _EDGE))


def sign_test(counts: PairedCounts) -> float:
    """Returns the one-sided p value for more wins than losses."""
    if not counts.wins:
        return 1.0
    return float(bdtrc(counts.wins - 1, counts.wins + counts.losses, 0.5))


def trials_to_decide(counts: PairedCounts, alpha: float, limit: float) -> int | None:
    """Returns about how many trials would decide at the present rates, or None if that is over 100,000.

    Above the limit that takes the interval at `alpha`, and below it the upper bound.
    """
    trials = counts.trials
    while trials < _MOST_TRIALS:
        trials = math.ceil(1.25 * trials)
        scaled = counts.scaled_to(trials)
        if upper_bound(scaled, True) < limit or interval(scaled, alpha)[0] > limit:
            return trials
    return None
