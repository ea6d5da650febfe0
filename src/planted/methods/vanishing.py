"""Methods whose scores are only a residue of rounding on some models."""

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import gradient_passes
from planted.methods.precision_policy import probe
from planted.models.subjects.classifier import Batch, Classifier

_BLIND = 0.05  # of what a random direction would give


class VanishingGradientCheck:
    """A norm right after the word embeddings hides their length from the model, and a LayerNorm their mean."""

    def __init__(self, model: Classifier, known: dict[str, float]) -> None:
        """`known` keeps what the probe shows."""
        self._model, self._known = model, known

    def of(self, method: Method) -> str | None:
        start = method.options.get("baseline")
        if method.options.get("reduction") == "mean" and self._seen["mean"] < _BLIND:
            return "vanishing: the model normalises the mean of an embedding away, so this ranks rounding noise"
        if (method.name.startswith("gxi-") or (start and self._is_zero(start))) and self._seen["length"] < _BLIND:
            return "vanishing: the model normalises an embedding's length away, so a path from zero shows nothing"
        return None

    def _is_zero(self, start: str) -> bool:
        model = self._model
        return start == "zero" or not model.embeddings.weight[model.token_id(start)].any()

    @property
    def _seen(self) -> dict[str, float]:
        """How far the gradient points along each direction, as a share of a random direction's."""
        found: dict[str, list[float]] = {"length": [], "mean": []}

        def use(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
            gradient, embeds = (each[batch.mask].cpu().double() for each in (gradients["logit"], embeds))
            for name, direction in ("length", embeds), ("mean", torch.ones_like(embeds)):
                chance = (gradient.norm(dim=1) * direction.norm(dim=1)).norm() / embeds.shape[1] ** 0.5
                found[name].append(float((gradient * direction).sum(dim=1).norm() / chance) if chance else 1.0)

        if "length" not in self._known:
            gradient_passes(task := probe(self._model), np.arange(len(task.examples)), ["logit"], use)
            self._known |= {name: max(shares) for name, shares in found.items()}
        return self._known
