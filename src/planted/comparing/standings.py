"""Which methods are shown to be worse than the best. The unit is the training seed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from planted.metrics.intervals import t_quantile

MIN_SEEDS = 5  # fewer say too little about the shape of their spread
RISK = 0.05

Standing = Literal["best", "as good", "worse", "undecided"]


class Gap(NamedTuple):
    """How far a method lies below the best one."""

    value: float
    low: float
    high: float
    standing: Standing


class Scores(NamedTuple):
    """The methods' means in each seed, and what the choice of texts alone adds to their variance."""

    means: np.ndarray  # (seed, condition, method)
    noise: np.ndarray  # (seed, condition, method, method), a covariance

    @classmethod
    def of(cls, seeds: Sequence[Sequence[Sequence[np.ndarray]]]) -> "Scores":
        """For each seed and condition, the (text, method) shares of some parts, which count alike."""
        means = [[np.mean([part.mean(axis=0) for part in parts], axis=0) for parts in seed] for seed in seeds]
        return cls(np.array(means), np.array([[_noise(parts) for parts in seed] for seed in seeds]))

    def among(self, methods: Sequence[int]) -> "Scores":
        return Scores(self.means[..., methods], self.noise[:, :, methods][..., methods])

    @property
    def worst(self) -> np.ndarray:
        """Each method's mean in its worst condition, by which it is judged."""
        return self.means.mean(axis=0).min(axis=0)


def _noise(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Half a text's worth is added for each method: never having seen two disagree does not make them equal."""
    seen = sum(np.atleast_2d(np.cov(part.T, ddof=int(len(part) > 1))) / len(part) for part in parts) / len(parts) ** 2
    return seen + np.eye(parts[0].shape[1]) / (2 * sum(map(len, parts)) ** 2)


def gap_bounds(scores: Scores, risk: float, shrink: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """(first, second) bounds on how far one method lies above another. Each errs with a chance of at most `risk`.

    They are paired t bounds over the seeds, whose variance is never taken to be less than the texts explain. `shrink`
    foresees the bounds for more texts: it is the share of the texts' noise that would be left.
    """
    seeds, conditions, methods = scores.means.shape
    if seeds < 2:
        return np.full((methods, methods), -1.0), np.ones((methods, methods))
    # The axes are the first's condition, the second's, the first and the second.
    gaps = scores.means[:, :, None, :, None] - scores.means[:, None, :, None, :]
    covariance = scores.noise.mean(axis=0)
    own = np.einsum("kmm->km", covariance)
    noise = own[:, None, :, None] + own[None, :, None, :] - 2 * np.eye(conditions)[..., None, None] * covariance
    variance = np.maximum(gaps.var(axis=0, ddof=1) - noise, 0) + shrink * np.maximum(noise, 0)
    half = t_quantile(risk / conditions, seeds) * np.sqrt(variance / seeds)
    low, high = ((gaps.mean(axis=0) + side * half).max(axis=1).min(axis=0) for side in (-1, 1))
    return np.maximum(low, -1), np.minimum(high, 1)


def standings(scores: Scores, margin: float, risk: float = RISK, shrink: float = 1.0) -> list[Gap]:
    """Drops the methods that another is shown to beat, and tests the rest again, until none falls.

    Each step shares the `risk` among all ordered pairs that are left, so the best need not be known beforehand. Of
    methods that tie exactly, the first is called the best. A gap that looks smaller than the `margin` is never called
    worse, since other seeds could well show it to be as good.
    """
    worst, enough = scores.worst, len(scores.means) >= MIN_SEEDS
    best = max(range(len(worst)), key=lambda method: (worst[method], scores.means[..., method].mean()))
    field, gaps = list(range(len(worst))), {best: Gap(0.0, 0.0, 0.0, "best" if enough else "undecided")}
    while len(field) > 1:
        left, others = scores.among(field), len(field) - 1
        lows = gap_bounds(left, risk / len(field) / others, shrink)[0]
        highs = gap_bounds(left, risk / others, shrink)[1]  # "as good" can only be wrong against the true best
        for at, method in enumerate(field):
            low, high = (float(np.delete(bounds[:, at], at).max()) for bounds in (lows, highs))
            gap = float(worst[best] - worst[method])
            standing: Standing = "as good" if high < margin else "worse" if low > 0 and gap >= margin else "undecided"
            if method != best:
                gaps[method] = Gap(gap, low, high, standing if enough else "undecided")
        if field == (field := [method for method in field if gaps[method].standing != "worse"]):
            break
    return [gaps[method] for method in range(len(worst))]
