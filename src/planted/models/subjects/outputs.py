"""Calling a user's model, and reading what it returns as a table of numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from planted.data.rows import Texts
from planted.errors import PlantedError
from planted.models.subjects.text import ModelFailure

_WANTED = "Return a row of probabilities, each label's score by name, or one number, for each text."
_MIN_PROBABILITY = 1e-16
_ROUNDING = 1e-6  # how far rounding may take a probability, or a sum of them
_COARSE_ROUNDING = 0.01  # how far from 1 the classes' probabilities may sum


def as_given(texts: Sequence[Texts]) -> list[Any]:
    """Returns the texts as a user's model takes them: strings, or tuples for pairs."""
    return [text if len(text) > 1 else text[0] for text in texts]


def call(function: Callable[[Any], Any], inputs: Any, texts: Sequence[Texts]) -> Any:
    """Calls a part of the user's model on the inputs that stand for these texts."""
    try:
        return function(inputs)
    except (Exception, SystemExit) as error:  # an exit with 0 would pass a gate
        raise ModelFailure(
            f"The model failed with {type(error).__name__}: {error}. It must take a list of texts. The first was "
            f"{as_given(texts)[0]!r:.60}."
        ) from error


def as_array(output: Any) -> Any:
    """Turns a tensor or a sparse matrix into a NumPy array, and leaves anything else as it is."""
    if hasattr(output, "detach"):
        tensor = output.detach().cpu()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    return output.toarray() if hasattr(output, "toarray") else output


def score_table(output: Any, texts: Sequence[Texts]) -> np.ndarray:
    """Returns a model's output as finite (text, column) numbers."""
    try:
        values = np.array(as_array(output), np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise PlantedError(f"The model returned {output!r:.80}, which is no table of numbers. {_WANTED}") from error
    if values.ndim not in (1, 2) or len(values) != len(texts) or not values.size:
        raise PlantedError(f"The model returned the shape {values.shape} for {len(texts)} text(s). {_WANTED}")
    values = values.reshape(len(texts), -1)
    faulty = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if faulty.size:
        text = as_given(texts)[faulty[0]]
        raise ModelFailure(f"The model's output for {text!r:.60} is NaN or infinite. Make it finite.")
    return values


def named_scores(output: Any) -> list[dict[str, Any]] | None:
    """Returns each text's scores by their names, or None if the output does not name them.

    It reads a DataFrame, a dict of columns, a dict for each text, and what transformers' pipelines return.
    """
    if hasattr(output, "iloc") and output.ndim == 2:
        output = output.to_dict("list")
    if isinstance(output, Mapping):
        columns = [np.ravel(as_array(column)) for column in output.values()]
        if len({len(column) for column in columns}) != 1:
            raise PlantedError(f"The model returned columns of different lengths, or none. {_WANTED}")
        names = [str(name) for name in output]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if not isinstance(output, list | tuple) or not output:
        return None
    rows = [_scores_of_one_text(row) for row in output]
    named = [row for row in rows if row is not None]
    return named if len(named) == len(rows) else None


def _scores_of_one_text(row: Any) -> dict[str, Any] | None:
    """Reads one text's named scores. Those that come ordered by size are put in the order of their names."""
    if isinstance(row, Mapping) and {"labels", "scores"} <= row.keys():
        return dict(sorted(zip(map(str, row["labels"]), row["scores"], strict=True)))
    if _is_label_and_score(row):
        raise PlantedError(
            f"The model returned {row!r:.80}, which is one label's score alone. Return every label's, as a "
            "transformers pipeline does with top_k=None."
        )
    if isinstance(row, Mapping):
        return {str(name): score for name, score in row.items()}
    if isinstance(row, list) and row and all(map(_is_label_and_score, row)):
        return dict(sorted((str(entry["label"]), entry["score"]) for entry in row))
    return None


def _is_label_and_score(entry: Any) -> bool:
    return isinstance(entry, Mapping) and {"label", "score"} <= entry.keys()


def sums_to_one(probabilities: np.ndarray) -> bool:
    """Says whether every row of probabilities sums to about 1, as those of exclusive classes do."""
    return bool(np.allclose(probabilities.sum(axis=1), 1, atol=_COARSE_ROUNDING))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Returns each probability's log-odds.

    Where a row sums to 1, the rest is the sum of the others, which keeps its digits when a probability rounds to 1.
    """
    if probabilities.min() < -_ROUNDING or probabilities.max() > 1 + _ROUNDING:
        farthest = probabilities.flat[np.abs(probabilities - 0.5).argmax()]
        raise PlantedError(f"The model gave {farthest:.3g} as a probability. {_WANTED}")
    others = probabilities @ (1 - np.eye(probabilities.shape[1]))
    exclusive = np.abs(probabilities.sum(axis=1, keepdims=True) - 1) < _ROUNDING
    rest = np.where(exclusive, others, 1 - probabilities)
    return np.log(probabilities.clip(_MIN_PROBABILITY)) - np.log(rest.clip(_MIN_PROBABILITY))
