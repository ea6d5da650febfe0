"""A model's predictions on some of the user's rows, and those rows' labels in the model's terms."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from planted.auditing.base_texts import as_read
from planted.auditing.outcomes import Outcomes
from planted.data.labels import below_chance, matched
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.predictor import Predictor
from planted.models.subjects.decisions import Predictions
from planted.store.files import Record

_FEWEST_ROWS = 100
_CONFIRMED = 200  # texts on which the model's inputs are checked against its own tokenizer


def affordable_rows(predictor: Predictor, rows: Sequence[Row], tokens: float) -> Sequence[Row]:
    """Returns as many of the first rows as so many tokens pay for, and never fewer than a hundred."""
    lengths = predictor.count_tokens([row.texts for row in rows])
    return rows[: max(int(np.searchsorted(np.cumsum(lengths), tokens, side="right")), _FEWEST_ROWS)]


class EvaluationSet:
    """`matching` has the index of the model's label for each of the data's, or is None if they cannot be matched."""

    def __init__(
        self, predictor: Predictor, rows: Sequence[Row], corpus: Record, labels: Mapping[str, str], room: int | None = 0
    ) -> None:
        """`corpus` is the data's summary, and `labels` the model's name for some of the data's labels.

        The rows are cut to what the model reads, less `room` tokens. With None they stay whole.
        """
        self.predictor = predictor
        self.notes: list[str] = []
        subject = predictor.subject
        if room is not None:
            rows = as_read(subject, rows, room)
        if len(rows) < 2:
            raise PlantedError("The model's tokenizer finds nothing to read in these texts. Check the text column.")
        subject.confirm(subject.encode(rows[:_CONFIRMED]))
        predictions = predictor([row.texts for row in rows])
        self.rows = list(compress(rows, predictions.answered))
        self.texts = [row.texts for row in self.rows]
        self.predictions = predictions[predictions.answered]
        self.outcomes = Outcomes(subject, self.predictions, corpus["problem"] == "regression")
        if self.outcomes.assumes_probability:
            self.notes.append(
                "The model's one number is taken for a probability, with a threshold of 0.5. See --threshold."
            )
        self.matching = self._match(list(corpus["labels"]), corpus["problem"], labels)
        self.truth = self.outcomes.truth(self.rows, self.matching) if self.matching else None

    def accuracy(self, rows: Sequence[Row], predictions: Predictions) -> float | None:
        """Returns the share of the labelled rows that get exactly their labels. None if there are no such rows."""
        if self.matching is None or self.outcomes.problem == "regression":
            return None
        columns = list(self.matching) if self.outcomes.problem == "multi_label" else slice(None)
        truth = self.outcomes.truth(rows, self.matching)[:, columns]
        labelled = ~np.isnan(truth).any(axis=1)
        right = (self.outcomes.has(predictions)[:, columns] == truth).all(axis=1)
        return float(right[labelled].mean()) if labelled.any() else None

    def _match(self, labels: list[str], problem: str, given: Mapping[str, str]) -> list[int] | None:
        """Matches the data's labels to the model's, and notes any doubt."""
        known = self.outcomes.labels
        if not labels:
            return None
        if problem == self.outcomes.problem == "regression":
            return [0] if len(known) == 1 else None
        advice = f"Say which is which, as in --labels {labels[0]}={known[0]}."
        matching, way = matched(labels, known, given) if problem == self.outcomes.problem else (None, "")
        if not matching:
            self.notes.append(
                f"The data's labels are not the model's ({', '.join(known[:9])}), so no accuracy is given. {advice}"
            )
            return None
        if problem == "classes" and self._is_below_chance(matching):
            self.notes.append(
                "The model agrees with the labels far less often than chance, so they may be swapped, and no accuracy "
                f"is given. {advice}"
            )
            return None
        if way == "number" and not given:
            self.notes.append(
                f"The data's labels were matched by number: {labels[0]} is taken for {known[matching[0]]}."
            )
        return matching

    def _is_below_chance(self, matching: list[int]) -> bool:
        labels, predicted = [], []
        for row, prediction in zip(self.rows, self.outcomes.groups(self.predictions).tolist(), strict=True):
            if row.label is not None:
                labels.append(matching[row.label])
                predicted.append(prediction)
        return below_chance(labels, predicted)
