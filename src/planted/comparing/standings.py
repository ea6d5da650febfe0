"""Tests which methods are worse than the best, and which are as good. The statistical unit is the training seed.

A method is scored under one or more *conditions*, and is judged by its worst. In the protocol each shortcut is a
condition. The battery has one condition, whose score is the mean over its kinds of rule.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from planted.metrics.intervals import t_quantile

MIN_SEEDS = 5  # fewer say too little about the shape of their spread
ALPHA = 0.05

Standing = Literal["best", "as good", "worse", "undecided"]
GOOD_STANDINGS = ("best", "as good")
Strata = Sequence[np.ndarray]  # a (text, method) array of scores for each group of texts. The groups count alike.


class Gap(NamedTuple):
    """How far a method's score lies below the best one, with its bounds and what they show."""

    value: float
    low: float
    high: float
    standing: Standing


class Bounds(NamedTuple):
    """Confidence bounds as (method, method) arrays. Entry [a, b] is for a's score less b's."""

    low: np.ndarray
    high: np.ndarray


class Scores(NamedTuple):
    """The methods' mean scores in each seed, and the covariance that the sampling of texts alone gives those means."""

    means: np.ndarray  # (seed, condition, method)
    text_covariance: np.ndarray  # (seed, condition, method, method)

    @classmethod
    def from_texts(cls, seeds: Sequence[Sequence[Strata]]) -> "Scores":
        """Summarises the scores of single texts, which are given for each seed and, within it, for each condition."""
        means = []
        covariances = []
        for conditions in seeds:
            means.append([_stratified_mean(strata) for strata in conditions])
            covariances.append([_covariance_of_mean(strata) for strata in conditions])
        return cls(np.array(means), np.array(covariances))

    def select(self, methods: Sequence[int]) -> "Scores":
        """Returns the scores of only the methods with these indices."""
        return Scores(self.means[..., methods], self.text_covariance[:, :, methods][..., methods])

    @property
    def worst(self) -> np.ndarray:
        """Each method's mean over the seeds in its worst condition, by which it is judged."""
        return self.means.mean(axis=0).min(axis=0)


def _stratified_mean(strata: Strata) -> np.ndarray:
    """Returns each method's mean score, with the strata counting alike."""
    return np.mean([scores.mean(axis=0) for scores in strata], axis=0)


def _covariance_of_mean(strata: Strata) -> np.ndarray:
    """Returns the (method, method) covariance that the sampling of texts gives the stratified mean.

    Half a text's worth of variance is added for each method: never having seen two disagree does not make them equal.
    """
    methods = strata[0].shape[1]
    total = np.zeros((methods, methods))
    for scores in strata:
        ddof = 1 if len(scores) > 1 else 0
        total += np.cov(scores.T, ddof=ddof) / len(scores)
    texts = sum(map(len, strata))
    return total / len(strata) ** 2 + np.eye(methods) / (2 * texts**2)


def gap_bounds(scores: Scores, alpha: float, text_variance_share: float = 1.0, skewed: bool = False) -> Bounds:
    """Returns bounds on how far each method lies above each other one. A bound errs with a chance of at most `alpha`.

    They are paired t bounds over the seeds, whose variance is never taken to be less than the texts alone explain. A
    `text_variance_share` below 1 forecasts the bounds for more texts: it is the share of that variance that would stay.
    With `skewed`, the bounds widen by how skewed the trailing method's scores are.
    """
    seeds, conditions, methods = scores.means.shape
    if seeds < 2:
        return Bounds(np.full((methods, methods), -1.0), np.ones((methods, methods)))

    # From here on, the last four axes are: a's condition, b's condition, method a and method b.
    differences = scores.means[:, :, None, :, None] - scores.means[:, None, :, None, :]
    covariance = scores.text_covariance.mean(axis=0)
    variances = np.einsum("cmm->cm", covariance)  # the diagonal, as (condition, method)
    same_condition = np.eye(conditions)[..., None, None]  # only within a condition do two methods share their texts
    text_variance = variances[:, None, :, None] + variances[None, :, None, :] - 2 * same_condition * covariance
    seed_variance = np.maximum(differences.var(axis=0, ddof=1) - text_variance, 0)
    text_variance = text_variance_share * np.maximum(text_variance, 0)

    quantile = t_quantile(alpha / conditions, seeds)
    seed_quantile = quantile + _skewness_correction(scores, alpha / conditions)[:, None, :] if skewed else quantile
    half_width = np.sqrt((seed_quantile**2 * seed_variance + quantile**2 * text_variance) / seeds)
    mean_difference = differences.mean(axis=0)
    # The difference between two worst scores is the greatest over b's conditions, and then the least over a's.
    low = (mean_difference - half_width).max(axis=1).min(axis=0)
    high = (mean_difference + half_width).max(axis=1).min(axis=0)
    return Bounds(np.maximum(low, -1), np.minimum(high, 1))


def _skewness_correction(scores: Scores, alpha: float) -> np.ndarray:
    """Returns how far skewness moves a t quantile for each (condition, method), by the Cornish-Fisher expansion.

    A method that fails badly in a rare seed looks both better and steadier in the runs that miss that seed. Its errors
    are taken to have a gamma distribution, whose skewness is twice their standard deviation over their mean. That
    ratio stays large in such runs, where the sample's own skewness does not.
    """
    errors = 1 - scores.means
    skewness = 2 * errors.std(axis=0, ddof=1) / errors.mean(axis=0).clip(min=1e-9)
    normal_quantile = NormalDist().inv_cdf(1 - alpha)
    return skewness * (2 * normal_quantile**2 + 1) / (6 * math.sqrt(len(errors)))


def standings(scores: Scores, margin: float, alpha: float = ALPHA, text_variance_share: float = 1.0) -> list[Gap]:
    """Returns each method's gap to the best, with its standing.

    This is a step-down test: it drops the methods that another is shown to beat, and tests the rest again, until none
    is dropped. Each step shares `alpha` among all ordered pairs that are left, so the best need not be known
    beforehand. Of methods that tie exactly, the first is called the best. With too few seeds, all are undecided.
    """
    worst = scores.worst
    has_enough_seeds = len(scores.means) >= MIN_SEEDS
    remaining = list(range(len(worst)))
    best = max(remaining, key=lambda method: (worst[method], scores.means[..., method].mean()))
    gaps = {best: Gap(0.0, 0.0, 0.0, "best" if has_enough_seeds else "undecided")}

    while len(remaining) > 1:
        remaining_scores = scores.select(remaining)
        rivals = len(remaining) - 1
        lows = gap_bounds(remaining_scores, alpha / len(remaining) / rivals, text_variance_share).low
        # "As good" can only be wrong against the true best, so fewer pairs share alpha here.
        highs = gap_bounds(remaining_scores, alpha / rivals, text_variance_share, skewed=True).high
        for index, method in enumerate(remaining):
            if method == best:
                continue
            gap = float(worst[best] - worst[method])
            low = _greatest_lead_over(lows, index)
            high = _greatest_lead_over(highs, index)
            standing = _standing(gap, low, high, margin) if has_enough_seeds else "undecided"
            gaps[method] = Gap(gap, low, high, standing)
        survivors = [method for method in remaining if gaps[method].standing != "worse"]
        if survivors == remaining:
            break
        remaining = survivors
    return [gaps[method] for method in range(len(worst))]


def _greatest_lead_over(leads: np.ndarray, method: int) -> float:
    """Returns the greatest lead that another method has over this one, in a (leading, trailing) array."""
    return float(np.delete(leads[:, method], method).max())


def _standing(gap: float, low: float, high: float, margin: float) -> Standing:
    """Returns the standing of a method that lies `gap` below the best, within the bounds `low` and `high`.

    A gap that looks smaller than the `margin` is never called worse, since other seeds could show it to be as good.
    """
    if high < margin:
        return "as good"
    if low > 0 and gap >= margin:
        return "worse"
    return "undecided"
