"""The paper's methods through Captum, as a careful user would call it: one text at a time, so with no padding."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from captum._utils.models.linear_model import SkLearnRidge
from captum.attr import InputXGradient, IntegratedGradients, LimeBase, Saliency
from torch import Tensor

from planted.config.methods import parse_method
from planted.methods.passes import keyed_rng
from planted.methods.tokens.lime import KERNEL_WIDTH, sample_masks


def attribute(model: Any, tokenizer: Any, text: str, name: str, batch_size: int) -> np.ndarray:
    """A score for each ordinary token."""
    warnings.filterwarnings("ignore", module="captum")
    options = parse_method(name).options
    ids = tokenizer(text, truncation=True, return_tensors="pt")["input_ids"].to(model.device)
    with torch.no_grad():
        target = int(model(ids).logits.argmax())
    if name.startswith("lime"):
        return _lime(model, tokenizer, ids, target, options, batch_size)

    def forward(embeds: Tensor) -> Tensor:
        logits = model(inputs_embeds=embeds.to(model.dtype)).logits.float()
        return logits.softmax(dim=1) if options["output"] == "prob" else logits

    table = model.get_input_embeddings()
    embeds = table(ids).detach().float().requires_grad_()
    if name.startswith("ig"):
        start, baseline = options["baseline"], embeds.detach().clone()
        baseline[:, 1:-1] = 0 if start == "zero" else table.weight[getattr(tokenizer, f"{start}_token_id")].detach()
        steps = int(options["steps"])
        scores = IntegratedGradients(forward).attribute(
            embeds, baseline, target, n_steps=steps, method="riemann_right", internal_batch_size=batch_size
        )
        scores = scores.sum(dim=-1)
    elif name.startswith("gxi"):
        scores = InputXGradient(forward).attribute(embeds, target=target).sum(dim=-1)
    else:
        gradient = Saliency(forward).attribute(embeds, target=target, abs=False)
        reductions = {"l1": gradient.abs().sum(dim=-1), "l2": gradient.norm(dim=-1), "mean": gradient.mean(dim=-1)}
        scores = reductions[options["reduction"]]
    return scores[0, 1:-1].detach().cpu().numpy()


def _lime(model: Any, tokenizer: Any, ids: Tensor, target: int, options: dict[str, str], batch_size: int) -> np.ndarray:
    """On the masks that planted draws, so that the scores can be compared."""
    rng = keyed_rng(0, "lime", ids[0].cpu().numpy(), np.zeros(ids.shape[1], dtype=int))
    masks = torch.from_numpy(sample_masks(rng, ids.shape[1] - 2, int(options["samples"]))).float()

    def forward(keep: Tensor) -> Tensor:
        kept = torch.nn.functional.pad(keep, (1, 1), value=1).bool().to(ids.device)
        if options["filler"] == "erase":
            order = torch.argsort((~kept).byte(), dim=1, stable=True)[:, : kept.sum(dim=1).max()]
            output = model(ids[0][order], attention_mask=kept.gather(1, order))
        else:
            output = model(ids.where(kept, getattr(tokenizer, f"{options['filler']}_token_id")))
        return output.logits.float().softmax(dim=1).cpu()

    def draw(original: Tensor, **_: Any) -> Iterator[Tensor]:
        yield from masks.split(1)

    def weight(original: Tensor, perturbed: Tensor, keep: Tensor, **_: Any) -> Tensor:
        return torch.exp(-0.5 * (100 * (1 - keep.mean().sqrt()) / KERNEL_WIDTH) ** 2)

    lime = LimeBase(forward, SkLearnRidge(alpha=1.0), weight, draw, True, lambda keep, original, **_: keep, None)
    return lime.attribute(masks[:1], target, n_samples=len(masks), perturbations_per_eval=batch_size)[0].numpy()
