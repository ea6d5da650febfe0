"""LIME over token positions, with the sampling, kernel and fit that the LIT library uses by default."""

from collections.abc import Sequence

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, distinct_masks, masked_passes, read_share

KERNEL_WIDTH = 25.0
RIDGE = 1.0  # the strength of the L2 penalty
_DISTANCE_SCALE = 100  # multiplies the cosine distance before the kernel is applied
_BLOCK = 500  # masks that are held as floats at once


def lime(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Scores each unit by its coefficient in a linear fit of the target's probability under random masks.

    A setting with fewer samples takes the first of the largest setting's, so those passes serve all.
    """
    max_samples = max(int(method.options["samples"]) for method in methods)
    results: dict[str, list[Salience]] = {method.name: [] for method in methods}
    for subtask in task.split_for_masks(max_samples):
        masks = []
        for index, example in enumerate(subtask.examples):
            masks.append(sample_masks(subtask.rng(index, "lime"), example.size, max_samples))
        logits = masked_passes(subtask, masks, methods[0].options["filler"])

        for index, example in enumerate(subtask.examples):
            probabilities = subtask.value(logits[index], index, "prob")
            for method in methods:
                count = 1 + int(method.options["samples"])  # the intact text comes first
                method_masks = masks[index][:count]
                coefficients = fit(method_masks, probabilities[:count])
                evaluated_masks, _ = distinct_masks(method_masks)
                share = read_share(example, evaluated_masks, method.options["filler"])
                salience = Salience(example.spread(coefficients), passes=len(evaluated_masks), read_share=share)
                results[method.name].append(salience)
    return results


def sample_masks(rng: np.random.Generator, size: int, samples: int) -> np.ndarray:
    """Returns (1 + samples, size) keep-masks: the intact text, then texts with 1 to `size` random units switched off.

    Each sample uses its own row of draws, so fewer samples from the same generator are a prefix of more.
    """
    masks = np.ones((1 + samples, size), dtype=bool)
    for start in range(0, samples, _BLOCK):
        count = min(_BLOCK, samples - start)
        draws = rng.random((count, 1 + size))
        # The first draw says how many units are switched off, and those with the lowest of the other draws are.
        last_rank_off = (draws[:, :1] * size).astype(np.int64)
        unit_draws = draws[:, 1:]
        threshold = np.take_along_axis(np.sort(unit_draws, axis=1), last_rank_off, axis=1)
        masks[1 + start : 1 + start + count] = unit_draws > threshold
    return masks


def fit(masks: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Returns the coefficients of a ridge regression of the outputs on the masks, with an intercept, in float64.

    A mask weighs less the further it is from the intact text, which comes first. The result is that of scikit-learn's
    Ridge, but the normal equations are built in blocks, so that memory does not grow with the samples.
    """
    cosine_distance = 1 - np.sqrt(masks.mean(axis=1))
    distance = _DISTANCE_SCALE * cosine_distance
    weights = np.exp(-0.5 * (distance / KERNEL_WIDTH) ** 2)
    centred_outputs = outputs - outputs[0]  # so that a constant output gives exact zeros, which tie
    centred_outputs -= np.average(centred_outputs, weights=weights)

    size = masks.shape[1]
    gram = RIDGE * np.eye(size)
    output_products = np.zeros(size)
    weighted_sums = np.zeros(size)
    for start in range(0, len(masks), _BLOCK):
        block = slice(start, start + _BLOCK)
        weighted_masks = masks[block].T * weights[block]
        gram += weighted_masks @ masks[block]
        output_products += weighted_masks @ centred_outputs[block]
        weighted_sums += weighted_masks.sum(axis=1)
    centred_gram = gram - np.outer(weighted_sums, weighted_sums) / weights.sum()
    return np.linalg.solve(centred_gram, output_products)
