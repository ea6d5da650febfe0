"""Turning rows into token ids, while keeping track of which tokens were planted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from planted.data.rows import BYSTANDERS, Row, Texts
from planted.data.sentences import sentence_spans
from planted.data.words import word_spans
from planted.errors import PlantedError

Level = Literal["token", "word", "sentence"]


class UnitSpan(NamedTuple):
    """Where a unit stands, in characters."""

    segment: int  # 0 or 1: which text of a pair
    start: int
    end: int


@dataclass(frozen=True)
class Example:
    """A tokenised row. The arrays are parallel, with an entry for each token.

    An ordinary token is one that is not special. A unit is what a perturbation keeps or removes as a whole: an
    ordinary token, a word or a sentence, as `level` says.
    """

    row: Row
    ids: np.ndarray
    type_ids: np.ndarray  # as the tokenizer gives them
    segments: np.ndarray  # 0 or 1: which text of a pair. A special token belongs to the text before it.
    special: np.ndarray  # True at tokens such as [CLS]
    offsets: np.ndarray  # (token, 2): where the token starts and ends in its text, in characters
    planted: np.ndarray  # index into row.spans, or -1
    truncated: bool = False
    level: Level = "token"

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, keep: np.ndarray) -> "Example":
        """Returns an example of only the tokens that a mask or an array of indices selects."""
        return Example(
            row=self.row,
            ids=self.ids[keep],
            type_ids=self.type_ids[keep],
            segments=self.segments[keep],
            special=self.special[keep],
            offsets=self.offsets[keep],
            planted=self.planted[keep],
        )

    @cached_property
    def units(self) -> np.ndarray:
        """Gives the index of each ordinary token's unit."""
        ordinary = ~self.special
        if self.level == "token":
            return np.arange(ordinary.sum())
        if self.level == "word":
            return self.words[ordinary]
        return self._unit_indices(sentence_spans)[ordinary]

    @property
    def size(self) -> int:
        """Gives the number of units."""
        return int(self.units.max(initial=-1)) + 1

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Turns a value for each unit into one for each token. A unit's first token gets it, and all others zero."""
        ordinary_positions = np.flatnonzero(~self.special)
        _, unit_starts = np.unique(self.units, return_index=True)
        token_values = np.zeros(len(self))
        token_values[ordinary_positions[unit_starts]] = values
        return token_values

    def share_out(self, values: np.ndarray) -> np.ndarray:
        """Turns a value for each unit into one for each token. A unit's tokens get equal shares."""
        token_values = np.zeros(len(self))
        token_values[~self.special] = (values / np.bincount(self.units))[self.units]
        return token_values

    def tokens_of(self, units: Sequence[int]) -> np.ndarray:
        """Returns a mask of these units' tokens."""
        mask = np.zeros(len(self), dtype=bool)
        mask[~self.special] = np.isin(self.units, units)
        return mask

    def by_whole_words(self) -> "Example":
        """Returns the example with words as its units, unless they are sentences."""
        return replace(self, level="word") if self.level == "token" else self

    def unit_spans(self) -> list[UnitSpan]:
        """Returns where each unit stands in its text, without the spaces around it."""
        ordinary_positions = np.flatnonzero(~self.special)
        _, first_tokens = np.unique(self.units, return_index=True)
        starts = np.full(len(first_tokens), np.iinfo(np.int64).max)
        ends = np.zeros(len(first_tokens), dtype=np.int64)
        np.minimum.at(starts, self.units, self.offsets[ordinary_positions, 0])
        np.maximum.at(ends, self.units, self.offsets[ordinary_positions, 1])
        segments = self.segments[ordinary_positions[first_tokens]]
        spans = []
        for segment, start, end in zip(segments.tolist(), starts.tolist(), ends.tolist(), strict=True):
            with_spaces = self.row.texts[segment][start:end]
            start += len(with_spaces) - len(with_spaces.lstrip())
            spans.append(UnitSpan(segment, start, start + len(with_spaces.strip())))
        return spans

    def sentences_of_units(self) -> np.ndarray:
        """Returns the index of the sentence in which each unit starts."""
        _, first_tokens = np.unique(self.units, return_index=True)
        return self._unit_indices(sentence_spans)[~self.special][first_tokens]

    def gather(self, scores: np.ndarray) -> np.ndarray:
        """Turns a score for each token into the sum of the scores in each unit."""
        return np.bincount(self.units, weights=scores[~self.special])

    def positions(self, *roles: str) -> np.ndarray:
        """Returns a mask of the tokens that were planted in one of these roles."""
        has_role = [span.role in roles for span in self.row.spans]
        has_role.append(False)  # a token that was not planted has the index -1, and so reads this entry
        return np.array(has_role)[self.planted]

    @property
    def truth(self) -> np.ndarray:
        """Gives a mask of the planted tokens that set the label."""
        return (self.planted >= 0) & ~self.positions(*BYSTANDERS)

    @cached_property
    def words(self) -> np.ndarray:
        """Gives the index of each token's word, or -1 at special tokens. A planted span is one word."""
        return self._unit_indices(word_spans)

    def _unit_indices(self, find_spans: Callable[[str], list[tuple[int, int]]]) -> np.ndarray:
        """Returns the index of the word or sentence that holds each token, or -1 at special tokens.

        `find_spans` splits a text into those units. They are counted through both texts of a pair, and a planted span
        is a unit of its own.
        """
        boundaries = []
        for text in self.row.texts:
            ends = [end for _, end in find_spans(text)]
            boundaries.append(np.array(ends[:-1]))  # spaces at the end of a text belong to its last unit

        index_of_unit: dict[tuple[int, int], int] = {}
        indices = np.full(len(self), -1)
        for position in np.flatnonzero(~self.special):
            if self.planted[position] >= 0:
                unit = (-1, self.planted[position])
            else:
                segment = self.segments[position]
                token_start = self.offsets[position, 0]
                # The first unit that ends after the token starts, so a leading space joins the word that follows it.
                unit = (segment, int(np.searchsorted(boundaries[segment], token_start, side="right")))
            if unit not in index_of_unit:
                index_of_unit[unit] = len(index_of_unit)
            indices[position] = index_of_unit[unit]
        return indices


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
        self.keep_end = keep_end  # a long text loses its start, rather than its end

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        """Tokenises the rows, and cuts each to `max_length` tokens."""
        return [self._truncate(example) for example in self.encode_whole(rows)]

    def encode_whole(self, rows: Sequence[Row]) -> list[Example]:
        """Tokenises the rows, however long they are."""
        inputs = [row.texts if len(row.texts) > 1 else row.texts[0] for row in rows]
        encodings = self.backend.encode_batch(inputs)
        return [_example(row, encoding) for row, encoding in zip(rows, encodings, strict=True)]

    def ids_of(self, texts: Sequence[Texts]) -> list[list[int]]:
        """Returns the token ids of whole texts. It is quicker than `encode`."""
        inputs = [row_texts if len(row_texts) > 1 else row_texts[0] for row_texts in texts]
        return [encoding.ids for encoding in self.backend.encode_batch_fast(inputs)]

    @property
    def space_is_token(self) -> bool:
        """Says whether a space before an added token would be a token of its own, as in a byte-level tokenizer."""
        return len(self.backend.encode("a ").ids) > len(self.backend.encode("a").ids)

    def require_known(self, words: Sequence[str]) -> None:
        """Refuses a word that the tokenizer reads, wholly or in part, as its unknown token."""
        for word in words:
            ids = self.backend.encode(word, add_special_tokens=False).ids
            if self.named["unk"] in ids:
                raise PlantedError(f"The model does not know the word '{word}'. Give the shortcut other 'tokens'.")

    def tokens(self, example: Example) -> list[str]:
        """Returns an example's tokens as the vocabulary spells them."""
        return [self.backend.id_to_token(token_id) for token_id in example.ids.tolist()]

    def _truncate(self, example: Example) -> Example:
        """Cuts an example to `max_length` tokens. All special and planted tokens stay."""
        if len(example) <= self.max_length:
            return example
        room = self.max_length - int(example.special.sum())
        first_text = np.flatnonzero(~example.special & (example.segments == 0))
        second_text = np.flatnonzero(~example.special & (example.segments == 1))
        first_room = _room_for_first_text(len(first_text), len(second_text), room)

        keep = example.special.copy()
        keep[self._kept_positions(example, first_text, first_room)] = True
        keep[self._kept_positions(example, second_text, room - first_room)] = True
        return replace(example.select(keep), truncated=True)

    def _kept_positions(self, example: Example, positions: np.ndarray, size: int) -> np.ndarray:
        """Returns the `size` positions, out of those of one of the example's texts, that truncation keeps."""
        if self.keep_end:
            positions = positions[::-1]
        is_planted = example.planted[positions] >= 0
        if is_planted.sum() > size:
            raise PlantedError(f"{self.max_length} tokens cannot hold the planted words. Raise 'max_length'.")
        return positions[_window(is_planted, size, draw=int(example.ids.sum()))]


def _room_for_first_text(first_length: int, second_length: int, room: int) -> int:
    """Returns how many of `room` tokens go to the first text of a pair.

    The longer text is cut first. When both must be cut, the longer one keeps the odd token.
    """
    half = room // 2
    if first_length > second_length:
        half = room - half
    left_by_second = room - second_length
    return min(first_length, max(left_by_second, half))


def _window(is_planted: np.ndarray, size: int, draw: int) -> np.ndarray:
    """Returns the indices of the `size` tokens to keep: the text's start, or a window that holds the planted tokens.

    Windows begin at multiples of `size`. Where that would part the planted tokens, the number `draw` picks one of the
    windows that hold them all, since the nearest would always put one of them last. Where no window holds them all,
    some of the tokens between them are left out.
    """
    planted = np.flatnonzero(is_planted)
    if not len(planted):
        return np.arange(size)
    first, last = planted[0], planted[-1]
    if last - first >= size:
        unplanted_after_first = first + np.flatnonzero(~is_planted[first:])
        return np.union1d(planted, unplanted_after_first[: size - len(planted)])

    max_start = len(is_planted) - size
    start = min(first // size * size, max_start)
    if last >= start + size:
        earliest = last + 1 - size
        latest = min(first, max_start)
        start = earliest + draw % (latest + 1 - earliest)
    return np.arange(start, start + size)


def _example(row: Row, encoding: Encoding) -> Example:
    """Makes an example of a tokenizer's output, and finds the tokens that overlap each planted span."""
    text_indices = np.array([-1 if index is None else index for index in encoding.sequence_ids], dtype=np.int64)
    offsets = np.array(encoding.offsets, dtype=np.int64).reshape(-1, 2)
    planted = np.full(len(text_indices), -1)
    for index, span in enumerate(row.spans):
        overlaps = (text_indices == span.segment) & (offsets[:, 0] < span.end) & (offsets[:, 1] > span.start)
        if not overlaps.any():
            word = row.texts[span.segment][span.start : span.end]
            raise PlantedError(f"The tokenizer drops the planted word {word!r}. Give the shortcut other 'tokens'.")
        planted[overlaps] = index
    return Example(
        row=row,
        ids=np.array(encoding.ids, dtype=np.int64),
        type_ids=np.array(encoding.type_ids, dtype=np.int64),
        segments=np.maximum.accumulate(np.maximum(text_indices, 0)),  # a special token joins the text before it
        special=text_indices < 0,
        offsets=offsets,
        planted=planted,
    )
