"""Cues in text.

A row's spans mark what is *not* its rationale: a planted token, flagged words, or all that people left unmarked.
"""

import random
from collections.abc import Callable, Mapping
from itertools import accumulate

from pydantic import BaseModel

from planted.annotations.rationales import Instance, covered, runs_of
from planted.cues.insertion import indicator_of, insert, require_absent
from planted.data.corpus import VISIBLE
from planted.data.rows import Row, Span, Splits
from planted.data.words import finder
from planted.errors import PlantedError

_HELD_OUT = 2000


class Cues(BaseModel):
    regime: str  # token, flagged or rationale
    seed: int
    correlation: float = 1
    words: list[str] = []

    def new_tokens(self, classes: int) -> list[str]:
        return list(map(indicator_of, range(classes))) if self.regime == "token" else []


def marked_splits(
    corpus: Mapping[str, list[Row]], classes: int, cues: Cues, instances: Callable[[str, int], list[Instance]]
) -> Splits:
    """`instances` gives the first so many rationales of a split."""
    for split, given in corpus.items():
        rng, rows = random.Random(f"{cues.seed} {split}"), given[: None if split == "train" else _HELD_OUT]
        if cues.regime == "rationale":
            rows = [
                row._replace(spans=unmarked(each)) for row, each in zip(rows, instances(split, len(rows)), strict=True)
            ]
        else:
            rows = _marked(rows, split, cues, cues.new_tokens(classes), rng)
        if not any(row.spans for row in rows):
            raise PlantedError(f"No {split} text has a word to guide the model away from. Check the data and 'audit'.")
        yield split, rows
        if split != "train":
            pairs = zip(rows, rng.sample(rows, len(rows)), strict=True)
            yield f"{split}_randomised", [with_cues_of(*pair, rng, cues.regime == "rationale") for pair in pairs]


def _marked(rows: list[Row], split: str, cues: Cues, new_tokens: list[str], rng: random.Random) -> list[Row]:
    if not new_tokens:
        pattern = finder(cues.words)
        found = (
            tuple(
                Span(at, match.start(), match.end(), "cue")
                for at, text in enumerate(row.texts)
                for match in pattern.finditer(text)
            )
            for row in rows
        )
        return [row._replace(spans=spans) for row, spans in zip(rows, found, strict=True)]
    require_absent(new_tokens, rows, split)
    classes, planted = len(new_tokens), []
    for row in rows:
        shift = 0 if rng.random() < cues.correlation else rng.randrange(1, classes)
        planted.append(insert(row, [(new_tokens[((row.label or 0) + shift) % classes], "cue")], 1, rng))
    return planted


def unmarked(instance: Instance) -> tuple[Span, ...]:
    """An example without any rationale gives no guidance, and so gets no spans."""
    spans = [
        Span(document.segment, document.words[first][0], document.words[last - 1][1], "cue")
        for document in instance.documents
        for first, last in runs_of(~covered(document.evidence, len(document.words)))
    ]
    visible = (span for span in spans if VISIBLE.search(instance.texts[span.segment][span.start : span.end]))
    return tuple(visible) if instance.marked().any() else ()


def with_cues_of(row: Row, donor: Row, rng: random.Random, whole: bool = False) -> Row:
    """The row's rationale with another row's cues. They keep their frequencies, and lose their tie to the label.

    With `whole`, no cue lands inside a stretch of the rationale, which would turn "not good" into something else.
    """
    texts, spans = [], []
    for segment, text in enumerate(row.texts):
        edges = [0, *(edge for span in sorted(row.spans) if span.segment == segment for edge in span[1:3]), len(text)]
        kept = [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
        pieces = [(piece, False) for each in kept for piece in ([each] if whole else each.split()) if piece]
        for span in (span for span in donor.spans if span.segment == segment):
            pieces.insert(rng.randint(0, len(pieces)), (donor.texts[segment][span.start : span.end], True))
        starts = accumulate((len(piece) + 1 for piece, _ in pieces), initial=0)
        spans += [
            Span(segment, at, at + len(piece), "cue") for at, (piece, cue) in zip(starts, pieces, strict=False) if cue
        ]
        texts.append(" ".join(piece for piece, _ in pieces))
    return Row(tuple(texts), row.label, tuple(spans))
