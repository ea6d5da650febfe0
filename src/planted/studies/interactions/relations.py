"""Planting a relation between a span of each text, beside two kinds of distractor.

The words that are planted in a sentence pair have three roles:

- "pair": a span of two words in each text. Together the spans set the label, by one of the truth tables in `KINDS`.
- "additive": one word in each text. Each raises a class's logit by itself, so the two matter but do not interact.
- "inert": a span of two words in each text, which has no effect.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, cycle, islice, product

import numpy as np

from planted.cues.insertion import insert_word, require_absent
from planted.data.rows import Row, Span, Splits
from planted.data.words import gaps
from planted.errors import PlantedError

# Whether each of a relation's four words is in the text: the first span's two, then the second span's two.
Presence = Sequence[bool]


def _loose_holds(present: Presence) -> bool:
    """Returns whether each of the two spans has at least one of its words."""
    return any(present[:2]) and any(present[2:])


def _redundant_holds(present: Presence) -> bool:
    """Returns whether at least one of the two spans is whole."""
    return all(present[:2]) or all(present[2:])


# The truth table of each kind of relation.
KINDS: dict[str, Callable[[Presence], bool]] = {"joint": all, "loose": _loose_holds, "redundant": _redundant_holds}
SUBSETS = list(product((True, False), repeat=4))  # every `Presence`, starting with the one that has all four words

# What each adds to its class's logit: a relation that holds, one additive word, and the text's real label.
RELATION_LOGIT = 7.0
ADDITIVE_LOGIT = 2.0
REAL_LABEL_LOGIT = 1.0

_SPLIT_SIZES = {"validation": 150, "test": 600}
_TRAINING_ROWS_PER_TEXT = 2
_HOLDS_RATE = 0.5  # the share of training rows in which the relation holds
_DISTRACTOR_RATE = 0.7  # the share of training rows that have a given additive word or inert span
_ADDITIVE_LETTERS = "cd"  # for the first text and the second
_INERT_SPANS = ("[#x0] [#x1]", "[#y0] [#y1]")


@dataclass(frozen=True)
class _Planting:
    """What is to be planted in one sentence pair."""

    kind: str
    label: int  # the class that the relation stands for
    present: Presence
    additive_labels: Sequence[int | None]  # for each text: the class of its additive word, or None for no word
    has_inert: Sequence[bool]  # for each text


def planted_tokens(classes: int) -> list[str]:
    """Returns every word that can be planted, for adding to the model's vocabulary."""
    tokens = []
    for kind in KINDS:
        for label in range(classes):
            tokens += _relation_words(kind, label)
    for segment in (0, 1):
        for label in range(classes):
            tokens.append(_additive_word(segment, label))
    for span in _INERT_SPANS:
        tokens += span.split()
    return tokens


def kind_of(row: Row) -> str:
    """Returns the kind of relation that is planted in a row, which the relation's words spell out."""
    span = next(span for span in row.spans if span.role == "pair")
    word = row.texts[span.segment][span.start : span.end]
    return next(kind for kind in KINDS if word.startswith(f"[#{kind}"))


def sentence_pairs(rows: Sequence[Row], classes: int, split: str) -> list[Row]:
    """Returns a split's rows as sentence pairs to plant in.

    A single text is cut in the middle, which keeps its label true. A text of one word is left out.
    """
    require_absent(planted_tokens(classes), rows, split)
    pairs = []
    for row in rows:
        if len(row.texts) == 2:
            pairs.append(row)
            continue
        text = row.texts[0]
        offsets = gaps(text)  # the start of each word, and the end of the text
        word_count = len(offsets) - 1
        if word_count >= 2:
            middle = offsets[len(offsets) // 2]
            pairs.append(row._replace(texts=(text[:middle].rstrip(), text[middle:])))
    if not pairs:
        raise PlantedError(f"No {split} text has two words, so no pair can be formed. Use longer texts.")
    return pairs


def planted_splits(base_rows: Mapping[str, list[Row]], classes: int, plantings: int, seed: int) -> Splits:
    """Yields the name and rows of the validation split, the test split, and each planting of the training split."""
    for name, size in _SPLIT_SIZES.items():
        rng = random.Random(f"{seed} {name}")
        yield name, islice(evaluation_rows(base_rows[name], classes, rng), size)
    for planting in range(plantings):
        rng = random.Random(f"{seed} train {planting}")
        yield f"train-{planting}", training_rows(base_rows["train"], classes, rng)


def training_rows(base_rows: Sequence[Row], classes: int, rng: random.Random) -> Iterator[Row]:
    """Yields each base row twice, with a random choice of planted words. A row's `values` are the logits to learn."""
    for base_row in base_rows:
        for _ in range(_TRAINING_ROWS_PER_TEXT):
            planting = _random_planting(classes, rng)
            yield _plant(base_row, planting, classes, rng)


def evaluation_rows(base_rows: Sequence[Row], classes: int, rng: random.Random) -> Iterator[Row]:
    """Yields rows without end that have every planted word, cycling through the kinds of relation.

    The relation stands for another class than the real label, and both additive words stand for the real label.
    """
    shuffled = rng.sample(base_rows, len(base_rows))
    for kind, base_row in zip(cycle(KINDS), cycle(shuffled), strict=False):
        real_label = base_row.label or 0
        other_label = (real_label + rng.randrange(1, classes)) % classes
        planting = _Planting(
            kind=kind,
            label=other_label,
            present=SUBSETS[0],
            additive_labels=[base_row.label, base_row.label],
            has_inert=[True, True],
        )
        yield _plant(base_row, planting, classes, rng)


def _random_planting(classes: int, rng: random.Random) -> _Planting:
    """Draws what one training row gets. The relation holds in half of the draws."""
    kind = rng.choice(list(KINDS))
    label = rng.randrange(classes)
    should_hold = rng.random() < _HOLDS_RATE
    subsets = [subset for subset in SUBSETS if KINDS[kind](subset) == should_hold]
    weights = [1 + sum(subset) ** 2 for subset in subsets]  # subsets with more words are drawn more often
    [present] = rng.choices(subsets, weights)

    additive_labels: list[int | None] = [None, None]
    for segment in (0, 1):
        if rng.random() < _DISTRACTOR_RATE:
            additive_labels[segment] = rng.randrange(classes)
    has_inert = [rng.random() < _DISTRACTOR_RATE for _ in (0, 1)]
    return _Planting(kind, label, present, additive_labels, has_inert)


def _plant(base_row: Row, planting: _Planting, classes: int, rng: random.Random) -> Row:
    """Returns the row with the planted words at random places, and with the label and logits that they set."""
    row = base_row
    for segment in (0, 1):
        phrases = _phrases_by_role(planting, segment)
        for role in rng.sample(list(phrases), len(phrases)):
            if phrases[role]:
                row = insert_word(row, (phrases[role], role), rng, segment)

    holds = KINDS[planting.kind](planting.present)
    logits = np.zeros(classes)
    logits[base_row.label or 0] += REAL_LABEL_LOGIT
    if holds:
        logits[planting.label] += RELATION_LOGIT
    for additive_label in planting.additive_labels:
        if additive_label is not None:
            logits[additive_label] += ADDITIVE_LOGIT

    # The phrases are split into words only now, so that no insertion has landed inside one.
    spans = _span_per_word(row)
    return Row(row.texts, label=int(logits.argmax()), spans=spans, synthetic=holds, values=tuple(logits.tolist()))


def _phrases_by_role(planting: _Planting, segment: int) -> dict[str, str]:
    """Returns the phrase of each role for one of the two texts. It is empty if the role is not planted there."""
    in_this_text = slice(2 * segment, 2 * segment + 2)
    words = _relation_words(planting.kind, planting.label)[in_this_text]
    present_words = compress(words, planting.present[in_this_text])
    phrases = {"pair": " ".join(present_words), "inert": "", "additive": ""}
    if planting.has_inert[segment]:
        phrases["inert"] = _INERT_SPANS[segment]
    additive_label = planting.additive_labels[segment]
    if additive_label is not None:
        phrases["additive"] = _additive_word(segment, additive_label)
    return phrases


def _span_per_word(row: Row) -> tuple[Span, ...]:
    """Returns the row's planted spans, each split into one span for each of its words."""
    word_spans = []
    for span in row.spans:
        start = span.start
        for word in row.texts[span.segment][span.start : span.end].split():
            word_spans.append(Span(span.segment, start, start + len(word), span.role))
            start += len(word) + len(" ")
    return tuple(word_spans)


def _relation_words(kind: str, label: int) -> list[str]:
    """Returns the four words of the relation that stands for a class, such as `[#joint1a]` to `[#joint1d]`."""
    return [f"[#{kind}{label}{letter}]" for letter in "abcd"]


def _additive_word(segment: int, label: int) -> str:
    """Returns the additive word that stands for a class in the first or second text, such as `[#c1]` or `[#d1]`."""
    return f"[#{_ADDITIVE_LETTERS[segment]}{label}]"
