"""SmoothGrad (Smilkov et al. 2017)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, gradient_passes, outputs_of
from planted.models.encoding import Example
from planted.models.subjects.classifier import Batch, Classifier

NOISE = 0.1  # the standard deviation, as a share of the range of the example's embedding entries


def smoothgrad(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Scores each token by the L2 norm of its mean gradient over noisy copies of the embeddings."""
    samples = int(methods[0].options["samples"])
    outputs = outputs_of(methods)
    dimensions = task.model.embeddings.embedding_dim
    deviations = [_noise_deviation(task.model, example) for example in task.examples]
    gradient_sums = {}
    for output in outputs:
        gradient_sums[output] = [np.zeros((len(example), dimensions)) for example in task.examples]

    def add_noise(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        noise = np.zeros(embeds.shape, dtype=np.float32)
        for row, pass_number in enumerate(passes.tolist()):
            index, sample = divmod(pass_number, samples)
            ordinary_positions = np.flatnonzero(~task.examples[index].special)
            rng = task.rng(index, "smoothgrad", sample)
            draws = rng.standard_normal((len(ordinary_positions), embeds.shape[2]), np.float32)
            noise[row, ordinary_positions] = deviations[index] * draws
        return embeds + torch.from_numpy(noise).to(embeds.device)

    def collect(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
        for output, batch_gradients in gradients.items():
            for index, gradient in zip(passes // samples, batch_gradients.cpu().numpy(), strict=True):
                gradient_sums[output][index] += gradient[: len(task.examples[index])]

    owners = np.repeat(np.arange(len(task.examples)), samples)
    gradient_passes(task, owners, outputs, collect, add_noise)

    results: dict[str, list[Salience]] = {method.name: [] for method in methods}
    for method in methods:
        for gradient_sum in gradient_sums[method.options["output"]]:
            scores = np.linalg.norm(gradient_sum / samples, axis=1)
            results[method.name].append(Salience(scores, passes=samples, backward=samples))
    return results


def _noise_deviation(model: Classifier, example: Example) -> float:
    """Returns the standard deviation of the noise for one example, from the range of its ordinary embeddings."""
    ordinary_ids = torch.from_numpy(example.ids[~example.special]).to(model.device)
    embeds = model.embeddings(ordinary_ids)
    return NOISE * float(embeds.max() - embeds.min())
