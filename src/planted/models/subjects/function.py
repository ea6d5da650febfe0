"""Subjects that only take texts: a plain function, or a scikit-learn model. They are perturbed by words."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from planted.data.rows import Row, Texts
from planted.data.words import without, word_spans
from planted.errors import PlantedError
from planted.models.encoding import Example
from planted.models.subjects.subject import Link, Subject, Unsupported, linked
from planted.progress import count_passes, log

_BATCH = 256
_WANTED = "Return a row of probabilities, or one number, for each text."


class Function(Subject):
    """The logit of a probability is its log-odds. The labels are the function's `labels`, or else numbers."""

    architecture, precision = "function", "own"
    link: Link = "sigmoid"

    def __init__(self, function: Any) -> None:
        self.function, self.labels = function, []
        self._known: dict[bytes, np.ndarray] = {}

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        return list(map(_by_words, rows))

    def tokens(self, example: Example) -> list[str]:
        places = zip(example.segments, example.offsets, strict=True)
        return [example.row.texts[segment][start:end] for segment, (start, end) in places]

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        return self._ask(example.row.texts for example in examples)

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        return self._ask(texts)

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        pairs = zip(examples, masks, strict=True)
        return self._ask(texts for example, each in pairs for texts in self.variants(example, each, filler))

    def variants(self, example: Example, masks: np.ndarray, filler: str) -> Iterator[Texts]:
        if filler != "erase":
            raise Unsupported(f"the model takes plain text, and has no {filler.upper()} token. Use `erase`")
        for keep in masks:
            yield tuple(
                without(text, example.offsets[~keep & (example.segments == segment)].tolist())
                for segment, text in enumerate(example.row.texts)
            )

    def _ask(self, texts: Iterable[Texts]) -> np.ndarray:
        remaining = iter(texts)
        keys: list[bytes] = []
        while block := list(islice(remaining, _BATCH)):
            keys += [hashlib.blake2b(ascii(each).encode(), digest_size=16).digest() for each in block]
            if new := {
                key: each for key, each in zip(keys[-len(block) :], block, strict=True) if key not in self._known
            }:
                found = self._logits([each if len(each) > 1 else each[0] for each in new.values()])
                self._known.update(zip(new, found, strict=True))
            count_passes(len(block))
        return np.array([self._known[key] for key in keys])

    def _logits(self, texts: list[Any]) -> np.ndarray:
        values = called(self.function, texts)
        if not self.labels:
            self._name(getattr(self.function, "labels", None), values.shape[1])
            if len(self.labels) == 1:
                self.problem, self.link = "regression", "identity"
            elif not np.allclose(values.sum(axis=1), 1, atol=0.01):
                self.problem = "multi_label"
        if values.shape[1] != len(self.labels):
            raise PlantedError(f"The model gave {len(self.labels)} values for a text, and then {values.shape[1]}.")
        return values if self.link == "identity" else _log_odds(values)

    def _name(self, names: Any, count: int) -> None:
        usual = ["output"] if count == 1 else range(count)
        self.labels = [str(name) for name in (usual if names is None else names)]
        if len(self.labels) != count:
            raise PlantedError(f"The model has {len(self.labels)} labels, and gave {count} values for a text.")


class Estimator(Function):
    """Its logits are its `decision_function` where the probabilities follow from that, as in a linear model."""

    architecture = "scikit-learn"

    def __init__(self, estimator: Any) -> None:
        super().__init__(getattr(estimator, "predict_proba", None))
        self.estimator, self._linear = estimator, False

    def _logits(self, texts: list[Any]) -> np.ndarray:
        if self.labels:
            return self._decisions(texts) if self._linear else self._plain(texts)
        classes, values = getattr(self.estimator, "classes_", None), self._plain(texts)
        flat = classes is not None and all(np.ndim(each) == 0 for each in classes) and len(classes) == values.shape[1]
        self._name(classes if flat else None, values.shape[1])
        if flat and len(self.labels) > 1 and not getattr(self.estimator, "multilabel_", False):
            self._compare(texts, np.asarray(classes)[values.argmax(axis=1)])
        if not self.function:
            self.link, self.problem = "identity", "regression" if classes is None else "classes"
            return values
        shares = linked(values, "sigmoid")
        several = getattr(self.estimator, "multilabel_", False) or not np.allclose(shares.sum(axis=1), 1, atol=0.01)
        self.problem = "multi_label" if several else "classes"
        if hasattr(self.estimator, "decision_function"):
            decisions = self._decisions(texts)
            for link in "sigmoid", "softmax":
                if decisions.shape == shares.shape and np.allclose(linked(decisions, link), shares, atol=1e-6):
                    self.link, self._linear = link, True
                    return decisions
        return values

    def _plain(self, texts: list[Any]) -> np.ndarray:
        def probabilities(texts: list[Any]) -> Any:
            found = self.function(texts)
            several = isinstance(found, list) and np.ndim(found[0]) == 2  # a table for each label
            return np.column_stack([each[:, -1] for each in found]) if several else found

        if self.function:
            return _log_odds(called(probabilities, texts))
        if hasattr(self.estimator, "decision_function"):
            if (
                getattr(getattr(self.estimator, "_final_estimator", self.estimator), "decision_function_shape", "")
                == "ovo"
            ):
                raise PlantedError("The model scores pairs of classes. Set its decision_function_shape to 'ovr'.")
            return self._decisions(texts)
        if (classes := getattr(self.estimator, "classes_", None)) is None:
            return called(self.estimator.predict, texts)
        return called(lambda texts: np.asarray(self.estimator.predict(texts))[:, None] == np.asarray(classes), texts)

    def _compare(self, texts: list[Any], likeliest: np.ndarray) -> None:
        said = np.asarray(self.estimator.predict(texts)) if hasattr(self.estimator, "predict") else likeliest
        if said.shape == likeliest.shape and (count := int((said != likeliest).sum())):
            message = "on %d of %d texts the model's `predict` is not its likeliest class, which is what counts here"
            log.warning(message, count, len(texts))

    def _decisions(self, texts: list[Any]) -> np.ndarray:
        """With two classes there is one margin, which speaks for the second."""
        values = called(self.estimator.decision_function, texts)
        return np.hstack([-values, values]) if values.shape[1] == 1 else values


def called(function: Callable[[list[Any]], Any], texts: list[Any]) -> np.ndarray:
    """(text, output), checked."""
    try:
        found = function(list(texts))
    except Exception as error:
        raise PlantedError(
            f"The model failed with {type(error).__name__}: {error}. It must take a list of texts, some of which may "
            f"be empty. The first was {texts[0]!r:.60}."
        ) from error
    try:
        values = np.array(found.detach().cpu().double().numpy() if hasattr(found, "detach") else found, np.float64)
    except (TypeError, ValueError) as error:
        raise PlantedError(f"The model returned {found!r:.80}, which is no table of numbers. {_WANTED}") from error
    if values.ndim not in (1, 2) or len(values) != len(texts) or not values.size:
        raise PlantedError(f"The model returned the shape {values.shape} for {len(texts)} text(s). {_WANTED}")
    values = values.reshape(len(texts), -1)
    if (faulty := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
        raise PlantedError(f"The model's output for {texts[faulty[0]]!r:.60} is NaN or infinite. Make it finite.")
    return values


def _log_odds(shares: np.ndarray) -> np.ndarray:
    """Where a row sums to 1, the rest is the sum of the others, which keeps its digits when a share rounds to 1."""
    if shares.min() < -1e-6 or shares.max() > 1 + 1e-6:
        raise PlantedError(
            f"The model gave {shares.flat[np.abs(shares - 0.5).argmax()]:.3g} as a probability. {_WANTED}"
        )
    others = shares @ (1 - np.eye(shares.shape[1]))
    rest = np.where(np.abs(shares.sum(axis=1, keepdims=True) - 1) < 1e-6, others, 1 - shares)
    return np.log(shares.clip(1e-16)) - np.log(rest.clip(1e-16))


def _by_words(row: Row) -> Example:
    places = [(segment, *span) for segment, text in enumerate(row.texts) for span in word_spans(text)]
    words = [row.texts[segment][start:end].encode(errors="replace") for segment, start, end in places]
    ids = np.array([zlib.crc32(word) >> 1 for word in words], dtype=np.int64)  # they key the random draws
    table = np.array(places, dtype=np.int64).reshape(-1, 3)
    return Example(row, ids, table[:, 0], table[:, 0], np.zeros(len(ids), bool), table[:, 1:], np.full(len(ids), -1))
