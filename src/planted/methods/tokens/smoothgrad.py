"""SmoothGrad (Smilkov et al. 2017): the length of the mean gradient around noisy copies of the embeddings."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, gradient_passes
from planted.models.subjects.classifier import Batch

NOISE = 0.1  # the standard deviation, as a share of the range of the example's embedding entries


def smoothgrad(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    samples = int(methods[0].options["samples"])
    outputs = sorted({method.options["output"] for method in methods})
    table = task.model.embeddings
    totals = {
        output: [np.zeros((len(example), table.embedding_dim)) for example in task.examples] for output in outputs
    }
    entries = [
        table(torch.from_numpy(example.ids[~example.special]).to(task.model.device)) for example in task.examples
    ]
    spreads = [NOISE * float(entry.max() - entry.min()) for entry in entries]

    def move(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        noise = np.zeros(embeds.shape, dtype=np.float32)
        for row, (index, sample) in enumerate(divmod(number, samples) for number in passes.tolist()):
            ordinary = np.flatnonzero(~task.examples[index].special)
            draws = task.rng(index, "smoothgrad", sample).standard_normal((len(ordinary), embeds.shape[2]), np.float32)
            noise[row, ordinary] = spreads[index] * draws
        return embeds + torch.from_numpy(noise).to(embeds.device)

    def use(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
        for output, found in gradients.items():
            for index, gradient in zip(passes // samples, found.cpu().numpy(), strict=True):
                totals[output][index] += gradient[: len(task.examples[index])]

    gradient_passes(task, np.repeat(np.arange(len(task.examples)), samples), outputs, use, move)
    return {
        method.name: [
            Salience(np.linalg.norm(total / samples, axis=1), passes=samples, backward=samples)
            for total in totals[method.options["output"]]
        ]
        for method in methods
    }
