"""Sequential integrated gradients (Enguehard 2023): one token moves from the baseline while the others stay."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, baseline_embeddings, gradient_passes, outputs_of
from planted.models.subjects.classifier import Batch


def sequential_ig(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Computes sequential IG for settings that share a baseline and a number of steps."""
    baseline = methods[0].options["baseline"]
    steps = int(methods[0].options["steps"])
    results: dict[str, list[Salience]] = {method.name: [] for method in methods}
    for single in task.runs(1):
        salience_by_output = _explain_one_example(single, baseline, steps, outputs_of(methods))
        for method in methods:
            results[method.name].append(salience_by_output[method.options["output"]])
    return results


def _explain_one_example(task: Task, baseline: str, steps: int, outputs: list[str]) -> dict[str, Salience]:
    """Returns each output's sequential IG for a task with one example. Each token gets `steps` consecutive passes."""
    [example] = task.examples
    ordinary_positions = np.flatnonzero(~example.special)
    totals = {output: np.zeros(len(example)) for output in outputs}

    def path_direction(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        """Returns embedding - baseline at the token that each pass moves, and zeros at all other tokens."""
        moving_positions = ordinary_positions[passes // steps]
        is_moving = torch.from_numpy(moving_positions[:, None] == np.arange(len(example))).to(embeds.device)
        difference = embeds - baseline_embeddings(task.model, baseline, embeds, batch)
        return torch.where(is_moving[..., None], difference, 0.0)

    def interpolate(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        progress = (passes % steps + 1) / steps
        remaining = torch.from_numpy(1 - progress).float().to(embeds.device)
        return embeds - remaining[:, None, None] * path_direction(passes, embeds, batch)

    def collect(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
        direction = path_direction(passes, embeds, batch)
        for output, gradient in gradients.items():
            scores_by_pass = (gradient * direction).sum(dim=-1).cpu().double()
            totals[output] += scores_by_pass.sum(dim=0).numpy()

    pass_count = len(ordinary_positions) * steps
    gradient_passes(task, np.zeros(pass_count, dtype=np.int32), outputs, collect, interpolate)
    return {output: Salience(total / steps, pass_count, backward=pass_count) for output, total in totals.items()}
