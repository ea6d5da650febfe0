"""The area under the ROC curve (AUROC), with ties as a half, and agreement between two raters.

The values are scikit-learn's. They are computed here from parts that the intervals need: each pair's outcome for
DeLong's variance, and means that the bootstrap can resample all at once.
"""

import numpy as np

from planted.metrics.intervals import Estimate, Z, estimate_derived, wilson
from planted.metrics.ranking import wins

_DIGITS = 12  # beyond these, differences are rounding error
_ROUNDING_ERROR = 1e-12


def delong(scores: np.ndarray, positive: np.ndarray) -> Estimate | None:
    """Returns the AUROC of independent examples with DeLong's interval, or None unless each class has two examples."""
    positives = int(positive.sum())
    negatives = len(positive) - positives
    smaller_class = min(positives, negatives)
    if smaller_class < 2:
        return None
    pair_wins = wins(scores[positive], scores[~positive])
    variance_from_negatives = pair_wins.mean(axis=0).var(ddof=1) / negatives
    variance_from_positives = pair_wins.mean(axis=1).var(ddof=1) / positives
    half_width = Z * np.sqrt(variance_from_negatives + variance_from_positives)
    auroc = float(pair_wins.mean())
    estimate = Estimate(auroc, max(auroc - half_width, 0.0), min(auroc + half_width, 1.0), len(scores))
    return never_certain(estimate, smaller_class)


def clustered(scores: np.ndarray, positive: np.ndarray, clusters: np.ndarray) -> Estimate | None:
    """Returns the AUROC with a bootstrap interval that resamples whole clusters of examples.

    Returns None unless each class occurs in two clusters.
    """
    cluster_names, cluster_indices = np.unique(clusters, return_inverse=True)
    one_hot = np.eye(len(cluster_names))
    membership = one_hot[cluster_indices]  # (example, cluster)
    positives_by_cluster = membership[positive].sum(axis=0)
    negatives_by_cluster = membership[~positive].sum(axis=0)
    fewest_clusters = int(min(np.count_nonzero(positives_by_cluster), np.count_nonzero(negatives_by_cluster)))
    if fewest_clusters < 2:
        return None
    # (cluster, cluster): how often a positive example of the first outscores a negative one of the second.
    cluster_wins = membership[positive].T @ wins(scores[positive], scores[~positive]) @ membership[~positive]

    def weighted_auroc(weights: np.ndarray) -> np.ndarray:
        """Returns the AUROC for each row of (resample, cluster) weights."""
        pairs = (weights @ positives_by_cluster) * (weights @ negatives_by_cluster)
        pairs_won = ((weights @ cluster_wins) * weights).sum(axis=1)
        return np.round(pairs_won / pairs, _DIGITS)  # so that all ties give exactly a half

    # The mean of resampled one-hot rows is each cluster's weight in that resample.
    estimate = estimate_derived(one_hot, weighted_auroc)
    if estimate is None:
        return None
    return never_certain(estimate._replace(n=len(scores)), fewest_clusters)


def never_certain(estimate: Estimate, n: int) -> Estimate:
    """Gives an AUROC of exactly 0 or 1 Wilson's interval for `n` trials, and returns any other unchanged.

    A perfect separation has no variance, so its own interval has no width. `n` is the size of the smaller class.
    """
    nearest_bound = round(estimate.value)
    if abs(estimate.value - nearest_bound) >= _ROUNDING_ERROR:
        return estimate
    low, high = wilson(nearest_bound, n)
    return Estimate(nearest_bound, low, high, estimate.n)


def cohen_kappa(first: np.ndarray, second: np.ndarray) -> Estimate | None:
    """Returns Cohen's kappa of two yes-or-no raters with a bootstrap interval, or None where it is not defined."""

    def kappa(means: np.ndarray) -> np.ndarray:
        first_yes, second_yes, agreement = means.T
        chance_agreement = first_yes * second_yes + (1 - first_yes) * (1 - second_yes)
        return (agreement - chance_agreement) / (1 - chance_agreement)

    ratings = np.column_stack([first, second, first == second]).astype(float)
    return estimate_derived(ratings, kappa)
