"""Training with guided objectives, on texts or images."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from planted.data.rows import Row
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of
from planted.models.devices import switched_off
from planted.models.network import Network
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import Check, History, Recipe, fit
from planted.repairing.objectives import Guided, guided_loss, text_batch
from planted.studies.guided.choice import AUGMENTATIONS
from planted.studies.guided.image_files import Pictures
from planted.studies.guided.image_network import ImageNetwork

Lambdas = dict[str, float]  # each term's weight


def image_batch(model: ImageNetwork, pictures: Pictures, rows: Sequence[int], gradients: bool = True) -> Guided:
    def forward(inputs: Tensor) -> Tensor:
        return model(inputs.view(-1, *pictures.pixels.shape[1:]).permute(0, 3, 1, 2))

    inputs = model.inputs(pictures.pixels[rows]).permute(0, 2, 3, 1).flatten(1, 2).requires_grad_(gradients)
    masks, labels = (torch.tensor(part[rows], device=model.device) for part in (pictures.masks, pictures.labels))
    return Guided(forward, inputs, masks.flatten(1), ~masks.flatten(1), inputs.new_full((3,), -1), labels)


def second_derivatives(model: Network, lambdas: Lambdas) -> AbstractContextManager[None]:
    """The fused LSTM kernels have none."""
    needed = model.architecture == "lstm" and _on_attributions(lambdas)
    return switched_off(torch.backends.mkldnn, torch.backends.cudnn, when=needed)


def _on_attributions(lambdas: Lambdas) -> bool:
    return bool(set(lambdas) - set(AUGMENTATIONS))


def train_on_texts(
    model: Classifier, rows: list[Row], validation: dict[str, list[Row]], lambdas: Lambdas, recipe: Recipe
) -> History:
    """A row's spans mark what the model is to ignore."""
    held_out = {rule: model.encoder.encode(split) for rule, split in validation.items()}

    def validate(candidate: Classifier) -> dict[str, float]:
        return {
            rule: balanced_accuracy(correct(candidate, split), labels_of(split)) for rule, split in held_out.items()
        }

    return _fit(model, recipe, lambdas, rows, np.array([row.label for row in rows]), text_batch, validate)


def train_on_images(
    model: ImageNetwork, pictures: Pictures, held_out: dict[str, Pictures], lambdas: Lambdas, recipe: Recipe
) -> History:
    def validate(candidate: ImageNetwork) -> dict[str, float]:
        right = {
            rule: candidate.predict(split.pixels).argmax(axis=1) == split.labels for rule, split in held_out.items()
        }
        return {rule: balanced_accuracy(right[rule], split.labels) for rule, split in held_out.items()}

    def batch(model: ImageNetwork, rows: Sequence[int]) -> Guided:
        return image_batch(model, pictures, rows, _on_attributions(lambdas))

    return _fit(model, recipe, lambdas, list(range(len(pictures.labels))), pictures.labels, batch, validate)


def _fit(
    model: Network,
    recipe: Recipe,
    lambdas: Lambdas,
    rows: list[Any],
    labels: np.ndarray,
    batch: Callable[[Any, Sequence[Any]], Guided],
    validate: Callable[[Any], dict[str, float]],
) -> History:
    """The last epoch is kept: choosing among them would let one of the two rules in by the back door."""
    counts = np.bincount(labels, minlength=len(model.labels)).clip(1)
    weights = torch.tensor(counts.mean() / counts, dtype=torch.float32, device=model.device)

    def loss(model: Network, examples: Sequence[Any]) -> Tensor:
        return guided_loss(replace(batch(model, examples), class_weights=weights), lambdas)

    recipe = replace(recipe, keep_last=True)
    with second_derivatives(model, lambdas):
        return fit(model, lambda epoch: rows, loss, lambda each: Check(True, 0, validate(each)), recipe)
