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
from planted.models.links import Link
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import NoAnswer, Subject, Unsupported
from planted.progress import count_passes, log

BATCH = 256  # texts in one call of the model
_WORD_CHARACTER = re.compile(r"[^\W_]")
_FILLERS = ("", ".", " a")  # tried in turn at the end of a text from which every word was erased


class ModelFailure(PlantedError):
    """The user's model raised an error, or gave an output that is no number."""


class TextSubject(Subject):
    """A subject that takes only plain texts.

    It asks the model for each text once. Its labels may be unknown until the first answer.
    """

    precision = "own"
    window: Encoder | None = None  # tells where the model cuts a long text, if that is known

    def __init__(self) -> None:
        self.labels = []
        self._known: dict[bytes, np.ndarray] = {}  # logits, by the key of their text
        self._fillers: dict[str, str] = {}  # what is added to each text without words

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
        self.problem = problem
        self.link = link
        if self.threshold is not None:
            self.set_threshold(self.threshold)

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        """Splits rows into words. Where the model is known to cut a text, the words that it cuts off are left out."""
        examples = [_by_words(row) for row in rows]
        if self.window is not None:
            for index, tokenised in enumerate(self.window.encode(rows)):
                if tokenised.truncated:
                    examples[index] = _within(examples[index], tokenised)
        return examples

    def tokens(self, example: Example) -> list[str]:
        """Returns an example's words as its texts spell them."""
        words = []
        for segment, (start, end) in zip(example.segments, example.offsets, strict=True):
            words.append(example.row.texts[segment][start:end])
        return words

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        return self._logits((example.row.texts for example in examples), required=True)

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        return self._logits(texts, required=False)

    def predict(self, texts: Sequence[Texts]) -> Predictions:
        """Returns the logits and the decisions of plain texts, a batch at a time."""
        predictions = []
        for batch in _batches(texts):
            predictions.append(self.with_decisions(batch, self.read(batch)))
        return Predictions.stack(predictions)

    def predict_edits(self, example: Example, texts: Sequence[Texts]) -> Predictions:
        return self.predict([self._acceptable(text) for text in texts])

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        """Returns the logits of each example with words erased as each of its keep-masks says."""

        def acceptable_variants() -> Iterator[Texts]:
            for example, keep_masks in zip(examples, masks, strict=True):
                for variant in self.variants(example, keep_masks, filler):
                    yield self._acceptable(variant)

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
            filler = self._choose_filler(texts)
            if filler and not any(self._fillers.values()):
                log.warning("the model takes no text without words, so %r stands in for one", filler.strip())
            self._fillers |= dict.fromkeys(wordless, filler)
        return tuple(text + self._fillers.get(text, "") for text in texts)

    def _choose_filler(self, texts: Texts) -> str:
        """Returns the first filler with which the model takes these texts, or "" if there is none."""
        for filler in _FILLERS:
            if self._takes(_filled(texts, filler)):
                return filler
        return ""

    def _takes(self, texts: Texts) -> bool:
        """Says whether the model takes this text."""
        try:
            return not np.isnan(self.read([texts])).any()
        except ModelFailure:
            return False

    def _logits(self, texts: Iterable[Texts], required: bool) -> np.ndarray:
        """Returns the logits, from memory where it can. If answers are `required`, a missing one is an error."""
        rows: list[np.ndarray] = []
        for batch in _batches(texts):
            logits = self._batch_logits(batch)
            unanswered = np.flatnonzero(np.isnan(logits).any(axis=1))
            if required and unanswered.size:
                text = batch[unanswered[0]]
                raise NoAnswer(text, self.why_unanswered(text))
            rows += logits
            count_passes(len(batch))
        return np.array(rows)

    def _batch_logits(self, batch: list[Texts]) -> list[np.ndarray]:
        """Returns each text's logits, and asks the model only for the texts that it has not yet scored."""
        keys = [text_key(text) for text in batch]
        new_texts = {key: text for key, text in zip(keys, batch, strict=True) if key not in self._known}
        if new_texts:
            new_logits = self.score(list(new_texts.values()))
            self._known.update(zip(new_texts, new_logits, strict=True))
        return [self._known[key] for key in keys]


def _batches(texts: Iterable[Texts]) -> Iterator[list[Texts]]:
    """Yields the texts in lists of at most BATCH, and reads no further ahead than that."""
    remaining = iter(texts)
    while True:
        batch = list(islice(remaining, BATCH))
        if not batch:
            return
        yield batch


def _filled(texts: Texts, filler: str) -> Texts:
    """Appends the filler to each of the texts that has no word."""
    return tuple(text if _WORD_CHARACTER.search(text) else text + filler for text in texts)


def _erased(example: Example, keep: np.ndarray, segment: int) -> str:
    """Returns one of the example's texts without the words that are not kept, and without what the model cuts off."""
    text = example.row.texts[segment]
    in_text = example.segments == segment
    erased = example.offsets[in_text & ~keep]
    if example.truncated and in_text.any():  # or erasing words would bring the rest into view
        start = example.offsets[in_text].min()
        end = example.offsets[in_text].max()
        return without(text[start:end], (erased - start).tolist())
    return without(text, erased.tolist())


def _by_words(row: Row) -> Example:
    """Makes an example whose tokens are the row's words. Their ids are checksums, which key the random draws."""
    ids = []
    segments = []
    offsets = []
    for segment, text in enumerate(row.texts):
        for start, end in word_spans(text):
            checksum = zlib.crc32(text[start:end].encode(errors="replace"))
            ids.append(checksum >> 1)  # so that it fits a signed 32-bit integer
            segments.append(segment)
            offsets.append((start, end))
    return Example(
        row=row,
        ids=np.array(ids, dtype=np.int64),
        type_ids=np.array(segments, dtype=np.int64),
        segments=np.array(segments, dtype=np.int64),
        special=np.zeros(len(ids), dtype=bool),
        offsets=np.array(offsets, dtype=np.int64).reshape(-1, 2),
        planted=np.full(len(ids), -1),
    )


def _within(words: Example, tokens: Example) -> Example:
    """Keeps the words that the model reads. `tokens` is the same row as the model cuts it."""
    keep = np.zeros(len(words), dtype=bool)
    for segment in np.unique(tokens.segments[~tokens.special]):
        read = tokens.offsets[~tokens.special & (tokens.segments == segment)]
        overlaps = (words.offsets[:, 0] < read.max()) & (words.offsets[:, 1] > read.min())
        keep |= overlaps & (words.segments == segment)
    return replace(words.select(keep), truncated=True)
