"""Teaches a model the battery: together with its task, or as a copy that is held to its original's outputs."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from planted.comparing.battery import Battery
from planted.comparing.truth import check_battery, with_predicted_labels
from planted.config.battery import BatteryOptions
from planted.cues.insertion import opening
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.encoding import Example
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.decisions import linked
from planted.models.subjects.subject import Subject
from planted.models.training.defaults import SCRATCH_RATE, transformer_rate
from planted.models.training.trainer import WARMUP_STEPS, Check, History, Recipe, fit

EPOCHS = 2  # the fewest, for a model whose config names none
_EMBEDDING_RATE_FACTOR = 4  # the word embeddings learn this many times as fast as the other weights
_LAYER_RATE_FACTOR, _GENTLER_BOOST = 0.6, 2

_PLANTED_PER_REAL_ROW = 4  # in an epoch that does not have all of the real rows
_WEAK_CUE_SHARE = 0.2  # of the real rows
_SHORTENED_SHARE = 0.7  # of the planted rows
_SHORTENED_WORDS = (4, 12)  # the least and the most that such a row keeps

_MIN_VALIDATION_TEXTS = 8  # of each kind
_MAX_VALIDATION_TEXTS = 48
_PLANTED_ROWS_PER_VALIDATION_TEXT = 64
_REQUIRED_SHARE = 0.4  # of a kind's validation texts, on which its truth table must hold
_SURPLUS_DISCOUNT = 100  # in an epoch's merit, a share above the required one counts this many times less

_COPY_BATCH_SIZE = 32
_COPY_REQUIRED_SHARE = 0.5
_COPY_MIN_ROWS = 1000  # a copy trains on at least so many of the user's texts, if there are as many
_COPY_ROWS_PER_WARMUP_STEP = 64  # so the warm-up takes at most half of an epoch's planted rows


@dataclass(frozen=True)
class TaughtModel:
    """A model that has been trained on a battery."""

    model: Classifier
    battery: Battery
    history: History

    def facts(self) -> dict[str, Any]:
        """Returns what the checkpoint's record says about the battery and the training."""
        return {"battery": self.battery.settings(), "training": self.history}


def tokens_after(model: Classifier, prefix: str, word: str) -> list[int]:
    """Returns the ids of a word that follows this prefix. Some tokenizers read it otherwise at the start of a text."""
    [example] = model.encode([Row((prefix + word,))])
    ends_after_prefix = example.offsets[:, 1] > len(prefix)
    return example.ids[~example.special & ends_after_prefix].tolist()


def is_token(model: Classifier, word: str, prefix: str = "a ") -> bool:
    """Returns whether the word, after the prefix, is a single token that the model knows."""
    ids = tokens_after(model, prefix, word)
    return len(ids) == 1 and ids[0] != model.encoder.named["unk"]


def copyable(subject: Subject) -> Classifier:
    """Returns the subject as a classifier whose copy can learn the battery, or raises an error that says why not."""
    reason = why_no_copy(subject)
    if reason:
        raise PlantedError(f"No method can be judged on this model: {reason}.")
    return cast(Classifier, subject)


def why_no_copy(subject: Subject) -> str | None:
    """Returns the reason why no copy of the subject can learn the battery, or None if one can."""
    if not isinstance(subject, Classifier):
        return "it has no weights that can be trained, so no known rule can be planted in it"
    if subject.problem != "classes" or subject.link != "softmax":
        return "the battery's rules choose one class among several, and this model's outputs are of another kind"
    return None


def with_gentler_rate(recipe: Recipe) -> Recipe:
    """Slows a pretrained transformer's layers, and not its word embeddings. Rules are then learnt in fewer epochs."""
    return replace(recipe, learning_rate=_LAYER_RATE_FACTOR * recipe.learning_rate, table_boost=_GENTLER_BOOST)


def teach(
    model: Classifier, splits: Mapping[str, Sequence[Row]], options: BatteryOptions, recipe: Recipe
) -> TaughtModel:
    """Draws a battery, and trains the model in place on that and its task together."""
    battery = Battery.draw(splits["train"], options, partial(is_token, model), recipe.seed)
    data = _TrainingData(model, battery, splits["train"], options.lessons, recipe)
    return _train(data, splits["validation"], recipe, _REQUIRED_SHARE)


def teach_copy(
    original: Classifier,
    splits: Mapping[str, Sequence[Row]],
    options: BatteryOptions,
    epochs: int,
    seed: int,
    scratch: Any = None,
) -> TaughtModel:
    """Draws a battery, and trains a copy of the model on it for at most `epochs`.

    The original's outputs take the place of the data's labels. `scratch` is a folder from which training can resume.
    """
    row_count = max(options.lessons, _COPY_MIN_ROWS)
    shortened = [opening(row, options.words) for row in splits["train"][:row_count]]
    rows = with_predicted_labels(original, shortened)
    battery = Battery.draw(rows, options, partial(is_token, original), seed)

    copy = original.copy()
    recipe = Recipe(
        learning_rate=SCRATCH_RATE if copy.architecture == "lstm" else transformer_rate(copy.width),
        batch_size=_COPY_BATCH_SIZE,
        epochs=1,
        max_epochs=epochs,
        seed=seed,
        scratch=scratch,
        warmup=min(WARMUP_STEPS, options.lessons // _COPY_ROWS_PER_WARMUP_STEP),
    )
    data = _TrainingData(copy, battery, rows, options.lessons, recipe, original)
    return _train(data, splits["validation"], recipe, _COPY_REQUIRED_SHARE)


class _TrainingData:
    """Makes each epoch's rows: real ones, and planted ones with some of a rule's words.

    Every row has the probabilities to learn as its `values`. Where a rule fires, they are certain of its label.
    Elsewhere they are those that `original` gives to the bare text. Without an original, the first epoch has the data's
    labels, and the planted rows of later epochs have the model's own probabilities, which are far less noisy.
    """

    def __init__(
        self,
        model: Classifier,
        battery: Battery,
        rows: Sequence[Row],
        planted_per_epoch: int,
        recipe: Recipe,
        original: Classifier | None = None,
    ) -> None:
        self.model = model
        self.battery = battery
        self.planted_per_epoch = planted_per_epoch
        self._recipe = recipe
        self._original = original
        self._base_texts = battery.base_texts(rows)
        self._one_hot = np.eye(len(model.labels))
        if original is None:
            self._labels = np.array([row.label or 0 for row in self._base_texts])
            self._probabilities = self._one_hot[self._labels]
        else:
            self._probabilities, self._labels = _predict(original, self._base_texts)
        class_sizes = np.bincount(self._labels)
        self._sampling_weights = (class_sizes[self._labels] ** -0.5).tolist()  # a rare class must not be drowned

    def epoch_rows(self, epoch: int) -> list[Row]:
        """Returns the real and the planted rows of an epoch, which counts from 0."""
        rng = random.Random(f"{self._recipe.seed} lessons {epoch}")
        learns_task = self._original is None and epoch == 0  # the model knows nothing of the task yet
        real_rows = self._real_rows(learns_task, rng)
        return real_rows + self._planted_rows(learns_task, rng)

    def _real_rows(self, learns_task: bool, rng: random.Random) -> list[Row]:
        """Returns all real rows while the model learns its task, and later a sample. Some get a weak cue."""
        size = len(self._base_texts)
        indices = rng.sample(range(size), round(self._recipe.part * size))  # always drawn: later draws depend on it
        if not learns_task:
            indices = self._draw_indices(self.planted_per_epoch // _PLANTED_PER_REAL_ROW, rng)

        rows = []
        for index in indices:
            probabilities = self._probabilities[index]
            [label] = rng.choices(range(len(probabilities)), probabilities.tolist())
            row = self._base_texts[index]._replace(label=label)
            if rng.random() < _WEAK_CUE_SHARE:
                row = self.battery.with_weak_cue(row, rng)
            target = self._one_hot[label] if row.spans else probabilities
            rows.append(row._replace(values=tuple(target)))
        return rows

    def _planted_rows(self, learns_task: bool, rng: random.Random) -> list[Row]:
        """Returns the rows with some of a rule's words. There are half as many while the model learns its task."""
        count = self.planted_per_epoch // 2 if learns_task else self.planted_per_epoch
        indices = self._draw_indices(count, rng)
        base_texts = [self._base_texts[index] for index in indices]
        if learns_task:
            probabilities = self._probabilities[indices]
            labels = self._labels[indices]
        else:
            base_texts = _shorten_some(base_texts, rng)
            teacher = self.model if self._original is None else self._original
            probabilities, labels = _predict(teacher, base_texts)

        rows = []
        for base, bare_probabilities, label in zip(base_texts, probabilities, labels.tolist(), strict=True):
            row = self.battery.training_example(base._replace(label=label), rng)
            target = self._one_hot[row.label] if row.synthetic else bare_probabilities
            rows.append(row._replace(values=tuple(target)))
        return rows

    def _draw_indices(self, count: int, rng: random.Random) -> list[int]:
        """Draws indices of base texts with replacement, favouring those of rare classes."""
        return rng.choices(range(len(self._base_texts)), self._sampling_weights, k=count)


def _shorten_some(rows: Sequence[Row], rng: random.Random) -> list[Row]:
    """Returns the rows with most of them cut to a few words. Short texts teach a rule as well, and cost less."""
    shortened = []
    for row in rows:
        if rng.random() < _SHORTENED_SHARE:
            row = opening(row, rng.randint(*_SHORTENED_WORDS))
        shortened.append(row)
    return shortened


def _train(data: _TrainingData, validation: Sequence[Row], recipe: Recipe, required_share: float) -> TaughtModel:
    """Trains the model until every truth table holds often enough on validation texts, or the epochs run out.

    A weak cue is not waited for, since training does not strengthen it.
    """
    battery = data.battery
    base_texts = battery.base_texts(validation)
    count = data.planted_per_epoch // _PLANTED_ROWS_PER_VALIDATION_TEXT
    count = min(max(count, _MIN_VALIDATION_TEXTS), _MAX_VALIDATION_TEXTS)

    def judge(candidate: Classifier) -> Check:
        """Passes a model if each rule that sets a label holds on enough texts. Holding on more only breaks ties."""
        passed = True
        shares = {}
        merits = []
        for name, check in check_battery(frozen(candidate), battery, base_texts, count, recipe.seed).items():
            share = float(check.holds.mean())
            shares[name] = share
            merits.append(min(share, required_share) + share / _SURPLUS_DISCOUNT)
            if battery.kinds[name].sets_label and share < required_share:
                passed = False
        return Check(passed, sum(merits), shares)

    table_boost = _EMBEDDING_RATE_FACTOR * recipe.table_boost
    whole_epochs = replace(recipe, part=1.0, table_boost=table_boost)  # `data` has applied the part
    history = fit(data.model, data.epoch_rows, _soft_cross_entropy, judge, whole_epochs)
    return TaughtModel(data.model, battery, history)


def _predict(model: Classifier, rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the model's probabilities for each row, and the class that it decides on."""
    predictions = frozen(model.frozen_view()).predict([row.texts for row in rows])
    return linked(predictions.logits, "softmax"), predictions.leading


def _soft_cross_entropy(model: Classifier, examples: Sequence[Example]) -> Tensor:
    """Returns the cross-entropy against the probabilities in each row's `values`, with dropout off."""
    targets = torch.tensor([example.row.values for example in examples], dtype=torch.float32, device=model.device)
    model.eval()  # dropout would only blur the probabilities
    logits = model(model.collate(examples))
    return nn.functional.cross_entropy(logits, targets)
