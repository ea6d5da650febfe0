"""Turning a model's outputs into its decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from planted.config.subjects import Threshold
from planted.data.rows import Problem
from planted.errors import PlantedError, suggest
from planted.models.links import Link, linked

_ROUNDING = 1e-12  # a probability that equals its threshold still reaches it after the trip through log-odds


@dataclass(frozen=True)
class Predictions:
    """A model's outputs and decisions. Both arrays are (text, label), and indexing selects texts.

    `decisions` is True for each label that the model gives. A text that got no answer has NaN logits and no label.
    """

    logits: np.ndarray
    decisions: np.ndarray

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, texts: Any) -> "Predictions":
        return Predictions(self.logits[texts], self.decisions[texts])

    @property
    def answered(self) -> np.ndarray:
        """Says for each text whether the model answered."""
        return ~np.isnan(self.logits).any(axis=-1)

    @property
    def leading(self) -> np.ndarray:
        """Gives each text's likeliest label among those that it got, or among all if it got none."""
        without_label = ~self.decisions.any(axis=-1, keepdims=True)
        candidates = self.decisions | without_label
        return np.where(candidates, self.logits, -np.inf).argmax(axis=-1)

    @classmethod
    def stack(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Joins the predictions of single texts, or of batches."""
        logits = np.vstack([part.logits for part in parts])
        decisions = np.vstack([part.decisions for part in parts])
        return cls(logits, decisions)


def decide(logits: np.ndarray, problem: Problem, link: Link, thresholds: Mapping[int, float]) -> np.ndarray:
    """Returns the (text, label) decisions that follow from the logits and from some labels' thresholds.

    Without thresholds, a classifier takes the largest logit, and a multi-label model every positive one. A class with
    a threshold is taken when it reaches it, and never otherwise. A regressor gives no label.
    """
    if problem == "regression":
        return np.zeros(logits.shape, dtype=bool)
    scores = linked(logits, link)
    if problem == "multi_label":
        decisions = logits > 0
        for label, threshold in thresholds.items():
            decisions[:, label] = scores[:, label] >= threshold - _ROUNDING
        return decisions
    ranking = logits.astype(np.float64)
    for label, threshold in thresholds.items():
        ranking[:, label] = np.where(scores[:, label] >= threshold - _ROUNDING, np.inf, -np.inf)
    return one_hot(ranking.argmax(axis=1), logits.shape[1])


def one_hot(labels: np.ndarray | Sequence[int], count: int) -> np.ndarray:
    """Returns (text, label) decisions from each text's one label."""
    return np.asarray(labels)[:, None] == np.arange(count)


def thresholds_by_index(threshold: Threshold, labels: list[str], problem: Problem, link: Link) -> dict[int, float]:
    """Checks a user's threshold against a model, and returns the threshold of each label that it covers."""
    if isinstance(threshold, Mapping):
        thresholds = {_index_of(name, labels): value for name, value in threshold.items()}
    elif problem != "classes":
        thresholds = dict.fromkeys(range(len(labels)), threshold)
    elif len(labels) == 2:
        thresholds = {1: threshold}
    else:
        raise PlantedError(
            f"The model has {len(labels)} classes. Name the one that the threshold is for, as in "
            f"{labels[-1]}={threshold:g}, or {{'{labels[-1]}': {threshold:g}}} in Python."
        )
    if problem == "classes" and len(thresholds) != 1:
        raise PlantedError("A model that gives each text one class takes a threshold for one class. Name only that.")
    for value in thresholds.values():
        if link != "identity" and not 0 < value < 1:
            raise PlantedError(f"The threshold is {value:g}, and the model gives probabilities. Give one from 0 to 1.")
    return thresholds


def _index_of(name: str, labels: list[str]) -> int:
    """Returns the index of the label that a threshold names. Refuses a name that is no label."""
    if name not in labels:
        raise PlantedError(f"The threshold is for '{name}', which is no label of the model. {suggest(name, labels)}")
    return labels.index(name)
