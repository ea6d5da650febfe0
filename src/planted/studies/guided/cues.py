"""Cues in text.

A row's spans mark its cues, which are all that is *not* its rationale: a planted token, the words that an audit
confirmed, or all that people left unmarked.
"""

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from planted.annotations.rationales import Instance, covered, runs_of
from planted.cues.insertion import indicator_of, insert, require_absent
from planted.data.rows import Row, Span, Splits
from planted.data.texts import VISIBLE
from planted.data.words import finder
from planted.errors import PlantedError

_MAX_HELD_OUT = 2000  # rows, in each of the validation and the test split
_ROLE = "cue"  # of every span


class TextCues(BaseModel):
    """The settings that say which parts of a text are cues."""

    regime: str  # token, flagged or rationale
    seed: int
    correlation: float = 1  # in the regime `token`: how often a row gets the token of its own class
    words: list[str] = []  # in the regime `flagged`: the cues

    def new_tokens(self, class_count: int) -> list[str]:
        """Returns the token that is planted for each class, or none if the regime plants nothing."""
        if self.regime != "token":
            return []
        return [indicator_of(label) for label in range(class_count)]


class _Piece(NamedTuple):
    """A stretch of a text that is being put together."""

    text: str
    is_cue: bool


def marked_splits(
    corpus: Mapping[str, list[Row]],
    class_count: int,
    cues: TextCues,
    read_instances: Callable[[str, int], list[Instance]],
) -> Splits:
    """Yields each split with its cues marked and, after a held-out split, a copy of it with the cues randomised.

    `read_instances(split, count)` gives the human rationales of a split's first rows. Only the regime `rationale`
    calls it.
    """
    for split, all_rows in corpus.items():
        rng = random.Random(f"{cues.seed} {split}")
        rows = all_rows if split == "train" else all_rows[:_MAX_HELD_OUT]
        if cues.regime == "rationale":
            rows = _mark_outside_rationales(rows, read_instances(split, len(rows)))
        elif cues.regime == "token":
            tokens = cues.new_tokens(class_count)
            require_absent(tokens, rows, split)
            rows = _plant_tokens(rows, tokens, cues.correlation, rng)
        else:
            rows = _mark_words(rows, cues.words)
        if not any(row.spans for row in rows):
            raise PlantedError(f"No {split} text has a word to guide the model away from. Check the data and 'audit'.")
        yield split, rows

        if split != "train":
            donors = rng.sample(rows, len(rows))
            randomised = []
            for row, donor in zip(rows, donors, strict=True):
                randomised.append(with_cues_of(row, donor, rng, keep_stretches=cues.regime == "rationale"))
            yield f"{split}_randomised", randomised


def _plant_tokens(rows: list[Row], tokens: list[str], correlation: float, rng: random.Random) -> list[Row]:
    """Plants one token in each row: that of its class at the rate `correlation`, and otherwise any other."""
    planted_rows = []
    for row in rows:
        is_canonical = rng.random() < correlation
        shift = 0 if is_canonical else rng.randrange(1, len(tokens))
        cue_class = ((row.label or 0) + shift) % len(tokens)
        planted_rows.append(insert(row, [(tokens[cue_class], _ROLE)], 1, rng))
    return planted_rows


def planted_class(row: Row, class_count: int) -> int | None:
    """Returns the class whose token was planted in the row, or None if the row's cues are anything else."""
    cue_texts = [row.texts[span.segment][span.start : span.end] for span in row.spans]
    for label in range(class_count):
        if cue_texts == [indicator_of(label)]:
            return label
    return None


def _mark_words(rows: list[Row], words: list[str]) -> list[Row]:
    """Returns the rows with a span on each occurrence of these words."""
    pattern = finder(words)
    marked_rows = []
    for row in rows:
        spans = []
        for segment, text in enumerate(row.texts):
            for match in pattern.finditer(text):
                spans.append(Span(segment, match.start(), match.end(), _ROLE))
        marked_rows.append(row._replace(spans=tuple(spans)))
    return marked_rows


def _mark_outside_rationales(rows: list[Row], instances: list[Instance]) -> list[Row]:
    """Returns the rows with a span on each stretch of words that people left unmarked."""
    return [row._replace(spans=_unmarked_spans(instance)) for row, instance in zip(rows, instances, strict=True)]


def _unmarked_spans(instance: Instance) -> tuple[Span, ...]:
    """Returns the stretches outside the rationale. An example without any rationale gives no guidance, and has none."""
    if not instance.has_rationale():
        return ()
    spans = []
    for document in instance.documents:
        text = instance.texts[document.segment]
        is_unmarked = ~covered(document.evidence, len(document.words))
        for first_word, end_word in runs_of(is_unmarked):
            start, _ = document.words[first_word]
            _, end = document.words[end_word - 1]
            if VISIBLE.search(text[start:end]):
                spans.append(Span(document.segment, start, end, _ROLE))
    return tuple(spans)


def with_cues_of(row: Row, donor: Row, rng: random.Random, keep_stretches: bool = False) -> Row:
    """Returns the row with its own cues taken out, and the donor's put in at random places.

    Over a whole split, the cues thus keep their frequencies and lose their tie to the label. With `keep_stretches`, no
    cue lands inside a stretch of the rationale, which would turn "not good" into something else.
    """
    texts = []
    spans = []
    for segment in range(len(row.texts)):
        pieces = _rationale_pieces(row, segment, keep_stretches)
        for span in donor.spans:
            if span.segment == segment:
                cue = _Piece(donor.texts[segment][span.start : span.end], is_cue=True)
                pieces.insert(rng.randint(0, len(pieces)), cue)

        start = 0
        for piece in pieces:
            if piece.is_cue:
                spans.append(Span(segment, start, start + len(piece.text), _ROLE))
            start += len(piece.text) + len(" ")
        texts.append(" ".join(piece.text for piece in pieces))
    return Row(tuple(texts), row.label, tuple(spans))


def _rationale_pieces(row: Row, segment: int, keep_stretches: bool) -> list[_Piece]:
    """Returns what lies between the cues in one of the row's texts: as whole stretches, or else word by word."""
    text = row.texts[segment]
    stretches = []
    start = 0
    for span in sorted(row.spans):
        if span.segment == segment:
            stretches.append(text[start : span.start].strip())
            start = span.end
    stretches.append(text[start:].strip())

    parts = stretches if keep_stretches else " ".join(stretches).split()
    return [_Piece(part, is_cue=False) for part in parts if part]
