"""How well a model classifies."""

from collections.abc import Sequence

import numpy as np

from planted.metrics.intervals import Estimate, estimate_columns, estimate_derived


def classification_scores(runs: Sequence[tuple[np.ndarray, np.ndarray]], classes: int) -> dict[str, Estimate]:
    """From each run's labels and predictions, all for the same examples. Several runs give the mean of their scores."""
    gold, predicted = (np.eye(classes)[np.stack(side, axis=1)] for side in zip(*runs, strict=True))
    hits = gold * predicted

    def macro_f1(means: np.ndarray) -> np.ndarray:
        return np.nanmean(2 * means[:, 0] / means[:, 1], axis=-1).mean(axis=-1)  # over the classes that occur

    [accuracy] = estimate_columns([hits.sum(axis=2).mean(axis=1, keepdims=True)], shares=True)
    f1 = estimate_derived(np.stack([hits, gold + predicted], axis=1), macro_f1)
    assert f1 is not None
    return {"accuracy": accuracy, "macro_f1": f1}
