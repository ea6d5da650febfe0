"""Attention from the positions that the classifier's head reads, averaged over them and over the attention heads."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task
from planted.models.batcher import run_packed
from planted.models.subjects.subject import Unsupported


def attention(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Scores tokens by the last layer's attention, by its rollout or by attention x gradient, all from one pass."""
    model = task.model
    results = {method.name: [Salience(np.empty(0), passes=1)] * len(task.examples) for method in methods}
    counts_backward = any(method.options["view"] == "gradient" for method in methods)
    passes_per_example = 2 if counts_backward else 1

    @torch.enable_grad()
    def run_batch(indices: np.ndarray) -> None:
        batch = task.batch(indices)
        embeds = model.embeddings(batch.ids).detach().requires_grad_()
        logits, layers = model.attentions(embeds, batch)
        targets = torch.from_numpy(task.targets[indices]).to(model.device)
        logit_gradient = task.target.gradient(logits, targets, "logit")
        (gradient,) = torch.autograd.grad(logits, layers[-1], logit_gradient, allow_unused=True)
        if gradient is None:
            raise Unsupported("the attention that the model returns is a copy, so where its head reads is unknown")

        scores_by_view = _attention_views(layers, gradient)
        for method in methods:
            view = method.options["view"]
            backward = 1 if view == "gradient" else 0
            batch_scores = model.fold(scores_by_view[view].detach(), batch).cpu().numpy()
            for index, padded_scores in zip(indices, batch_scores, strict=True):
                scores = padded_scores[: len(task.examples[index])]
                results[method.name][index] = Salience(scores, passes=1, backward=backward)
        task.work += len(indices) * passes_per_example

    run_packed(model, task.lengths(np.arange(len(task.examples))), run_batch)
    return results


def _attention_views(layers: Sequence[Tensor], last_gradient: Tensor) -> dict[str, Tensor]:
    """Returns the (example, token) scores of each view, from each layer's (example, head, query, key) attention.

    `last_gradient` is the gradient of the target's logit with respect to the last layer's attention.
    """
    # After the last attention, positions no longer mix. So the head reads just those whose attention matters.
    is_read = last_gradient.abs().sum(dim=(1, 3)).gt(0).float()
    read_count = is_read.sum(dim=1, keepdim=True).clamp(min=1)
    query_weights = (is_read / read_count)[:, None]  # (example, 1, query)

    last_attention = layers[-1].float()
    times_gradient = last_attention * last_gradient.float()
    return {
        "last": (query_weights @ last_attention.mean(dim=1))[:, 0],
        "rollout": _rollout(layers, query_weights),
        "gradient": (query_weights @ times_gradient.mean(dim=1))[:, 0],
    }


@torch.no_grad()
def _rollout(layers: Sequence[Tensor], query_weights: Tensor) -> Tensor:
    """Follows attention from the last layer's queries down to the input tokens (Abnar and Zuidema 2020).

    At each layer, half of the flow follows the attention and half the residual connection.
    """
    flow = query_weights
    for layer in reversed(layers):
        mean_over_heads = layer.float().mean(dim=1)
        flow = (flow + flow @ mean_over_heads) / 2
    return flow[:, 0]
