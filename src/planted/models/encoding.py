"""From rows to token ids, keeping track of the planted positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from tokenizers import Encoding, Tokenizer

from planted.data.rows import BYSTANDERS, Row
from planted.data.words import sentence_spans, word_spans
from planted.errors import PlantedError

Level = Literal["token", "word", "sentence"]


@dataclass(frozen=True)
class Example:
    """A tokenised row. The arrays are parallel, with an entry for each token."""

    row: Row
    ids: np.ndarray
    type_ids: np.ndarray  # as the tokenizer gives them
    segments: np.ndarray  # 0 or 1: which text. A special token belongs to the text before it.
    special: np.ndarray
    offsets: np.ndarray  # (token, 2), characters of the token's own text
    planted: np.ndarray  # index into row.spans, or -1
    truncated: bool = False
    level: Level = "token"  # of the units that a perturbation switches

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, keep: np.ndarray) -> "Example":
        arrays = (self.ids, self.type_ids, self.segments, self.special, self.offsets, self.planted)
        return Example(self.row, *(array[keep] for array in arrays))

    @cached_property
    def units(self) -> np.ndarray:
        """The number of each ordinary token's unit."""
        if self.level == "token":
            return np.arange((~self.special).sum())
        return (self.words if self.level == "word" else self._numbered(sentence_spans))[~self.special]

    @property
    def size(self) -> int:
        """The number of units."""
        return int(self.units.max(initial=-1)) + 1

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each unit to one for each token: a unit's goes to its first, and all others get zero."""
        spread = np.zeros(len(self))
        spread[np.flatnonzero(~self.special)[np.unique(self.units, return_index=True)[1]]] = values
        return spread

    def gather(self, scores: np.ndarray) -> np.ndarray:
        """From a score for each token to the sum for each unit."""
        return np.bincount(self.units, weights=scores[~self.special])

    def positions(self, *roles: str) -> np.ndarray:
        """A mask of the tokens that were planted in one of these roles."""
        return np.array([span.role in roles for span in self.row.spans] + [False])[self.planted]

    @property
    def truth(self) -> np.ndarray:
        """A mask of the planted tokens that set the label."""
        return (self.planted >= 0) & ~self.positions(*BYSTANDERS)

    @cached_property
    def words(self) -> np.ndarray:
        """Each token's word, numbered through both texts, or -1 at special tokens. A planted span is one word."""
        return self._numbered(word_spans)

    def _numbered(self, spans: Callable[[str], list[tuple[int, int]]]) -> np.ndarray:
        # Spaces at the end of a text belong to its last word.
        ends = [np.array([end for _, end in spans(text)[:-1]]) for text in self.row.texts]
        numbers: dict[tuple[int, int], int] = {}
        words = np.full(len(self), -1)
        for at in np.flatnonzero(~self.special):
            segment = self.segments[at]
            # The first word that ends after the token starts, so a leading space joins the word that follows it.
            word = int(np.searchsorted(ends[segment], self.offsets[at, 0], side="right"))
            key = (-1, self.planted[at]) if self.planted[at] >= 0 else (segment, word)
            words[at] = numbers.setdefault(key, len(numbers))
        return words


class Encoder:
    """A tokenizer whose truncation never removes a planted token."""

    def __init__(
        self, backend: Tokenizer, max_length: int, named: dict[str, int | None], keep_end: bool = False
    ) -> None:
        backend.no_truncation()
        backend.no_padding()
        self.backend = backend
        self.max_length = max_length
        self.named = named  # the ids of unk, mask and pad, or None where the model has no such token
        self.keep_end = keep_end

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        return [self._truncate(example) for example in self.encode_whole(rows)]

    def encode_whole(self, rows: Sequence[Row]) -> list[Example]:
        encodings = self.backend.encode_batch([row.texts if len(row.texts) > 1 else row.texts[0] for row in rows])
        return [_example(row, encoding) for row, encoding in zip(rows, encodings, strict=True)]

    def require_known(self, words: Sequence[str]) -> None:
        for word in words:
            if self.named["unk"] in self.backend.encode(word, add_special_tokens=False).ids:
                raise PlantedError(f"The model does not know the word '{word}'. Give the shortcut other 'tokens'.")

    def tokens(self, example: Example) -> list[str]:
        return [self.backend.id_to_token(token) for token in example.ids.tolist()]

    def _truncate(self, example: Example) -> Example:
        if len(example) <= self.max_length:
            return example
        room = self.max_length - int(example.special.sum())
        first, second = (np.flatnonzero(~example.special & (example.segments == segment)) for segment in (0, 1))
        # The longer text gives way first; when both must, the longer one keeps the odd token.
        first_room = min(len(first), max(room - len(second), (room + (len(first) > len(second))) // 2))
        keep = example.special.copy()
        for positions, size in (first, first_room), (second, room - first_room):
            planted = example.planted[positions] >= 0
            if planted.sum() > size:
                raise PlantedError(f"{self.max_length} tokens cannot hold the planted words. Raise 'max_length'.")
            step = -1 if self.keep_end else 1
            keep[positions[::step][_window(planted[::step], size, int(example.ids.sum()))]] = True
        return replace(example.select(keep), truncated=True)


def _window(planted: np.ndarray, size: int, draw: int) -> np.ndarray:
    """Which `size` tokens to keep: the text's start, or else a stretch that holds the planted tokens.

    Stretches begin at multiples of `size`. Where that would part the planted tokens, `draw` picks one of the stretches
    that hold them, since the nearest would always put one of them last.
    """
    marks = np.flatnonzero(planted)
    if not len(marks):
        return np.arange(size)
    if marks[-1] - marks[0] >= size:
        between = marks[0] + np.flatnonzero(~planted[marks[0] :])
        return np.union1d(marks, between[: size - len(marks)])
    start = min(marks[0] // size * size, len(planted) - size)
    if marks[-1] >= start + size:
        earliest, latest = marks[-1] + 1 - size, min(marks[0], len(planted) - size)
        start = earliest + draw % (latest + 1 - earliest)
    return np.arange(start, start + size)


def _example(row: Row, encoding: Encoding) -> Example:
    sequence = np.array([-1 if index is None else index for index in encoding.sequence_ids], dtype=np.int64)
    offsets = np.array(encoding.offsets, dtype=np.int64).reshape(-1, 2)
    planted = np.full(len(sequence), -1)
    for index, span in enumerate(row.spans):
        inside = (sequence == span.segment) & (offsets[:, 0] < span.end) & (offsets[:, 1] > span.start)
        if not inside.any():
            word = row.texts[span.segment][span.start : span.end]
            raise PlantedError(f"The tokenizer drops the planted word {word!r}. Give the shortcut other 'tokens'.")
        planted[inside] = index
    ids, type_ids = np.array(encoding.ids, dtype=np.int64), np.array(encoding.type_ids, dtype=np.int64)
    return Example(row, ids, type_ids, np.maximum.accumulate(np.maximum(sequence, 0)), sequence < 0, offsets, planted)
