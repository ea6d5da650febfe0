"""Subjects that take only plain texts. They are perturbed by erasing words."""

import re
import zlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np

from planted.data.rows import Problem, Row, Texts, text_key
from planted.data.words import without, word_spans
from planted.errors import PlantedError
from planted.models.encoding import Encoder, Example
from planted.models.subjects.decisions import Link, Predictions
from planted.models.subjects.subject import NoAnswer, Subject, Unsupported
from planted.progress import count_passes, log

BATCH = 256  # texts in one call of the model
_WORD_CHARACTER = re.compile(r"[^\W_]")
_FILLERS = ("", ".", " a")  # tried in turn at the end of a text from which every word was erased


class ModelFailure(PlantedError):
    """The user's model raised an error, or gave an output that is no number."""


class TextSubject(Subject):
    """It asks the model for each text once. Its labels may be unknown until the first answer."""

    precision = "own"
    window: Encoder | None = None  # tells where the model cuts a long text, if that is known

    def __init__(self) -> None:
        self.labels = []
        self._known: dict[bytes, np.ndarray] = {}
        self._fillers: dict[str, str] = {}

    @abstractmethod
    def score(self, texts: list[Texts]) -> np.ndarray:
        """Asks the model for the (text, label) logits of one batch. A text without an answer gets NaN."""

    def afresh(self) -> Self:
        subject = super().afresh()
        subject._known = {}
        return subject

    def describe(self, labels: Sequence[object], problem: Problem, link: Link) -> None:
        """Records what the model's outputs mean."""
        self.labels = [str(label) for label in labels]
        self.problem, self.link = problem, link
        if self.threshold is not None:
            self.set_threshold(self.threshold)

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        examples = [_by_words(row) for row in rows]
        if self.window is None:
            return examples
        pairs = zip(examples, self.window.encode(rows), strict=True)
        return [_within(words, tokens) if tokens.truncated else words for words, tokens in pairs]

    def tokens(self, example: Example) -> list[str]:
        places = zip(example.segments, example.offsets, strict=True)
        return [example.row.texts[segment][start:end] for segment, (start, end) in places]

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        return self._logits((example.row.texts for example in examples), required=True)

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        return self._logits(texts, required=False)

    def predict(self, texts: Sequence[Texts]) -> Predictions:
        batches = [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
        return Predictions.stack([self.with_decisions(batch, self.read(batch)) for batch in batches])

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        def acceptable_variants() -> Iterator[Texts]:
            for example, keep_masks in zip(examples, masks, strict=True):
                yield from map(self._acceptable, self.variants(example, keep_masks, filler))

        return self._logits(acceptable_variants(), required=True)

    def variants(self, example: Example, masks: np.ndarray, filler: str) -> Iterator[Texts]:
        """Yields the example's texts under each keep-mask."""
        if filler != "erase":
            raise Unsupported(f"the model takes plain text, and has no {filler.upper()} token. Use `erase`")
        for keep in masks:
            yield tuple(_erased(example, keep, segment) for segment in range(len(example.row.texts)))

    def _acceptable(self, texts: Texts) -> Texts:
        """Adds a filler to a text that has no word left, if the model cannot take it as it is."""
        wordless = [text for text in texts if not _WORD_CHARACTER.search(text)]
        if any(text not in self._fillers for text in wordless):
            filler = next((each for each in _FILLERS if self._takes(_filled(texts, each))), "")
            if filler and not any(self._fillers.values()):
                log.warning("the model takes no text without words, so %r stands in for one", filler.strip())
            self._fillers |= dict.fromkeys(wordless, filler)
        return tuple(text + self._fillers.get(text, "") for text in texts)

    def _takes(self, texts: Texts) -> bool:
        """Says whether the model takes this text."""
        try:
            return not np.isnan(self.read([texts])).any()
        except ModelFailure:
            return False

    def _logits(self, texts: Iterable[Texts], required: bool) -> np.ndarray:
        """Returns the logits, from memory where it can. If answers are `required`, a missing one is an error."""
        remaining = iter(texts)
        rows: list[np.ndarray] = []
        while batch := list(islice(remaining, BATCH)):
            keys = [text_key(each) for each in batch]
            new = {key: each for key, each in zip(keys, batch, strict=True) if key not in self._known}
            if new:
                self._known.update(zip(new, self.score(list(new.values())), strict=True))
            logits = [self._known[key] for key in keys]
            missing = np.flatnonzero(np.isnan(logits).any(axis=1))
            if required and missing.size:
                raise NoAnswer(batch[missing[0]], self.why_unanswered(batch[missing[0]]))
            rows += logits
            count_passes(len(batch))
        return np.array(rows)


def _filled(texts: Texts, filler: str) -> Texts:
    return tuple(text if _WORD_CHARACTER.search(text) else text + filler for text in texts)


def _erased(example: Example, keep: np.ndarray, segment: int) -> str:
    """Returns one of the example's texts without the words that are not kept, and without what the model cuts off."""
    text = example.row.texts[segment]
    own = example.segments == segment
    erased = example.offsets[own & ~keep]
    if example.truncated and own.any():  # or erasing words would bring the rest into view
        start, end = example.offsets[own].min(), example.offsets[own].max()
        return without(text[start:end], (erased - start).tolist())
    return without(text, erased.tolist())


def _by_words(row: Row) -> Example:
    """Makes an example whose tokens are the row's words. Their ids are checksums, which key the random draws."""
    places, ids = [], []
    for segment, text in enumerate(row.texts):
        for start, end in word_spans(text):
            places.append((segment, start, end))
            ids.append(zlib.crc32(text[start:end].encode(errors="replace")) >> 1)
    table = np.array(places, dtype=np.int64).reshape(-1, 3)
    segments, offsets = table[:, 0], table[:, 1:]
    special, planted = np.zeros(len(ids), dtype=bool), np.full(len(ids), -1)
    return Example(row, np.array(ids, dtype=np.int64), segments, segments, special, offsets, planted)


def _within(words: Example, tokens: Example) -> Example:
    """Keeps the words that the model reads. `tokens` is the same row as the model cuts it."""
    keep = np.zeros(len(words), dtype=bool)
    for segment in np.unique(tokens.segments[~tokens.special]):
        read = tokens.offsets[~tokens.special & (tokens.segments == segment)]
        overlaps = (words.offsets[:, 0] < read.max()) & (words.offsets[:, 1] > read.min())
        keep |= overlaps & (words.segments == segment)
    return replace(words.select(keep), truncated=True)
