"""Targets, which turn a subject's outputs into the one number that is explained."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from planted.errors import PlantedError, suggest
from planted.models.links import Link, linked

Wanted = str | int | Sequence[str | int] | None  # a label by name or index, or two; None is the predicted one


class Target(NamedTuple):
    """The `logit` or `prob` of each row's label, less that of `against`. A regressor's `prob` is its output."""

    link: Link = "softmax"
    against: int | None = None  # the index of a label to contrast with
    odds: bool = False  # the logits are the log-odds of classes that exclude one another

    def value(self, logits: np.ndarray, labels: np.ndarray | int, output: str) -> np.ndarray:
        """Returns the explained number for each row of logits, in float64. `output` is `logit` or `prob`."""
        values = linked(logits, self.link if output == "prob" else "identity")
        if self.odds and self.against is not None and output == "logit":
            values = -np.logaddexp(0, -values)  # log probabilities, whose difference is that of a softmax's logits
        label_values = values[np.arange(len(values)), labels]
        if self.against is None:
            return label_values
        return label_values - values[:, self.against]

    def gradient(self, logits: Tensor, labels: Tensor, output: str) -> Tensor:
        """Returns the (row, class) derivative of the explained number by the logits."""
        logits = logits.detach()
        gradient = self._label_gradient(logits, labels, output)
        if self.against is None:
            return gradient
        contrast_labels = torch.full_like(labels, self.against)
        return gradient - self._label_gradient(logits, contrast_labels, output)

    def _label_gradient(self, logits: Tensor, labels: Tensor, output: str) -> Tensor:
        """Returns the derivative by the logits of the logit or the probability of each row's label.

        1 - p is never computed by subtraction, which would round to zero on a confident model.
        """
        one_hot = torch.zeros_like(logits).scatter_(1, labels[:, None], 1.0)
        if output == "logit" or self.link == "identity":
            return one_hot
        if self.link == "sigmoid":
            return one_hot * logits.sigmoid() * (-logits).sigmoid()
        # The derivative of p is p * (1 - p) by the label's own logit, and -p * q by that of a class of probability q.
        probabilities = logits.softmax(dim=1)
        label_probability = (probabilities * one_hot).sum(dim=1, keepdim=True)
        other_probabilities = probabilities * (1 - one_hot)
        complement = other_probabilities.sum(dim=1, keepdim=True)
        return label_probability * (one_hot * complement - other_probabilities)


def resolve(wanted: Wanted, labels: Sequence[str]) -> tuple[int | None, int | None]:
    """Returns the index of the label that the user wants explained, and that of the one it is contrasted with.

    The first is None for each text's predicted label, and the second is None without a contrast.
    """
    if wanted is None:
        return None, None
    if not isinstance(wanted, list | tuple):
        return _label_index(wanted, labels), None
    indices = [_label_index(label, labels) for label in wanted]
    if len(indices) != 2 or indices[0] == indices[1]:
        raise PlantedError(
            f"The target is {wanted!r}. Give one label, or two different ones to set against each other."
        )
    return indices[0], indices[1]


def _label_index(wanted: object, labels: Sequence[str]) -> int:
    """Finds a label by its exact name, or else by its name in any case, or else by its index.

    An integer that is one label's name and another's index is refused.
    """
    name = str(wanted)
    by_name = [index for index, label in enumerate(labels) if label == name]
    if not by_name:
        by_name = [index for index, label in enumerate(labels) if label.casefold() == name.casefold()]
    is_index = name.isdecimal() and int(name) < len(labels)
    if isinstance(wanted, Integral) and is_index and by_name and by_name != [int(name)]:
        raise PlantedError(
            f"The target {name} may be the label '{name}' or, as an index, '{labels[int(name)]}'. Give it as a string."
        )
    if len(by_name) == 1:
        return by_name[0]
    if is_index and not by_name:
        return int(name)
    raise PlantedError(f"The model has no single label '{name}'. {suggest(name, labels)}")
