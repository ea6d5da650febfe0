"""A subject: whatever maps texts to outputs, and outputs to its own decision."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from planted.config.subjects import Threshold
from planted.data.rows import Problem, Row, Texts
from planted.errors import PlantedError
from planted.models.encoding import Example
from planted.models.links import Link
from planted.models.subjects.decisions import Predictions, decide, thresholds_by_index

_MAX_LISTED_REASONS = 4


class Unsupported(PlantedError):
    """This model lacks what a method needs. The method is skipped, and the message is the reason."""


class NoAnswer(PlantedError):
    """The model gave no answer for a text, as when an endpoint's filter rejects it."""

    def __init__(self, texts: Texts, reason: str) -> None:
        super().__init__(f"There is no answer for {texts[0]!r:.60}: {reason}.")
        self.reason = reason


def count_reasons(reasons: Sequence[str]) -> str:
    """Returns a phrase with the commonest reasons why texts got no answer, and the number of texts for each."""
    commonest = Counter(reasons).most_common(_MAX_LISTED_REASONS)
    return "; ".join(f"for {count:,}, {reason}" for reason, count in commonest)


class Subject(ABC):
    """A model whose outputs are called logits. The `link` makes probabilities of them, or leaves scores as they are."""

    labels: list[str]
    architecture: str
    problem: Problem = "classes"
    link: Link = "softmax"
    precision: str = "fp32"
    threshold: Threshold | None = None  # the user's, which takes the place of the model's own rule
    threshold_link: Link = "identity"  # a regressor's link, once it has a threshold
    revision: str | None = None  # the commit of a model from the hub
    text_columns: list[str] | None = None  # of a model that reads a table by its columns' names

    @abstractmethod
    def encode(self, rows: Sequence[Row]) -> list[Example]:
        """Splits rows into the tokens or words that the model reads."""

    @abstractmethod
    def tokens(self, example: Example) -> list[str]:
        """Spells out an example's tokens."""

    @abstractmethod
    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """Returns (example, label) logits."""

    @abstractmethod
    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        """Returns the logits under all of each example's (mask, ordinary token) keep-masks, example after example.

        A token that is not kept is erased, or replaced by the `unk` or `mask` token.
        """

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        """Returns the logits of plain texts."""
        return self.outputs(self.encode([Row(text) for text in texts]))

    def predict(self, texts: Sequence[Texts]) -> Predictions:
        """Returns the logits and the decisions of plain texts."""
        return self.with_decisions(texts, self.read(texts))

    def predict_edits(self, example: Example, texts: Sequence[Texts]) -> Predictions:
        """Returns the predictions for pieces or edited versions of an example's text, which may have no word left."""
        return self.predict(texts)

    def with_decisions(self, texts: Sequence[Texts], logits: np.ndarray) -> Predictions:
        """Adds the decisions to the logits of these texts. A model that decides in a way of its own overrides this."""
        return Predictions(logits, self.decide(logits))

    def decide(self, logits: np.ndarray) -> np.ndarray:
        """Returns the (text, label) decisions that follow from the logits alone."""
        return decide(logits, self.problem, self.link, self.thresholds)

    @property
    def thresholds(self) -> dict[int, float]:
        """Gives the user's threshold of each label that has one, by the label's index."""
        if self.threshold is None:
            return {}
        return thresholds_by_index(self.threshold, self.labels, self.problem, self.link)

    def set_threshold(self, threshold: Threshold) -> None:
        """Makes the model decide by a threshold. A regressor's outputs become labels that a text gets or lacks."""
        self.threshold = threshold
        if self.problem == "regression":
            self.problem = "multi_label"
            self.link = self.threshold_link
        # This checks the threshold. A function's labels are known only after its first call, which checks it then.
        if self.labels:
            thresholds_by_index(threshold, self.labels, self.problem, self.link)

    def afresh(self) -> Self:
        """Returns a copy that remembers no answers, since the model behind it may have changed since it gave them."""
        return copy.copy(self)

    def why_unanswered(self, texts: Texts) -> str:
        """Says why a text got no answer."""
        return "the model gave no answer"

    def name_of(self, example: Example, label: int) -> str:
        """Names the output that is explained."""
        return self.labels[label]

    def expect(self, passes: int) -> None:  # noqa: B027 (most subjects cost nothing)
        """Is told about how many passes a piece of work will take, before it starts, and may refuse it."""

    def confirm(self, examples: Sequence[Example]) -> np.ndarray | None:
        """Makes sure that the outputs are those of the user's own function. Returns them, if that took a pass."""
        return None
