"""Attention from the positions that the classifier's head reads, averaged over them and over the heads."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task
from planted.models.batcher import run_packed
from planted.models.subjects.subject import Unsupported


def attention(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    model, everyone = task.model, np.arange(len(task.examples))
    results = {method.name: [Salience(np.empty(0), 1)] * len(everyone) for method in methods}

    @torch.enable_grad()
    def run(indices: np.ndarray) -> None:
        batch = task.batch(indices)
        logits, layers = model.attentions(model.embeddings(batch.ids).detach().requires_grad_(), batch)
        targets = torch.from_numpy(task.targets[indices]).to(model.device)
        (gradient,) = torch.autograd.grad(
            logits, layers[-1], task.target.gradient(logits, targets, "logit"), allow_unused=True
        )
        if gradient is None:
            raise Unsupported("the attention that the model returns is a copy, so where its head reads is unknown")
        # After the last attention, positions no longer mix. So the head reads just those whose attention matters.
        read = gradient.abs().sum(dim=(1, 3)).gt(0).float()
        read, last = (read / read.sum(dim=1, keepdim=True).clamp(min=1))[:, None], layers[-1].float()
        views = {"last": (read @ last.mean(dim=1))[:, 0], "rollout": _rollout(layers, read)}
        views["gradient"] = (read @ (last * gradient.float()).mean(dim=1))[:, 0]
        for method in methods:
            view = method.options["view"]
            for index, scores in zip(indices, model.fold(views[view].detach(), batch).cpu().numpy(), strict=True):
                results[method.name][index] = Salience(scores[: len(task.examples[index])], 1, int(view == "gradient"))
        task.work += len(indices) * (1 + any(method.options["view"] == "gradient" for method in methods))

    run_packed(model, task.lengths(everyone), run)
    return results


@torch.no_grad()
def _rollout(layers: Sequence[Tensor], flow: Tensor) -> Tensor:
    """Abnar and Zuidema (2020): at each layer, half of the flow follows the attention and half the residual."""
    for layer in reversed(layers):
        flow = (flow + flow @ layer.float().mean(dim=1)) / 2
    return flow[:, 0]
