"""Gradient norms and gradient x input, all from one backward pass for each output."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, gradient_passes
from planted.models.subjects.classifier import Batch

# From (gradient, embedding) to a score. Squares of a confident model's probability gradient underflow in fp32.
_REDUCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": lambda gradient, embeds: gradient.abs().sum(dim=-1),
    "l2": lambda gradient, embeds: gradient.cpu().double().norm(dim=-1),
    "mean": lambda gradient, embeds: gradient.mean(dim=-1),
    "input": lambda gradient, embeds: (gradient * embeds).sum(dim=-1),
}


def gradients(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    results = {method.name: [Salience(np.empty(0), 1)] * len(task.examples) for method in methods}

    def use(passes: np.ndarray, embeds: Tensor, batch: Batch, found: dict[str, Tensor]) -> None:
        for method in methods:
            reduce = _REDUCTIONS[method.options.get("reduction", "input")]
            for index, scores in zip(
                passes, reduce(found[method.options["output"]], embeds).cpu().numpy(), strict=True
            ):
                results[method.name][index] = Salience(scores[: len(task.examples[index])], passes=1, backward=1)

    gradient_passes(task, np.arange(len(task.examples)), sorted({method.options["output"] for method in methods}), use)
    return results
