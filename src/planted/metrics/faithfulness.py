"""Faithfulness: what happens to the predicted class's probability when the top-ranked features are removed."""

import math

import numpy as np

AOPC_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
DDS_SHARES = tuple(step / 20 for step in range(11))


def ranks(scores: np.ndarray, tie_breaks: np.ndarray) -> np.ndarray:
    """Each feature's place, from 0 for the highest score. Random `tie_breaks` give ties their expected value."""
    if not np.isfinite(scores).all():
        raise ValueError("scores that are not finite cannot be ranked")
    return np.argsort(np.lexsort((tie_breaks, -scores)))


def count_of(share: float, size: int) -> int:
    return math.ceil(round(share * size, 9))  # 0.1 x 30 is a hair above 3 in floating point


def dds_masks(places: np.ndarray) -> np.ndarray:
    """(2, point, feature) keep-masks: removing the most relevant first, and removing the least relevant first."""
    counts = np.array([count_of(share, len(places)) for share in DDS_SHARES])[:, None]
    return np.stack([places >= counts, places < len(places) - counts])


def dds(most_first: np.ndarray, least_first: np.ndarray) -> float:
    """The Decaying Degradation Score of two curves of probabilities, which both start at the intact input."""
    weights = np.arange(len(most_first), 0, -1) ** 3
    return float(weights @ (least_first - most_first) / weights[1:].sum())


def kendall_tau(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Tau-b along the last axis. NaN where either side is constant."""
    signs = [np.sign(np.round(values[..., :, None] - values[..., None, :], 12)) for values in (first, second)]
    pairs = [np.abs(sign).sum(axis=(-1, -2)) for sign in signs]
    return (signs[0] * signs[1]).sum(axis=(-1, -2)) / np.sqrt(pairs[0] * pairs[1])
