"""Targets: from a subject's outputs to the one number that is explained."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from planted.errors import PlantedError, suggest
from planted.models.subjects.decisions import Link, linked

Wanted = str | int | Sequence[str | int] | None  # a label by name or index, or two; None is the predicted one


class Target(NamedTuple):
    """The `logit` or `prob` of each row's label, less that of `against`. A regressor's `prob` is its output."""

    link: Link = "softmax"
    against: int | None = None
    odds: bool = False  # the logits are the log-odds of classes that exclude one another

    def value(self, logits: np.ndarray, labels: np.ndarray | int, output: str) -> np.ndarray:
        """In float64."""
        values = linked(logits, self.link if output == "prob" else "identity")
        if self.odds and self.against is not None and output == "logit":
            values = -np.logaddexp(0, -values)  # log probabilities, whose difference is that of a softmax's logits
        chosen = values[np.arange(len(values)), labels]
        return chosen if self.against is None else chosen - values[:, self.against]

    def gradient(self, logits: Tensor, labels: Tensor, output: str) -> Tensor:
        """The derivative of the value by the logits."""
        found = self._gradient(logits.detach(), labels, output)
        if self.against is None:
            return found
        return found - self._gradient(logits.detach(), torch.full_like(labels, self.against), output)

    def _gradient(self, logits: Tensor, labels: Tensor, output: str) -> Tensor:
        """1 - p is never computed by subtraction, which would round to zero on a confident model."""
        chosen = torch.zeros_like(logits).scatter_(1, labels[:, None], 1.0)
        if output == "logit" or self.link == "identity":
            return chosen
        if self.link == "sigmoid":
            return chosen * logits.sigmoid() * (-logits).sigmoid()
        probs = logits.softmax(dim=1)
        others = probs * (1 - chosen)
        return (probs * chosen).sum(dim=1, keepdim=True) * (chosen * others.sum(dim=1, keepdim=True) - others)


def resolve(wanted: Wanted, labels: Sequence[str]) -> tuple[int | None, int | None]:
    """The label's index, and that of the one it is set against."""
    if not isinstance(wanted, list | tuple):
        return None if wanted is None else _index(wanted, labels), None
    if len(found := [_index(each, labels) for each in wanted]) != 2 or found[0] == found[1]:
        raise PlantedError(
            f"The target is {wanted!r}. Give one label, or two different ones to set against each other."
        )
    return found[0], found[1]


def _index(wanted: object, labels: Sequence[str]) -> int:
    name = str(wanted)
    named = [at for at, label in enumerate(labels) if label == name]
    named = named or [at for at, label in enumerate(labels) if label.casefold() == name.casefold()]
    counted = [int(name)] if name.isdecimal() and int(name) < len(labels) else []
    if isinstance(wanted, Integral) and named and counted and named != counted:
        raise PlantedError(
            f"The target {name} may be the label '{name}' or, as an index, '{labels[counted[0]]}'. Give it as a string."
        )
    if len(named) > 1 or not (named or counted):
        raise PlantedError(f"The model has no single label '{name}'. {suggest(name, labels)}")
    return (named or counted)[0]
