"""Sequential integrated gradients (Enguehard 2023): one token moves from the baseline while the others stay."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, baseline, gradient_passes
from planted.models.subjects.classifier import Batch


def sequential_ig(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    start, steps = methods[0].options["baseline"], int(methods[0].options["steps"])
    outputs = sorted({method.options["output"] for method in methods})
    found = [_one_example(part, start, steps, outputs) for part in task.runs(1)]
    return {method.name: [each[method.options["output"]] for each in found] for method in methods}


def _one_example(task: Task, start: str, steps: int, outputs: list[str]) -> dict[str, Salience]:
    [example] = task.examples
    positions = np.flatnonzero(~example.special)
    totals = {output: np.zeros(len(example)) for output in outputs}

    def direction(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        moving = torch.from_numpy(positions[passes // steps, None] == np.arange(len(example))).to(embeds.device)
        return (embeds - baseline(task.model, start, embeds, batch)) * moving[..., None]

    def move(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        remaining = torch.from_numpy(1 - (passes % steps + 1) / steps).float().to(embeds.device)
        return embeds - remaining[:, None, None] * direction(passes, embeds, batch)

    def use(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
        along = direction(passes, embeds, batch)
        for output, gradient in gradients.items():
            totals[output] += (gradient * along).sum(dim=-1).cpu().double().sum(dim=0).numpy()

    count = len(positions) * steps
    gradient_passes(task, np.zeros(count, dtype=np.int32), outputs, use, move)
    return {output: Salience(total / steps, passes=count, backward=count) for output, total in totals.items()}
