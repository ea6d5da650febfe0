"""Two models' answers in one form, whatever their kinds of output and their orders of labels."""

import re
from typing import NamedTuple

import numpy as np

from planted.auditing.outcomes import Outcomes
from planted.errors import PlantedError
from planted.models.subjects.decisions import Predictions

_UNNAMED = re.compile(r"(label_)?\d+|output", re.IGNORECASE)


class Answers(NamedTuple):
    """One model's answers. The arrays are (text, label), with the labels in the old model's order."""

    given: np.ndarray  # the labels that the model's own decision gives
    scores: np.ndarray  # that rank the texts for each label. A regressor's are its outputs.
    said: list[str]  # each decision in words


def answers_of(outcomes: Outcomes, predictions: Predictions, order: list[int] | None = None) -> Answers:
    """`order` has this model's index for each of the old model's labels. Left out, this is the old model."""
    columns = order or list(range(len(outcomes.labels)))
    said = [outcomes.said(predictions[text]) for text in range(len(predictions))]
    return Answers(outcomes.has(predictions)[:, columns], outcomes.margins(predictions)[:, columns], said)


def label_order(old: Outcomes, new: Outcomes) -> tuple[list[int], str | None]:
    """Returns the new model's index for each of the old one's labels, and a note if that had to go by position."""
    listed = f"The old model has the labels {', '.join(old.labels[:9])}, and the new one {', '.join(new.labels[:9])}."
    if old.problem != new.problem or len(old.labels) != len(new.labels):
        raise PlantedError(f"{listed} They answer different questions. Give two models of one task.")
    old_names = [label.casefold() for label in old.labels]
    new_names = [label.casefold() for label in new.labels]
    if sorted(old_names) == sorted(new_names):
        return [new_names.index(name) for name in old_names], None
    one_is_unnamed = any(all(map(_UNNAMED.fullmatch, names)) for names in (old_names, new_names))
    if not one_is_unnamed and len(old_names) > 1:
        raise PlantedError(f"{listed} Give both the same names, as a checkpoint's id2label or a function's `labels`.")
    return list(range(len(old_names))), f"{listed} They were matched in that order."
