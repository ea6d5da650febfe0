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
from planted.models.encoding import Example
from planted.models.network import Network
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import Check, History, Recipe, fit
from planted.repairing.objectives import GuidedBatch, guided_loss, text_batch
from planted.studies.guided.cfmnist import ImageSet
from planted.studies.guided.choice import AUGMENTATIONS
from planted.studies.guided.config import Fill
from planted.studies.guided.image_network import ImageNetwork

Lambdas = dict[str, float]  # each term's weight

_BLACK = -1  # in every channel of a network's input


def image_batch(model: ImageNetwork, images: ImageSet, indices: Sequence[int], gradients: bool = True) -> GuidedBatch:
    """Returns these images as a batch whose positions are pixels, and whose rationales are the objects.

    An objective on attributions needs `gradients` by the inputs.
    """
    _, height, width, channels = images.pixels.shape

    def forward(inputs: Tensor) -> Tensor:
        channels_last = inputs.view(-1, height, width, channels)
        return model(channels_last.permute(0, 3, 1, 2))

    channels_last = model.inputs(images.pixels[indices]).permute(0, 2, 3, 1)
    inputs = channels_last.flatten(1, 2).requires_grad_(gradients)  # (image, pixel, channel)
    on_object = torch.tensor(images.masks[indices], device=model.device).flatten(1)
    return GuidedBatch(
        forward=forward,
        inputs=inputs,
        rationale=on_object,
        rest=~on_object,
        fill=inputs.new_full((channels,), _BLACK),
        labels=torch.tensor(images.labels[indices], device=model.device),
    )


def with_other_pixels(batch: GuidedBatch) -> GuidedBatch:
    """Lets each image's rest be hidden by that of the image before it, and by the blank where that has its object."""
    rest_alone = torch.where(batch.rest[..., None], batch.inputs, batch.fill)
    return replace(batch, other_rest=rest_alone.roll(1, dims=0))


def with_other_tokens(batch: GuidedBatch) -> GuidedBatch:
    """Lets each token of the rest be hidden by a random one from the rest of the whole batch."""
    tokens = batch.inputs[batch.rest]
    shuffled = tokens[torch.randperm(len(tokens), device=tokens.device)]
    return replace(batch, other_rest=batch.inputs.index_put((batch.rest,), shuffled))


def second_derivatives(model: Network, lambdas: Lambdas) -> AbstractContextManager[None]:
    """Returns a context in which the model has the second derivatives that the terms need.

    The fused LSTM kernels have none, and are turned off for it.
    """
    is_needed = model.architecture == "lstm" and _constrains_attributions(lambdas)
    return switched_off(torch.backends.mkldnn, torch.backends.cudnn, when=is_needed)


def _constrains_attributions(lambdas: Lambdas) -> bool:
    """Returns whether any of the terms is a function of the model's gradient by its inputs."""
    return any(term not in AUGMENTATIONS for term in lambdas)


def train_on_texts(
    model: Classifier,
    rows: list[Row],
    validation: dict[str, list[Row]],
    lambdas: Lambdas,
    recipe: Recipe,
    fill: Fill = "blank",
) -> History:
    """Trains the model to ignore the rows' spans. `validation` has the rows for each rule that chooses lambda."""
    encoded_validation = {rule: model.encoder.encode(split) for rule, split in validation.items()}

    def validate(candidate: Classifier) -> dict[str, float]:
        accuracies = {}
        for rule, examples in encoded_validation.items():
            accuracies[rule] = balanced_accuracy(correct(candidate, examples), labels_of(examples))
        return accuracies

    def make_batch(network: Classifier, examples: Sequence[Example]) -> GuidedBatch:
        batch = text_batch(network, examples)
        return with_other_tokens(batch) if fill == "swap" else batch

    labels = np.array([row.label for row in rows])
    return _fit(model, recipe, lambdas, rows, labels, make_batch, validate)


def train_on_images(
    model: ImageNetwork,
    images: ImageSet,
    validation: dict[str, ImageSet],
    lambdas: Lambdas,
    recipe: Recipe,
    fill: Fill = "blank",
) -> History:
    """Trains the model to look at the objects alone. `validation` has the images for each rule that chooses lambda."""

    def validate(candidate: ImageNetwork) -> dict[str, float]:
        accuracies = {}
        for rule, split in validation.items():
            predicted = candidate.predict(split.pixels).argmax(axis=1)
            accuracies[rule] = balanced_accuracy(predicted == split.labels, split.labels)
        return accuracies

    def make_batch(network: ImageNetwork, indices: Sequence[int]) -> GuidedBatch:
        batch = image_batch(network, images, indices, gradients=_constrains_attributions(lambdas))
        return with_other_pixels(batch) if fill == "swap" else batch

    all_indices = list(range(len(images.labels)))
    return _fit(model, recipe, lambdas, all_indices, images.labels, make_batch, validate)


def _fit(
    model: Network,
    recipe: Recipe,
    lambdas: Lambdas,
    rows: list[Any],
    labels: np.ndarray,
    make_batch: Callable[[Any, Sequence[Any]], GuidedBatch],
    validate: Callable[[Any], dict[str, float]],
) -> History:
    """Trains on the guided loss with the classes weighted equally, and records `validate`'s figures for each epoch.

    The last epoch is kept. Choosing among the epochs would need one of the two rules that choose lambda, and so would
    favour that rule.
    """
    class_counts = np.bincount(labels, minlength=len(model.labels)).clip(min=1)
    class_weights = torch.tensor(class_counts.mean() / class_counts, dtype=torch.float32, device=model.device)

    def loss(network: Network, examples: Sequence[Any]) -> Tensor:
        batch = replace(make_batch(network, examples), class_weights=class_weights)
        return guided_loss(batch, lambdas)

    def check(candidate: Network) -> Check:
        return Check(True, 0, validate(candidate))  # every epoch passes, and none scores above another

    with second_derivatives(model, lambdas):
        return fit(model, lambda epoch: rows, loss, check, replace(recipe, keep_last=True))
