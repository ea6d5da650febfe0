"""The training settings that follow from the model and the corpus. The plan reads them too, so torch is not needed."""

import math

from planted.config.parts import Model

HIDDEN_SIZE = 64  # of the BiLSTM
SCRATCH_RATE = 3e-3  # the learning rate of a model that is not pretrained

# Training reads about this many rows in all, within limits on the number of epochs.
_MIN_ROWS_READ = 20_000
_MAX_ROWS_READ = 150_000

# A transformer of the base width gets the base learning rate, and a wider one gets less.
_BASE_WIDTH = 128
_BASE_RATE = 5e-4
_WIDTH_EXPONENT = 1.5


def enough_epochs(rows_wanted: int, rows: int, least: int, most: int) -> int:
    """Returns how many epochs of `rows` rows it takes to read `rows_wanted`, kept between `least` and `most`."""
    epochs = math.ceil(rows_wanted / rows)
    return min(max(epochs, least), most)


def usual_plantings(rows: int) -> int:
    """Returns the default number of planted copies of a training set with this many rows."""
    return enough_epochs(_MAX_ROWS_READ, rows, least=1, most=60)


def rows_per_epoch(settings: Model, rows: int) -> int:
    """Returns how many of the training set's rows one epoch reads."""
    return min(settings.epoch_rows or rows, rows)


def epochs_of(settings: Model, rows: int) -> tuple[int, int]:
    """Returns the least and the most epochs for a training set with this many rows."""
    epoch_rows = rows_per_epoch(settings, rows)
    min_epochs = settings.epochs or enough_epochs(_MIN_ROWS_READ, epoch_rows, least=2, most=20)
    default_max_epochs = enough_epochs(_MAX_ROWS_READ, epoch_rows, least=4, most=60)
    max_epochs = settings.max_epochs or max(default_max_epochs, min_epochs)
    return min(min_epochs, max_epochs), max_epochs


def learning_rate(settings: Model, width: int) -> float:
    """Returns the configured learning rate, or else the default for a model with hidden states of this size."""
    if settings.learning_rate:
        return settings.learning_rate
    if settings.architecture:  # only a model that is not pretrained names one
        return SCRATCH_RATE
    return transformer_rate(width)


def transformer_rate(width: int) -> float:
    """Returns the default learning rate of a pretrained transformer with hidden states of this size."""
    return _BASE_RATE * (_BASE_WIDTH / max(width, _BASE_WIDTH)) ** _WIDTH_EXPONENT
