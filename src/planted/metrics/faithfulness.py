"""Faithfulness: what happens to the predicted class's probability when the top-ranked features are removed."""

import math

import numpy as np

# The shares of a text's features that are removed: for the area over the perturbation curve (AOPC), and for the
# Decaying Degradation Score (DDS), from 0 to 50% in steps of 5%.
AOPC_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
DDS_SHARES = tuple(step / 20 for step in range(11))
_DDS_DECAY = 3  # the power by which the weights fall along the curve
_COUNT_DIGITS = 9
_TIE_DIGITS = 12  # values that agree to so many decimals are tied


def ranks(scores: np.ndarray, tie_breaks: np.ndarray) -> np.ndarray:
    """Returns each feature's rank, from 0 for the highest score. Random `tie_breaks` give ties their expected value."""
    if not np.isfinite(scores).all():
        raise ValueError("scores that are not finite cannot be ranked")
    best_first = np.lexsort((tie_breaks, -scores))
    return np.argsort(best_first)


def count_of(share: float, size: int) -> int:
    """Returns how many of `size` features make up this share, rounded up."""
    return math.ceil(round(share * size, _COUNT_DIGITS))  # 0.1 x 30 is slightly above 3 in floating point


def dds_masks(places: np.ndarray) -> np.ndarray:
    """Returns the (2, share, feature) keep-masks of the DDS's two curves, from each feature's rank.

    The first curve removes the most relevant features first, and the second the least relevant.
    """
    size = len(places)
    removed = np.array([count_of(share, size) for share in DDS_SHARES])[:, None]
    without_most_relevant = places >= removed
    without_least_relevant = places < size - removed
    return np.stack([without_most_relevant, without_least_relevant])


def dds(most_first: np.ndarray, least_first: np.ndarray) -> float:
    """Returns the Decaying Degradation Score: a mean gap between two curves, weighted towards the first removals.

    Both curves start at the intact input. They hold the probability as the most or the least relevant features go.
    """
    weights = np.arange(len(most_first), 0, -1) ** _DDS_DECAY
    gaps = least_first - most_first
    return float(weights @ gaps / weights[1:].sum())


def kendall_tau(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns Kendall's tau-b along the last axis, or NaN where either side is constant.

    Unlike SciPy's, it takes all of a bootstrap's resamples in one step, and counts a rounding error as a tie.
    """
    first_signs = _pairwise_signs(first)
    second_signs = _pairwise_signs(second)
    pair_axes = (-1, -2)
    concordant_less_discordant = (first_signs * second_signs).sum(axis=pair_axes)
    first_untied = np.abs(first_signs).sum(axis=pair_axes)
    second_untied = np.abs(second_signs).sum(axis=pair_axes)
    return concordant_less_discordant / np.sqrt(first_untied * second_untied)


def _pairwise_signs(values: np.ndarray) -> np.ndarray:
    """Returns the sign of the difference between every two values along the last axis, with 0 for a tie."""
    differences = values[..., :, None] - values[..., None, :]
    return np.sign(np.round(differences, _TIE_DIGITS))
