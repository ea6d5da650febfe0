"""What counts as a prediction that flips, for any kind of output."""

from collections.abc import Sequence

import numpy as np

from planted.data.rows import Row
from planted.models.subjects.decisions import Predictions, linked
from planted.models.subjects.subject import Subject

ANY = "any other"  # in place of a label, for flips that scatter over many classes
_NORMAL_IQR = 1.349  # standard deviations


class Outcomes:
    """The things that a prediction can become: each label, the loss of each, or a higher and a lower number.

    Each is a direction in which a cue is tested. The methods give (text, outcome) arrays.
    """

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
        self.many_classes = self.problem == "classes" and len(labels) > 2
        if self.problem == "regression":
            self._step = np.maximum(robust_spread(logits) / 2, 1e-9)
            self._add_losses()
            self.names = [f"higher {label}" for label in labels] + [f"lower {label}" for label in labels]
        elif self.problem == "multi_label" or self.many_classes:  # of two classes, one's loss is the other's gain
            self._add_losses()
            self.names += [f"not {label}" for label in labels]

    def _add_losses(self) -> None:
        """Adds an outcome for the fall, or the loss, of each label."""
        self._columns = np.concatenate([self._columns, self._columns])
        self._signs = np.concatenate([self._signs, -self._signs])

    @property
    def targets(self) -> int:
        """The number of first outcomes that a word can lead to. The loss of one of many classes is not among them."""
        return len(self.labels) if self.many_classes else len(self.names)

    def leaning(self, shifts: np.ndarray) -> np.ndarray:
        """Turns changes of the logits, on the last axis, into changes towards each of the `targets`."""
        if self._yes_or_no:
            return np.concatenate([-shifts, shifts], axis=-1)
        if self.problem == "classes":
            return shifts - shifts.mean(axis=-1, keepdims=True)
        return shifts[..., self._columns] * self._signs

    def score_change(self, before: Predictions, after: Predictions) -> np.ndarray:
        """Returns how each text's score for its first prediction has changed. A regressor's change has no sign."""
        change = linked(after.logits, self._link) - linked(before.logits, self._link)
        if self.problem == "regression":
            return np.abs(change).max(axis=1)
        if self._yes_or_no:
            return np.where(self.has(before)[:, 1], change[:, 0], -change[:, 0])
        return change[np.arange(len(change)), before.leading]

    def changed(self, before: Predictions, after: Predictions) -> np.ndarray:
        """Says for each text whether the model's decision has changed."""
        if self.problem == "regression":
            return self.reached(before, after, kept=False).sum(axis=1) > 0
        return (self.has(after) ^ self.has(before)).sum(axis=1) > 0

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
        return margins[:, self._columns] * self._signs

    def has(self, predictions: Predictions) -> np.ndarray:
        """Says which outcomes the model's own decisions have."""
        decisions = predictions.logits >= 0.5 if self.assumes_probability else predictions.decisions
        if self._yes_or_no:
            return np.hstack([~decisions, decisions])
        return decisions[:, self._columns] == (self._signs > 0)

    def groups(self, predictions: Predictions) -> np.ndarray:
        """Returns one outcome for each text, by which a sample can be balanced."""
        if self.problem == "classes":
            return self.has(predictions).argmax(axis=1)
        return self.margins(predictions)[:, : len(self.labels)].argmax(axis=1)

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


def robust_spread(outputs: np.ndarray) -> np.ndarray:
    """Returns the standard deviation of each output, or less where a few outliers inflate it."""
    lowest, lower_quartile, upper_quartile, highest = np.quantile(outputs, [0.05, 0.25, 0.75, 0.95], axis=0)
    spread = np.clip(outputs, lowest, highest).std(axis=0)
    by_quartiles = (upper_quartile - lower_quartile) / _NORMAL_IQR
    return np.where(by_quartiles > 0, np.minimum(outputs.std(axis=0), by_quartiles), spread)
