"""A subject: whatever maps texts to outputs. A `Classifier` is one that also has tokens and gradients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

import numpy as np

from planted.data.rows import Problem, Row, Texts
from planted.errors import PlantedError
from planted.models.encoding import Example

Link = Literal["softmax", "sigmoid", "identity"]


class Unsupported(PlantedError):
    """This model lacks what a method needs. The method is skipped, and the message is the reason."""


class Subject(ABC):
    """Its outputs are called logits. The `link` makes probabilities of them, or leaves a regressor's as they are."""

    labels: list[str]
    architecture: str
    problem: Problem = "classes"
    link: Link = "softmax"
    precision: str = "fp32"

    @abstractmethod
    def encode(self, rows: Sequence[Row]) -> list[Example]: ...

    @abstractmethod
    def tokens(self, example: Example) -> list[str]: ...

    @abstractmethod
    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """(example, output) logits."""

    @abstractmethod
    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        """The logits under all of each example's (mask, ordinary token) keep-masks, one example after the other.

        A token that is not kept is erased, or replaced by the `unk` or `mask` token.
        """

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        """The outputs for plain texts."""
        return self.outputs(self.encode([Row(each) for each in texts]))

    def name_of(self, example: Example, label: int) -> str:
        return self.labels[label]

    def expect(self, passes: int) -> None:  # noqa: B027 (most subjects cost nothing)
        """Is told about how many passes a piece of work will take, before it starts, and may refuse it."""

    def confirm(self, examples: Sequence[Example]) -> np.ndarray | None:
        """Makes sure that the outputs are those of the user's own function. Returns them, if that took a pass."""
        return None


def linked(logits: np.ndarray, link: Link) -> np.ndarray:
    """In float64, over the last axis."""
    values = logits.astype(np.float64)
    if link == "softmax":
        values = np.exp(values - logits.max(axis=-1, keepdims=True))
        return values / values.sum(axis=-1, keepdims=True)
    return np.exp(-np.logaddexp(0, -values)) if link == "sigmoid" else values
