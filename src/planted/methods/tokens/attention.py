"""Attention from the position that the classifier's head reads, averaged over the heads."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task
from planted.models.batcher import run_packed


def attention(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    model, everyone = task.model, np.arange(len(task.examples))
    backward = any(method.options["view"] == "gradient" for method in methods)
    results = {method.name: [Salience(np.empty(0), 1)] * len(everyone) for method in methods}

    @torch.set_grad_enabled(backward)
    def run(indices: np.ndarray) -> None:
        batch = task.batch(indices)
        logits, layers, read = model.attentions(model.embeddings(batch.ids).detach().requires_grad_(), batch)
        rows = torch.arange(len(read), device=model.device)
        last = layers[-1].float()[rows, :, read]
        views = {"last": last.mean(dim=1), "rollout": _rollout(layers, read)}
        if backward:
            targets = torch.from_numpy(task.targets[indices]).to(model.device)
            (gradient,) = torch.autograd.grad(logits.gather(1, targets[:, None]).sum(), layers[-1])
            views["gradient"] = (last * gradient.float()[rows, :, read]).mean(dim=1)
        for method in methods:
            view = method.options["view"]
            for index, scores in zip(indices, model.fold(views[view].detach(), batch).cpu().numpy(), strict=True):
                results[method.name][index] = Salience(scores[: len(task.examples[index])], 1, int(view == "gradient"))
        task.work += len(indices) * (1 + backward)

    run_packed(model, task.lengths(everyone), run)
    return results


@torch.no_grad()
def _rollout(layers: Sequence[Tensor], read: Tensor) -> Tensor:
    """Abnar and Zuidema (2020): at each layer, half of the flow follows the attention and half the residual."""
    flow = torch.nn.functional.one_hot(read, layers[0].shape[-1]).float()[:, None]
    for layer in reversed(layers):
        flow = (flow + flow @ layer.float().mean(dim=1)) / 2
    return flow[:, 0]
