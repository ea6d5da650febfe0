"""The texts on which cues are tested: the user's own, and a short sentence from each."""

import random
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
import regex

from planted.cues.cue import draw_for
from planted.data.rows import Row, Texts
from planted.data.sentences import sentence_spans
from planted.data.words import gaps
from planted.models.encoding import Example
from planted.models.predictor import Predictor
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import Subject

WHOLE, SHORT, WITH_CUE = "long", "short", "own"  # the user's texts, sentences from them, and the texts that hold a cue

_ENCODED_AT_ONCE = 500  # texts
_FEWEST_WORDS, _MOST_WORDS = 3, 8  # of a short sentence
ROOM = 16  # tokens that are kept free for an edit, in a text that fills the model's window
_CLAUSE = regex.compile(r"[^,;:()\"]+")


class BaseTexts:
    """Texts in a random order, with the model's predictions. Only as many are predicted as the tests come to need."""

    def __init__(
        self, kind: str, predictor: Predictor, rows: Sequence[Row], prepare: Callable[[Sequence[Row]], list[Row]] = list
    ) -> None:
        """`prepare` makes base texts of some of the rows."""
        self.kind = kind
        self.rows: list[Row] = []
        self.predictions = Predictions(np.zeros((0, 1)), np.zeros((0, 1), dtype=bool))
        self.tokens = 0
        self.rows_used = 0
        self._predictor, self._source, self._prepare = predictor, rows, prepare

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def exhausted(self) -> bool:
        """Says whether all the rows have been used."""
        return self.rows_used == len(self._source)

    @property
    def mean_tokens(self) -> float:
        return self.tokens / max(len(self.rows), 1)

    def grow(self, count: int) -> None:
        """Predicts up to so many more rows. One that gets no answer is left out."""
        block = self._source[self.rows_used : self.rows_used + count]
        rows = self._prepare(block)
        if rows:
            predictions = self._predictor([row.texts for row in rows])
            answered = predictions[predictions.answered]
            rows = list(compress(rows, predictions.answered))
            self.tokens += sum(self._predictor.count_tokens([row.texts for row in rows]))
            self.predictions = Predictions.stack([self.predictions, answered]) if self.rows else answered
            self.rows = self.rows + rows
        self.rows_used += len(block)


def whole_texts(predictor: Predictor, rows: Sequence[Row]) -> BaseTexts:
    """Returns the rows as base texts, cut so that the model reads all of each, and an edit at its end too."""
    return BaseTexts(WHOLE, predictor, rows, lambda block: as_read(predictor.subject, block, ROOM))


def short_texts(predictor: Predictor, rows: Sequence[Row], seed: int) -> BaseTexts:
    """Returns a few words of each row as base texts. Among many words, a cue may drown that decides among few."""

    def shorten(block: Sequence[Row]) -> list[Row]:
        return [Row(shortened(row.texts, random.Random(draw_for(row.texts, seed)))) for row in block]

    return BaseTexts(SHORT, predictor, rows, shorten)


def shortened(texts: Texts, rng: random.Random) -> Texts:
    """Returns a short sentence or clause from each text or, where it has none, the opening words of a longer one."""
    return tuple(_short_part(text, rng) for text in texts)


def _short_part(text: str, rng: random.Random) -> str:
    """Returns a random clause of a few words or, if there is none, the opening words of a longer one."""
    clauses = []
    for start, end in sentence_spans(text):
        clauses += [clause.strip() for clause in _CLAUSE.findall(text[start:end])]
    long_enough = [clause for clause in clauses if _word_count(clause) >= _FEWEST_WORDS]
    short = [clause for clause in long_enough if _word_count(clause) <= _MOST_WORDS]
    if short:
        return rng.choice(short)
    clause = rng.choice(long_enough or [text])
    word_starts = gaps(clause)
    words = min(rng.randint(_FEWEST_WORDS, _MOST_WORDS), len(word_starts) - 1)
    return clause[: word_starts[words]].strip()


def _word_count(text: str) -> int:
    return len(text.split()) if text.isascii() else len(gaps(text)) - 1


def as_read(subject: Subject, rows: Sequence[Row], room: int = 0) -> list[Row]:
    """Cuts the rows to what the model reads, less `room` tokens. Leaves out a row in which it finds nothing to read."""
    encoder = getattr(subject, "encoder", None) or getattr(subject, "window", None)
    if encoder is None:
        return list(rows)
    longest = encoder.max_length - min(room, encoder.max_length // 4)
    kept = []
    for start in range(0, len(rows), _ENCODED_AT_ONCE):
        for example in encoder.encode(rows[start : start + _ENCODED_AT_ONCE]):
            if not example.special.all():
                kept.append(_cut(example, max(len(example) - longest, 0)))
    return kept


def _cut(example: Example, excess: int) -> Row:
    """Returns the row's texts as far as the example's tokens cover them, less so many tokens of the longer text."""
    if not example.truncated and not excess:
        return example.row
    offsets = [example.offsets[~example.special & (example.segments == segment)] for segment in (0, 1)]
    longer = int(len(offsets[1]) > len(offsets[0]))
    offsets[longer] = offsets[longer][: max(len(offsets[longer]) - excess, 1)]
    texts = []
    for text, spans in zip(example.row.texts, offsets, strict=False):
        texts.append(text[spans.min() : spans.max()].strip() if len(spans) else text)
    return example.row._replace(texts=tuple(texts))
