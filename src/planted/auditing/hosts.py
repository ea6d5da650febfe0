"""The texts that cues are put into."""

import random
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from planted.data.rows import Row, Texts
from planted.data.words import gaps, sentence_spans
from planted.models.encoding import Example
from planted.models.predictor import Predictor
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import Subject

_BLOCK = 500
_SHORT = 3, 8  # words


class Hosts(NamedTuple):
    texts: list[Texts]
    draws: list[int]
    predictions: Predictions


def hosts_of(predictor: Predictor, texts: Sequence[Texts], seed: object) -> dict[str, Hosts]:
    """The texts as they are, and a few words of each: among many words, a cue may drown that decides among few."""
    rng = random.Random(str(seed))
    kinds = {"long": list(texts), "short": [shortened(each, rng) for each in texts]}
    hosts = {}
    for kind, candidates in kinds.items():
        draws = [rng.getrandbits(40) for _ in candidates]
        predictions = predictor(candidates)
        answered = predictions.answered
        hosts[kind] = Hosts(
            list(compress(candidates, answered)), list(compress(draws, answered)), predictions[answered]
        )
    return hosts


def answered_rows(predictor: Predictor, rows: Sequence[Row]) -> list[Row]:
    """Leaves out the rows for which the model gives no answer."""
    return list(compress(rows, predictor([row.texts for row in rows]).answered))


def shortened(texts: Texts, rng: random.Random) -> Texts:
    """The opening of one of each text's sentences."""

    def opening(text: str) -> str:
        sentences = [text[start:end].strip() for start, end in sentence_spans(text)]
        sentence = rng.choice([each for each in sentences if len(gaps(each)) > _SHORT[0]] or [text])
        return sentence[: gaps(sentence)[: rng.randint(*_SHORT) + 1][-1]].strip()

    return tuple(map(opening, texts))


def as_read(subject: Subject, rows: Sequence[Row]) -> tuple[list[Row], int]:
    """Cut to what the model reads, or an edit would bring another passage into view. Also says how many were cut."""
    kept, cut = list[Row](), 0
    for start in range(0, len(rows), _BLOCK):
        examples = [each for each in subject.encode(rows[start : start + _BLOCK]) if not each.special.all()]
        kept += map(_as_read, examples)
        cut += sum(example.truncated for example in examples)
    return kept, cut


def _as_read(example: Example) -> Row:
    if not example.truncated:
        return example.row
    kept = [example.offsets[~example.special & (example.segments == segment)] for segment in (0, 1)]
    pairs = zip(example.row.texts, kept, strict=False)
    return example.row._replace(
        texts=tuple(text[span.min() : span.max()] if len(span) else text for text, span in pairs)
    )
