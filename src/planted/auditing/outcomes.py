"""What counts as a prediction that flips, for any kind of output."""

from collections.abc import Sequence

import numpy as np

from planted.data.rows import Row
from planted.models.subjects.decisions import Predictions, linked
from planted.models.subjects.subject import Subject

_COMMON = 0.1  # of the texts must have a label for its loss to be tested


class Outcomes:
    """The things that a prediction can become. Each method gives a (text, outcome) array."""

    def __init__(self, subject: Subject, predictions: Predictions, regression: bool = False) -> None:
        """`predictions` are those for the user's texts. `regression` says that the data's labels are quantities."""
        self.problem, self._link, labels = subject.problem, subject.link, subject.labels
        logits, one_output = predictions.logits, len(subject.labels) == 1
        # One number between 0 and 1 from a function is most likely a probability.
        undeclared = subject.architecture == "function" and self.problem == "regression" and not regression
        self.assumes_probability = bool(undeclared and one_output and 0 <= logits.min() <= logits.max() <= 1)
        self._yes_or_no = self.assumes_probability or (one_output and self.problem != "regression")
        if self._yes_or_no:
            self.problem = "classes"
            labels = ["0", "1"] if labels == ["output"] else [f"not {labels[0]}", labels[0]]
        self.labels, self.names = labels, list(labels)
        self._columns, self._signs = np.arange(len(labels)), np.ones(len(labels))
        if self.problem == "regression":
            self._step = np.maximum(logits.std(axis=0) / 2, 1e-9)
            self._add_losses(np.arange(len(labels)))
            self.names = [f"{way} {label}" for way in ("higher", "lower") for label in labels]
        elif self.problem == "multi_label":
            common = np.flatnonzero(predictions.decisions.mean(axis=0) >= _COMMON)
            self._add_losses(common)
            self.names += [f"not {labels[label]}" for label in common]

    def _add_losses(self, labels: np.ndarray) -> None:
        """Adds an outcome for the fall, or the loss, of each of these labels."""
        self._columns = np.concatenate([self._columns, labels])
        self._signs = np.concatenate([self._signs, -np.ones(len(labels))])

    def margins(self, predictions: Predictions) -> np.ndarray:
        """Returns how far each prediction's logits lean to each outcome. It ranks texts, and decides nothing."""
        logits = predictions.logits
        if self._yes_or_no:
            return np.hstack([-logits, logits])
        if self.problem != "classes":
            return logits[:, self._columns] * self._signs
        second, first = np.sort(logits)[:, -2:].T
        margins = logits - first[:, None]
        margins[np.arange(len(logits)), logits.argmax(axis=1)] = first - second
        return margins

    def has(self, predictions: Predictions) -> np.ndarray:
        """Says which outcomes the model's own decisions have."""
        decisions = predictions.logits >= 0.5 if self.assumes_probability else predictions.decisions
        if self._yes_or_no:
            return np.hstack([~decisions, decisions])
        return decisions[:, self._columns] == (self._signs > 0)

    def groups(self, predictions: Predictions) -> np.ndarray:
        """Returns one outcome for each text, by which a sample can be balanced."""
        scores = self.has(predictions) if self.problem == "classes" else self.margins(predictions)
        return scores.argmax(axis=1)

    def eligible(self, before: Predictions, kept: bool) -> np.ndarray:
        """Says whether a prediction could come to each outcome or, with `kept`, stay there."""
        if self.problem == "regression":
            return np.ones((len(before), len(self.names)), dtype=bool)
        return self.has(before) == kept

    def reached(self, before: Predictions, after: Predictions, kept: bool) -> np.ndarray:
        """Says which outcomes an edit led to. A regressor's flips when it moves by half a standard deviation."""
        if self.problem != "regression":
            return self.has(after) & after.answered[:, None]
        moved = (self.margins(after) - self.margins(before)) / self._step[self._columns]
        return np.abs(moved) <= 1 if kept else moved > 1

    def said(self, prediction: Predictions) -> str:
        """Puts one text's prediction into words."""
        if self.problem == "regression":
            return ", ".join(f"{value:.3g}" for value in linked(prediction.logits, self._link))
        held = self.has(prediction[None])[0, : len(self.labels)]
        return ", ".join(name for name, has in zip(self.labels, held, strict=True) if has) or "no label"

    def truth(self, rows: Sequence[Row], matching: Sequence[int]) -> np.ndarray:
        """Returns 1 where a row's label has the outcome, 0 where it has not, and NaN where that is unknown."""
        truth = np.full((len(rows), len(self.labels)), np.nan)
        for index, row in enumerate(rows):
            if row.label is not None:
                truth[index] = np.arange(len(self.labels)) == matching[row.label]
            elif row.values is not None:
                truth[index, list(matching)] = row.values
        return np.where(self._signs > 0, truth[:, self._columns], 1 - truth[:, self._columns])
