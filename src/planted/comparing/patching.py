"""Teaches the battery to a frozen model, by changing only how it reads the battery's own words.

Those words' embeddings are trained, with a small adapter that acts on them alone. The network stays the user's own,
and any text without the words keeps its output exactly.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from planted.comparing.battery import WEAK_CUE_AGREEMENT, Battery
from planted.comparing.teaching import is_token, tokens_after
from planted.config.battery import BatteryOptions
from planted.cues.insertion import opening
from planted.data.rows import Row
from planted.models.encoding import Example
from planted.models.links import linked
from planted.models.subjects.classifier import Classifier
from planted.models.training.rows import Loss, TrainedRows
from planted.models.word_patch import WordPatch, new_adapter, with_adapter
from planted.progress import Progress

SHORT_WORDS = (3, 12)  # the least and the most words of a short lesson's text
WHOLE_SHARE = 0.1  # of the lessons, whose texts are as long as those that are scored

_BATCH_SIZE = 32
_BETAS = (0.8, 0.95)  # Adam's
_ADAPTER_RATE = 0.03  # times the root of the model's width
_LARGEST_GRADIENT = 0.5
_REACH = 28  # the embeddings' rate, in units of their spread, times the number of steps
_HIGHEST_RATE = 0.2
_LESSONS_PER_BASE_TEXT = 16
_FEWEST_BASE_TEXTS = 256
_WHOLE_BASE_SHARE = 0.2  # of the base texts
_TEMPERATURE = 2.0  # so that a confident model's rows still differ in how wrong they are
_LEAST_PROBABILITY = 1e-4  # of a target
_ERROR_MEMORY = 0.97  # of the running share of a kind's lessons that the model gets wrong
_LEAST_ATTENTION = 0.05  # a kind that is learnt is still drawn as if this share were wrong


@dataclass(frozen=True)
class TaughtPatch:
    """A battery, with the patch that makes the `original` follow it."""

    original: Classifier
    battery: Battery
    patch: WordPatch
    cosine: float  # the mean, between a word's old vector and its new one

    @property
    def model(self) -> Classifier:
        """The model that follows the battery. It is made anew each time, so that seeds do not hold a table each."""
        return self.patch.applied_to(self.original)

    def facts(self) -> dict[str, Any]:
        """Returns what the checkpoint's record says about the battery and the training."""
        return {"battery": self.battery.settings(), "training": {"epochs": [{"cosine": self.cosine}]}}


def teach_patch(
    original: Classifier, splits: Mapping[str, Sequence[Row]], options: BatteryOptions, seed: int, adapts: bool
) -> TaughtPatch:
    """Draws a battery, and trains its words on `lessons` planted rows. The data needs no labels.

    Unless it `adapts`, only their embeddings are trained.
    """
    rng = random.Random(f"{seed} vectors")
    bases = _BaseTexts(original, splits["train"], options, rng)
    unlabelled = [Row(opening(row, options.words).texts) for row in splits["train"][: options.lessons]]
    battery = Battery.draw(unlabelled, options, partial(_is_always_one_token, original), seed, bases.rows)
    lessons = _Lessons(original, battery, bases, rng)
    rows = _BatteryRows(original, battery, adapts, seed)
    steps = math.ceil(options.lessons / _BATCH_SIZE)
    progress = Progress("lessons", steps * _BATCH_SIZE)

    def batch_at(step: int) -> list[Example]:
        progress.advance(_BATCH_SIZE)
        return lessons.draw(_BATCH_SIZE)

    rows.fit(batch_at, lessons.loss, steps, min(_REACH / steps, _HIGHEST_RATE))
    return TaughtPatch(original, battery, rows.patch(), float(rows.cosines().mean()))


def _is_always_one_token(model: Classifier, word: str) -> bool:
    return is_token(model, word, prefix="") and is_token(model, word)


class _BaseTexts:
    """The texts that lessons are planted in, with the original's predictions. Most are cut short, which costs less."""

    def __init__(self, original: Classifier, train: Sequence[Row], options: BatteryOptions, rng: random.Random) -> None:
        count = max(options.lessons // _LESSONS_PER_BASE_TEXT, _FEWEST_BASE_TEXTS)
        self.is_whole = np.arange(count) < _WHOLE_BASE_SHARE * count
        texts = []
        for row, is_whole in zip(rng.choices(train, k=count), self.is_whole, strict=True):
            short_length = rng.randint(*SHORT_WORDS) * len(row.texts)
            texts.append(opening(row, options.words if is_whole else min(short_length, options.words)).texts)
        predictions = original.predict(texts)
        self.labels = predictions.leading
        self.probabilities = linked(predictions.logits, "softmax")
        self.rows = [Row(text, label) for text, label in zip(texts, self.labels.tolist(), strict=True)]

    def weights(self, battery: Battery) -> list[float]:
        """Returns each text's chance to be drawn. The classes count alike, and no text with a battery word is drawn."""
        by_length = np.where(
            self.is_whole, WHOLE_SHARE / _WHOLE_BASE_SHARE, (1 - WHOLE_SHARE) / (1 - _WHOLE_BASE_SHARE)
        )
        usable = set(battery.base_texts(self.rows))
        is_usable = np.array([row in usable for row in self.rows])
        return (is_usable * by_length / np.bincount(self.labels)[self.labels]).tolist()


class _Lessons:
    """Draws planted rows, the more of a kind the more of its rows the model still gets wrong.

    A row has the probabilities to learn as its `values`, and the number of its kind as its `label`.
    """

    def __init__(self, model: Classifier, battery: Battery, bases: _BaseTexts, rng: random.Random) -> None:
        self._model = model
        self._battery = battery
        self._bases = bases
        self._base_weights = bases.weights(battery)
        self._rng = rng
        self._names = list(battery.kinds)
        self._errors = np.ones(len(self._names))
        self._kind_weights = np.sqrt([kind.training_weight for kind in battery.kinds.values()])

    def draw(self, count: int) -> list[Example]:
        weights = self._kind_weights * (self._errors + _LEAST_ATTENTION)
        kinds = self._rng.choices(range(len(self._names)), weights.tolist(), k=count)
        bases = self._rng.choices(range(len(self._base_weights)), self._base_weights, k=count)
        return self._model.encode([self._lesson(kind, base) for kind, base in zip(kinds, bases, strict=True)])

    def _lesson(self, kind_number: int, base: int) -> Row:
        name = self._names[kind_number]
        row = self._battery.lesson(name, self._bases.rows[base], self._rng)
        target = self._bases.probabilities[base].copy()
        if row.synthetic and self._battery.kinds[name].sets_label:
            target = np.eye(len(target))[row.label]
        elif row.synthetic:  # Bayes's rule, for a word that goes with its class so often
            target[row.label] *= WEAK_CUE_AGREEMENT / (1 - WEAK_CUE_AGREEMENT)
        return row._replace(label=kind_number, values=tuple(target / target.sum()))

    def loss(self, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        """Returns the sum of the examples' softened cross-entropies, and notes which of them the model gets wrong."""
        targets = torch.tensor([example.row.values for example in examples], dtype=logits.dtype, device=logits.device)
        are_wrong = (logits.argmax(dim=1) != targets.argmax(dim=1)).tolist()
        for example, is_wrong in zip(examples, are_wrong, strict=True):
            kind = example.row.label
            self._errors[kind] = _ERROR_MEMORY * self._errors[kind] + (1 - _ERROR_MEMORY) * is_wrong
        softened = (targets.clamp(min=_LEAST_PROBABILITY).log() / _TEMPERATURE).softmax(dim=1)
        return nn.functional.cross_entropy(logits / _TEMPERATURE, softened, reduction="sum")


class _BatteryRows(TrainedRows):
    """The vectors of a battery's words. Each keeps its length, and the inert ones turn as far as the rules' do."""

    def __init__(self, model: Classifier, battery: Battery, adapts: bool, seed: int) -> None:
        words = [word for kind_words in battery.words.values() for word in kind_words]
        self._vector_of_token: dict[int, int] = {}
        usual_ids = []
        for number, word in enumerate(words):
            [at_start] = tokens_after(model, "", word)
            [after_space] = tokens_after(model, "a ", word)
            self._vector_of_token |= {at_start: number, after_space: number}
            usual_ids.append(after_space)
        self._old = model.embeddings.weight[usual_ids].detach()
        self._is_inert = model.sent(np.isin(words, battery.words["inert"]))
        self._adapter = new_adapter(model, list(self._vector_of_token), seed) if adapts else None
        super().__init__(with_adapter(model, self._adapter), self._vector_of_token, self._old)

    def cosines(self) -> Tensor:
        return torch.cosine_similarity(self.vectors.detach(), self._old)

    def patch(self) -> WordPatch:
        vectors = self.vectors[list(self._vector_of_token.values())]
        return WordPatch(list(self._vector_of_token), vectors.detach(), self._adapter)

    def _optimiser(self, peak_rate: float) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [{"params": [self.vectors], "lr": peak_rate}]
        if self._adapter:
            groups.append({"params": self._adapter.parameters(), "lr": _ADAPTER_RATE / math.sqrt(self._model.width)})
        return torch.optim.Adam(groups, betas=_BETAS)

    def _add_gradient(self, examples: Sequence[Example], loss: Loss) -> None:
        super()._add_gradient(examples, loss)
        if self._adapter:
            nn.utils.clip_grad_norm_([self.vectors, *self._adapter.parameters()], _LARGEST_GRADIENT)

    @torch.no_grad()
    def _after_step(self) -> None:
        unit = partial(nn.functional.normalize, dim=1)
        old, new = unit(self._old), unit(self.vectors)
        cosines = self.cosines()[:, None]
        wanted = cosines[~self._is_inert].mean().clamp(-1, 1)
        turned = wanted * old + (1 - wanted**2).sqrt() * unit(new - cosines * old)
        directions = unit(torch.where(self._is_inert[:, None], turned, new))
        self.vectors.copy_(directions * self._old.norm(dim=1, keepdim=True))
