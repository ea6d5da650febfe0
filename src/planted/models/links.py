"""Link functions, which turn a model's logits into probabilities or leave them as scores."""

from typing import Literal

import numpy as np

Link = Literal["softmax", "sigmoid", "identity"]


def linked(logits: np.ndarray, link: Link) -> np.ndarray:
    """Applies the link over the last axis, in float64."""
    values = logits.astype(np.float64)
    if link == "softmax":
        values = np.exp(values - logits.max(axis=-1, keepdims=True))
        return values / values.sum(axis=-1, keepdims=True)
    if link == "sigmoid":
        return np.exp(-np.logaddexp(0, -values))
    return values
