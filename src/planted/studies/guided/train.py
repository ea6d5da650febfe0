"""The train stage: one objective at one lambda, which is given or is chosen from a sweep. It opens no test file."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from planted.config.parts import Model
from planted.data.rows import read_rows
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of
from planted.models.classifier import Classifier
from planted.models.devices import switched_off, training_precision
from planted.models.encoding import Example
from planted.models.images import ImageNetwork
from planted.models.network import Network
from planted.models.trainer import Check, fit
from planted.store.files import RECORD, read_record, write_folder
from planted.store.jobs import Job
from planted.studies.guided.cfmnist import SIZE, Pictures, read_pictures
from planted.studies.guided.choice import AUGMENTATIONS, chosen_lambdas
from planted.studies.guided.objectives import Guided, guided_loss
from planted.studies.placing import claim_device, placed
from planted.studies.training import recipe_for, start, store

_VALIDATION = {"in_distribution": "validation", "randomised": "validation_randomised"}


def run(job: Job) -> None:
    lambdas = job.settings.get("lambdas", {})
    if "rule" in job.settings:
        sweep = [read_record(job.input(name)) for name in job.inputs if name.startswith("sweep")]
        lambdas = chosen_lambdas(sweep, job.settings["rule"])
    if "other_rule" in job.inputs and (other := read_record(job.input("other_rule")))["lambdas"] == lambdas:
        with write_folder(job.path, other | {"settings": job.settings, "inputs": job.inputs}) as folder:
            shutil.copytree(job.input("other_rule"), folder, ignore=shutil.ignore_patterns(RECORD), dirs_exist_ok=True)
    elif Model(**job.context["model"]).reads_images:
        _on_images(job, lambdas)
    else:
        _on_texts(job, lambdas)


def text_batch(model: Classifier, examples: Sequence[Example]) -> Guided:
    batch = model.collate(examples)
    rest = torch.zeros_like(batch.mask)
    rest[batch.mask] = torch.from_numpy(np.concatenate([example.planted >= 0 for example in examples])).to(model.device)
    fill = model.embeddings(torch.tensor([model.token_id(model.blank)], device=model.device))[0]
    labels = torch.from_numpy(labels_of(examples)).to(model.device)
    inputs = model.embeddings(batch.ids)
    return Guided(lambda embeds: model.logits(embeds, batch), inputs, ~batch.special & ~rest, rest, fill, labels)


def image_batch(model: ImageNetwork, pictures: Pictures, rows: Sequence[int], gradients: bool = True) -> Guided:
    def forward(inputs: Tensor) -> Tensor:
        return model(inputs.view(-1, SIZE, SIZE, 3).permute(0, 3, 1, 2))

    inputs = model.inputs(pictures.pixels[rows]).permute(0, 2, 3, 1).flatten(1, 2).requires_grad_(gradients)
    masks, labels = (torch.tensor(part[rows], device=model.device) for part in (pictures.masks, pictures.labels))
    return Guided(forward, inputs, masks.flatten(1), ~masks.flatten(1), inputs.new_full((3,), -1), labels)


def second_derivatives(model: Network, lambdas: dict[str, float]) -> AbstractContextManager[None]:
    """The fused LSTM kernels have none."""
    needed = model.architecture == "lstm" and _on_attributions(lambdas)
    return switched_off(torch.backends.mkldnn, torch.backends.cudnn, when=needed)


def _on_attributions(lambdas: dict[str, float]) -> bool:
    return bool(set(lambdas) - set(AUGMENTATIONS))


def _on_texts(job: Job, lambdas: dict[str, float]) -> None:
    split = job.input("split")
    model, rows = start(job, read_record(split)["new_tokens"]), read_rows(split / "train.parquet")
    held_out = {rule: model.encoder.encode(read_rows(split / f"{name}.parquet")) for rule, name in _VALIDATION.items()}

    def validate(candidate: Classifier) -> dict[str, float]:
        return {rule: balanced_accuracy(correct(candidate, own), labels_of(own)) for rule, own in held_out.items()}

    _fit(job, model, lambdas, rows, np.array([row.label for row in rows]), text_batch, validate)


def _on_images(job: Job, lambdas: dict[str, float]) -> None:
    split, device = job.input("split"), claim_device(job)
    torch.manual_seed(job.settings["seed"])
    model = placed(job, device, ImageNetwork(job.context["model"]["architecture"], read_record(split)["labels"]))
    pictures, held_out = (
        read_pictures(split, "train"),
        {rule: read_pictures(split, name) for rule, name in _VALIDATION.items()},
    )

    def validate(candidate: ImageNetwork) -> dict[str, float]:
        right = {rule: candidate.predict(own.pixels).argmax(axis=1) == own.labels for rule, own in held_out.items()}
        return {rule: balanced_accuracy(right[rule], own.labels) for rule, own in held_out.items()}

    def batch(model: ImageNetwork, rows: Sequence[int]) -> Guided:
        return image_batch(model, pictures, rows, _on_attributions(lambdas))

    _fit(job, model, lambdas, list(range(len(pictures.labels))), pictures.labels, batch, validate)


def _fit(
    job: Job,
    model: Network,
    lambdas: dict[str, float],
    rows: list[Any],
    labels: np.ndarray,
    batch: Callable[[Any, Sequence[Any]], Guided],
    validate: Callable[[Any], dict[str, float]],
) -> None:
    """The last epoch is kept: choosing among them would let one of the two rules in by the back door."""
    counts = np.bincount(labels, minlength=len(model.labels)).clip(1)
    weights = torch.tensor(counts.mean() / counts, dtype=torch.float32, device=model.device)

    def loss(model: Network, examples: Sequence[Any]) -> Tensor:
        return guided_loss(replace(batch(model, examples), class_weights=weights), lambdas)

    recipe, precision = replace(recipe_for(job, model, len(rows)), keep_last=True), training_precision(model.device)
    with second_derivatives(model, lambdas):
        history = fit(model, lambda epoch: rows, loss, lambda each: Check(True, 0, validate(each)), recipe, job.scratch)
    store(job, model, lambdas=lambdas, validation=history["epochs"][-1], training=history, precision=precision)
