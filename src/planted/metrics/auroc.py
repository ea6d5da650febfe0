"""The area under the ROC curve, with ties as a half, and agreement between two raters."""

import numpy as np

from planted.metrics.intervals import Estimate, Z, estimate_derived, wilson
from planted.metrics.ranking import wins


def delong(scores: np.ndarray, positive: np.ndarray) -> Estimate | None:
    """For independent examples. None unless each class has two."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return None
    won = wins(scores[positive], scores[~positive])
    half = Z * np.sqrt(sum(won.mean(axis=axis).var(ddof=1) / won.shape[1 - axis] for axis in (0, 1)))
    value = float(won.mean())
    return never_certain(Estimate(value, max(value - half, 0.0), min(value + half, 1.0), len(scores)), min(won.shape))


def clustered(scores: np.ndarray, positive: np.ndarray, clusters: np.ndarray) -> Estimate | None:
    """Resamples whole clusters. None unless each class is in two of them."""
    members = np.eye(len(np.unique(clusters)))[np.unique(clusters, return_inverse=True)[1]]
    sides = members[positive], members[~positive]
    if (fewer := min(int(side.any(axis=0).sum()) for side in sides)) < 2:
        return None
    won = sides[0].T @ wins(scores[positive], scores[~positive]) @ sides[1]

    def area(weights: np.ndarray) -> np.ndarray:
        pairs = (weights @ sides[0].sum(axis=0)) * (weights @ sides[1].sum(axis=0))
        return np.round(((weights @ won) * weights).sum(axis=1) / pairs, 12)  # so that all ties give exactly a half

    found = estimate_derived(np.eye(len(won)), area)
    return found and never_certain(found._replace(n=len(scores)), fewer)


def never_certain(found: Estimate, n: int) -> Estimate:
    """A perfect separation has no variance, and takes Wilson's interval for the smaller class."""
    edge = round(found.value)
    return Estimate(edge, *wilson(edge, n), found.n) if abs(found.value - edge) < 1e-12 else found


def cohen_kappa(first: np.ndarray, second: np.ndarray) -> Estimate | None:
    """Of two yes-or-no raters."""

    def kappa(means: np.ndarray) -> np.ndarray:
        by_chance = means[:, 0] * means[:, 1] + (1 - means[:, 0]) * (1 - means[:, 1])
        return (means[:, 2] - by_chance) / (1 - by_chance)

    return estimate_derived(np.column_stack([first, second, first == second]).astype(float), kappa)
