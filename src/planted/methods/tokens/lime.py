"""LIME over token positions, with the sampling, kernel and fit that the LIT library uses by default."""

from collections.abc import Sequence

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, distinct_masks, masked_passes

KERNEL_WIDTH = 25.0
RIDGE = 1.0
_BLOCK = 500


def lime(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Fewer samples are the first of more, so the largest setting's passes serve all."""
    most = max(int(method.options["samples"]) for method in methods)
    results: dict[str, list[Salience]] = {method.name: [] for method in methods}
    for part in task.parts(most):
        sizes = [example.size for example in part.examples]
        masks = [sample_masks(part.rng(index, "lime"), size, most) for index, size in enumerate(sizes)]
        logits = masked_passes(part, masks, methods[0].options["filler"])
        for index, example in enumerate(part.examples):
            probs = part.value(logits[index], index, "prob")
            for method in methods:
                used = slice(int(method.options["samples"]) + 1)
                scores = example.spread(fit(masks[index][used], probs[used]))
                results[method.name].append(Salience(scores, passes=len(distinct_masks(masks[index][used])[0])))
    return results


def sample_masks(rng: np.random.Generator, size: int, samples: int) -> np.ndarray:
    """(1 + samples, size) keep-masks: the intact text, then texts with 1 to `size` random positions switched off."""
    masks = np.ones((1 + samples, size), dtype=bool)
    for start in range(0, samples, _BLOCK):
        draws = rng.random((min(_BLOCK, samples - start), 1 + size))  # a row for each sample, so samples nest
        last_off = (draws[:, :1] * size).astype(np.int64)
        threshold = np.take_along_axis(np.sort(draws[:, 1:], axis=1), last_off, axis=1)
        masks[1 + start : 1 + start + len(draws)] = draws[:, 1:] > threshold
    return masks


def fit(masks: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The coefficients of a weighted ridge regression with an intercept, in float64."""
    distance = 100 * (1 - np.sqrt(masks.mean(axis=1)))  # cosine distance from the intact text
    weights = np.exp(-0.5 * (distance / KERNEL_WIDTH) ** 2)
    centred = outputs - outputs[0]  # so that a constant output gives exact zeros, which tie
    centred -= np.average(centred, weights=weights)
    size = masks.shape[1]
    gram, moment, mean = RIDGE * np.eye(size), np.zeros(size), np.zeros(size)
    for start in range(0, len(masks), _BLOCK):
        block = slice(start, start + _BLOCK)
        weighted = masks[block].T * weights[block]
        gram += weighted @ masks[block]
        moment += weighted @ centred[block]
        mean += weighted.sum(axis=1)
    return np.linalg.solve(gram - np.outer(mean, mean) / weights.sum(), moment)
