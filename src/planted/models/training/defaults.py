"""The training settings that follow from the model and the corpus. The plan reads them too, so nothing is heavy."""

import math

from planted.config.parts import Model

HIDDEN_SIZE = 64
SCRATCH_RATE = 3e-3  # of a model that is not pretrained


def enough_epochs(rows_wanted: int, rows: int, least: int, most: int) -> int:
    return min(max(math.ceil(rows_wanted / rows), least), most)


def usual_plantings(rows: int) -> int:
    return enough_epochs(150_000, rows, 1, 60)


def epochs_of(settings: Model, rows: int) -> tuple[int, int]:
    """The least and the most."""
    each = min(settings.epoch_rows or rows, rows)
    epochs = settings.epochs or enough_epochs(20_000, each, 2, 20)
    budget = settings.max_epochs or max(enough_epochs(150_000, each, 4, 60), epochs)
    return min(epochs, budget), budget


def learning_rate(settings: Model, width: int) -> float:
    return settings.learning_rate or (SCRATCH_RATE if settings.architecture else transformer_rate(width))


def transformer_rate(width: int) -> float:
    return 5e-4 * (128 / max(width, 128)) ** 1.5
