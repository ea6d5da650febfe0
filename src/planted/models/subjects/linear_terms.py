"""The exact terms of a linear model on sparse text features, shared out among the words that make each feature."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from planted.models.encoding import UnitSpan

_LONGEST_GRAM = 4  # words
_UNPLACED = 0.01  # the share of the terms' magnitude that may belong to no short run of words


def word_terms(
    text: str, spans: Sequence[UnitSpan], weights: np.ndarray, features_of: Callable[[list[str]], Any]
) -> np.ndarray | None:
    """Returns each word's part of `weights` times the text's features, or None if the features are not its words'.

    `features_of` gives the sparse (text, feature) matrix of some texts. A feature's term is shared equally among the
    words of the shortest runs that have the feature on their own.
    """
    features = features_of([text]).tocsr()
    terms = features.data * weights[features.indices]
    unplaced = dict(zip(features.indices.tolist(), terms.tolist(), strict=True))
    scores = np.zeros(len(spans))
    for width in range(1, min(_LONGEST_GRAM, len(spans)) + 1):
        if not unplaced:
            break
        runs = [text[first.start : last.end] for first, last in zip(spans, spans[width - 1 :], strict=False)]
        run_features = features_of(runs).tocoo()
        starts_of: defaultdict[int, list[int]] = defaultdict(list)
        for start, feature in zip(run_features.row.tolist(), run_features.col.tolist(), strict=True):
            if feature in unplaced:
                starts_of[feature].append(start)
        for feature, starts in starts_of.items():
            share = unplaced.pop(feature) / (len(starts) * width)
            for start in starts:
                scores[start : start + width] += share
    left_over = sum(map(abs, unplaced.values()))
    return scores if left_over <= _UNPLACED * np.abs(terms).sum() else None
