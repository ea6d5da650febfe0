"""Gradient norms and gradient x input, all from one backward pass for each output."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, gradient_passes, outputs_of
from planted.models.subjects.classifier import Batch


def gradients(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Scores each token by the gradient at its embedding, for any number of `grad` and `gxi` settings."""
    results = {method.name: [Salience(np.empty(0), passes=1)] * len(task.examples) for method in methods}

    def collect(indices: np.ndarray, embeds: Tensor, batch: Batch, gradient_by_output: dict[str, Tensor]) -> None:
        for method in methods:
            gradient = gradient_by_output[method.options["output"]]
            batch_scores = _reduce(gradient, embeds, method.options.get("reduction")).cpu().numpy()
            for index, padded_scores in zip(indices, batch_scores, strict=True):
                scores = padded_scores[: len(task.examples[index])]
                results[method.name][index] = Salience(scores, passes=1, backward=1)

    gradient_passes(task, np.arange(len(task.examples)), outputs_of(methods), collect)
    return results


def _reduce(gradient: Tensor, embeds: Tensor, reduction: str | None) -> Tensor:
    """Reduces each token's gradient to its `l1` norm, `l2` norm or `mean`, or else to gradient x input."""
    if reduction == "l1":
        return gradient.abs().sum(dim=-1)
    if reduction == "l2":
        # The squares of a confident model's probability gradient underflow in fp32.
        return gradient.cpu().double().norm(dim=-1)
    if reduction == "mean":
        return gradient.mean(dim=-1)
    return (gradient * embeds).sum(dim=-1)
