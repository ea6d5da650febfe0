"""Detects methods whose scores, on a given model, are only rounding error.

A norm right after the word embeddings hides their length from the model, and a LayerNorm also hides their mean. The
gradient then has no component along that direction, and a method that measures that component ranks noise.
"""

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import gradient_passes
from planted.methods.precision_policy import ProbeResults, probe_task
from planted.models.subjects.classifier import Batch, Classifier

_MIN_ALIGNMENT = 0.05  # as a share of what a random direction would give


class VanishingGradientCheck:
    """Says which methods measure a component of the gradient that this model normalises away."""

    def __init__(self, model: Classifier, probe_results: ProbeResults) -> None:
        """The measurement is made at most once, and kept in `probe_results`."""
        self._model = model
        self._probe_results = probe_results

    def of(self, method: Method) -> str | None:
        """Returns the warning for a method whose scores vanish on this model, or None."""
        if method.options.get("reduction") == "mean" and self._vanishes_along("mean"):
            return "vanishing: the model normalises the mean of an embedding away, so this ranks rounding noise"
        if self._starts_from_zero(method) and self._vanishes_along("length"):
            return "vanishing: the model normalises an embedding's length away, so a path from zero shows nothing"
        return None

    def _starts_from_zero(self, method: Method) -> bool:
        """Says whether the method multiplies the gradient by the whole embedding, as from a baseline of zeros."""
        baseline = method.options.get("baseline")
        if method.name.startswith("gxi-") or baseline == "zero":
            return True
        if baseline is None:
            return False
        baseline_embedding = self._model.embeddings.weight[self._model.token_id(baseline)]
        return not baseline_embedding.any()

    def _vanishes_along(self, direction: str) -> bool:
        """Says whether the gradient has next to no component along the direction `length` or `mean`."""
        if not self._probe_results.gradient_alignment:
            self._probe_results.gradient_alignment = _measure_alignments(self._model)
        return self._probe_results.gradient_alignment[direction] < _MIN_ALIGNMENT


def _measure_alignments(model: Classifier) -> dict[str, float]:
    """Returns how far the gradient points along the embeddings (`length`) and along a vector of ones (`mean`).

    Each value is the largest over the batches of probe texts.
    """
    along_length = []
    along_mean = []

    def collect(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
        token_gradients = gradients["logit"][batch.mask].cpu().double()
        token_embeds = embeds[batch.mask].cpu().double()
        along_length.append(_alignment(token_gradients, token_embeds))
        along_mean.append(_alignment(token_gradients, torch.ones_like(token_embeds)))

    task = probe_task(model)
    gradient_passes(task, np.arange(len(task.examples)), ["logit"], collect)
    return {"length": max(along_length), "mean": max(along_mean)}


def _alignment(gradients: Tensor, directions: Tensor) -> float:
    """Returns how far (token, dim) gradients point along their directions, relative to random ones of equal length."""
    dimensions = directions.shape[1]
    by_chance = (gradients.norm(dim=1) * directions.norm(dim=1)).norm() / dimensions**0.5
    if not by_chance:
        return 1.0
    dot_products = (gradients * directions).sum(dim=1)
    return float(dot_products.norm() / by_chance)
