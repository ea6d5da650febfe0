"""What counts as a prediction that flips, for any kind of output, and asking a subject for it."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np

from planted.data.rows import Row, Texts
from planted.models.subjects.subject import Subject, linked

Answers = dict[bytes, np.ndarray]  # a text's hash: its logits

_COMMON = 0.1  # of the texts must have a label for its loss to be tested


class Asker:
    """Asks for each text once. `known` may hold the answers of an earlier try, and `keep` is told the new ones."""

    def __init__(
        self, subject: Subject, known: Answers | None = None, keep: Callable[[Answers], None] | None = None
    ) -> None:
        self.subject, self._keep, self._stored = subject, keep, known or {}
        self._known: Answers = {}

    def __call__(self, texts: Sequence[Texts]) -> np.ndarray:
        keys = [hashlib.blake2b("\0".join(each).encode(), digest_size=16).digest() for each in texts]
        if new := {key: each for key, each in zip(keys, texts, strict=True) if key not in self._known}:
            found = dict(zip(new, self.subject.read(list(new.values())), strict=True))
            # Stored answers count only from the second call on, since a function's labels come from its first.
            self._known |= found
            self._known.update(self._stored)
            self._stored = {}
            if self._keep:
                self._keep(found)
        return np.array([self._known[key] for key in keys])


class Outcomes:
    """The things that a prediction can become. Each method gives a (text, outcome) array."""

    def __init__(self, subject: Subject, logits: np.ndarray, regression: bool = False) -> None:
        """`logits` are those of the user's texts. `regression` says that the data's labels are quantities."""
        self.problem, self._link, labels = subject.problem, subject.link, subject.labels
        # One number between 0 and 1 from a function is most likely a probability.
        plain = subject.architecture == "function" and self.problem == "regression" and not regression
        self._share = plain and 0 <= logits.min() <= logits.max() <= 1
        if self._share:
            self.problem, labels = "classes", ["0", "1"]
        self.labels, self.names = labels, list(labels)
        self._columns, self._signs = np.arange(len(labels)), np.ones(len(labels))
        if self.problem == "regression":
            self._step = np.maximum(logits.std(axis=0) / 2, 1e-9)
            self._also(np.arange(len(labels)))
            self.names = [f"{way} {label}" for way in ("higher", "lower") for label in labels]
        elif self.problem == "multi_label":
            self._also(common := np.flatnonzero((logits > 0).mean(axis=0) >= _COMMON))
            self.names += [f"not {labels[at]}" for at in common]

    def _also(self, falling: np.ndarray) -> None:
        self._columns, self._signs = np.r_[self._columns, falling], np.r_[self._signs, -np.ones(len(falling))]

    def leaning(self, logits: np.ndarray) -> np.ndarray:
        """How far each prediction leans to each outcome. But for a regressor, it has the outcome above 0."""
        if self._share:
            return np.hstack([0.5 - logits, logits - 0.5 + 1e-12])
        if self.problem != "classes":
            return logits[:, self._columns] * self._signs
        lead = logits - logits.max(axis=1, keepdims=True) - 1e-12
        lead[np.arange(len(lead)), logits.argmax(axis=1)] = np.diff(np.sort(logits)[:, -2:])[:, 0] + 1e-12
        return lead

    def has(self, logits: np.ndarray) -> np.ndarray:
        return self.leaning(logits) > 0

    def eligible(self, before: np.ndarray, kept: bool) -> np.ndarray:
        """Whether a prediction could come to each outcome or, with `kept`, stay there."""
        if self.problem == "regression":
            return np.ones((len(before), len(self.names)), dtype=bool)
        return self.has(before) == kept

    def reached(self, before: np.ndarray, after: np.ndarray, kept: bool) -> np.ndarray:
        """A regressor's prediction flips when it moves by half of the outputs' standard deviation."""
        if self.problem != "regression":
            return self.has(after)
        moved = (self.leaning(after) - self.leaning(before)) / self._step[self._columns]
        return np.abs(moved) <= 1 if kept else moved > 1

    def said(self, logits: np.ndarray) -> str:
        """One prediction, in words."""
        if self.problem == "regression":
            return ", ".join(f"{value:.3g}" for value in linked(logits, self._link))
        held = self.has(logits[None])[0, : len(self.labels)]
        return ", ".join(name for name, has in zip(self.labels, held, strict=True) if has) or "no label"

    def truth(self, rows: Sequence[Row], matching: Sequence[int]) -> np.ndarray:
        """1 where a row's label has the outcome, 0 where it has not, and NaN where that is unknown."""
        found = np.full((len(rows), len(self.labels)), np.nan)
        for at, row in enumerate(rows):
            if row.label is not None:
                found[at] = np.arange(len(self.labels)) == matching[row.label]
            elif row.values is not None:
                found[at, list(matching)] = row.values
        return np.where(self._signs > 0, found[:, self._columns], 1 - found[:, self._columns])
