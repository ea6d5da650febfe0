"""A repair that trains the model's layers, on the rows that a strategy makes."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from planted.data.rows import Row
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import Check, Recipe, fit
from planted.repairing.cues import words_of_cue
from planted.repairing.strategies import STRATEGIES, TrainingData, loss

BATCH = 32  # rows in a step
_EPOCH = 75  # steps between two looks at which cues still work
_CUE_RATE_FACTOR = 20  # the cues' own embeddings learn this many times as fast as the layers


def fit_layers(
    original: Classifier, strategy: str, data: TrainingData, steps: int, rate: float, seed: int, scratch: Any
) -> Classifier:
    """Returns a trained copy of the model. `scratch` is a folder from which training can resume."""
    student = original.copy()
    epochs = math.ceil(steps / _EPOCH)
    recipe = Recipe(rate, BATCH, epochs, epochs, seed, keep_last=True, scratch=scratch, warmup=steps // 10)
    words = [word for cue in data.cues for word in words_of_cue(cue)]
    if words:
        recipe = replace(recipe, table_boost=_CUE_RATE_FACTOR)
        _free_only(student, words)

    def rows(epoch: int) -> list[Row]:
        rng = random.Random(f"{seed} {strategy} {epoch}")
        return STRATEGIES[strategy](data, student, BATCH * steps // epochs, rng)

    fit(student, rows, loss, lambda _: Check(True, 0, {}), recipe)
    return student


def _free_only(student: Classifier, words: Sequence[str]) -> None:
    """Of the word embeddings, only the cues' own may move. They then can move fast."""
    tokens: set[int] = set()
    for word in words:
        for spelling in word, word.lower(), word.title(), word.upper():
            for gap in "", " ":
                tokens.update(student.encoder.backend.encode(gap + spelling, add_special_tokens=False).ids)
    free = torch.zeros_like(student.embeddings.weight[:, :1])
    free[sorted(tokens - {student.encoder.named["unk"]})] = 1

    def masked(gradient: torch.Tensor) -> torch.Tensor:
        if not gradient.is_sparse:
            return gradient * free
        gradient = gradient.coalesce()
        gradient.values().mul_(free[gradient.indices()[0]])
        return gradient

    student.embeddings.weight.register_hook(masked)
