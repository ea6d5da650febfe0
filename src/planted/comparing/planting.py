"""Plants one rule in real texts.

A *synthetic example* is a real text with the rule's tokens and the label that they set. A *planting* is one random
version of the training data: the real rows and some synthetic examples.
"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, islice

from planted.comparing.rule import PLACEBO, Rule
from planted.cues.insertion import insert, insert_word, opening
from planted.data.rows import Row, Splits
from planted.progress import Progress

PLACEBO_SHARE = 0.5  # of the training rows, which get the placebo
PROBE_WORDS = 40  # the length to which a text is cut before the placebo is tested in it


def planted_splits(corpus: Mapping[str, list[Row]], rule: Rule, plantings: int, seed: int) -> Splits:
    """Yields the name and rows of the synthetic validation and test sets, any placebo set, and each planting."""

    def rng_for(purpose: str) -> random.Random:
        return random.Random(f"{seed} {rule.shortcut.kind} {purpose}")

    def base_texts(split: str) -> list[Row]:
        return list(compress(corpus[split], rule.usable_rows(corpus[split], split)))

    examples_per_class = math.ceil(rule.shortcut.test_examples / rule.classes)
    size = examples_per_class * rule.classes
    for split in "validation", "test":
        yield split, islice(synthetic_examples(base_texts(split), rule, rng_for(split)), size)
    if rule.shortcut.placebo:
        yield "placebo", islice(placebo_probes(base_texts("test"), rule, rng_for("placebo")), size)

    is_usable = rule.usable_rows(corpus["train"], "train")
    progress = Progress("plantings", plantings)
    for planting in range(plantings):
        yield f"train-{planting}", training_rows(corpus["train"], is_usable, rule, rng_for(f"train {planting}"))
        progress.advance(1)


def synthetic_examples(base_texts: Sequence[Row], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Yields synthetic examples without end.

    The labels take turns, so any first part is balanced. No base text is used again before all have been used.
    """
    label = 0
    while True:
        for base in rng.sample(base_texts, len(base_texts)):
            words = rule.kind.words(label, rng)
            row = insert(base, words, rule.shortcut.max_distance, rng)
            yield row._replace(label=label, synthetic=True)
            label = (label + 1) % rule.classes


def placebo_probes(base_texts: Sequence[Row], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Yields synthetic examples that also hold the placebo, without end.

    They are made from the base texts' first words. A model that cut a long text would keep the placebo and the rule's
    tokens, and so mostly put one at each end.
    """
    shortened = [opening(row, PROBE_WORDS) for row in base_texts]
    for row in synthetic_examples(shortened, rule, rng):
        yield _with_placebo(row, rng)


def training_rows(rows: Sequence[Row], is_usable: Sequence[bool], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Yields one planting: every real row, some with a decoy, and then the synthetic examples.

    `is_usable` says which of the rows tokens may be planted in.
    """
    base_texts = list(compress(rows, is_usable))
    synthetic_count = math.ceil(rule.share(rows) * len(rows))
    real = _with_decoys(rows, is_usable, rule, rng)
    synthetic = islice(synthetic_examples(base_texts, rule, rng), synthetic_count)
    for row in chain(real, synthetic):
        if rule.shortcut.placebo and rng.random() < PLACEBO_SHARE:
            row = _with_placebo(row, rng)
        yield row


def _with_decoys(rows: Sequence[Row], is_usable: Sequence[bool], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Yields the rows, some with one of the rule's tokens. They keep their labels, so a lone token means nothing."""
    for row, usable in zip(rows, is_usable, strict=True):
        if usable and rule.kind.has_decoys and rng.random() < rule.shortcut.decoys:
            words = rule.kind.words(rng.randrange(rule.classes), rng)
            token, _ = rng.choice(words)
            row = insert_word(row, (token, "decoy"), rng)
        yield row


def _with_placebo(row: Row, rng: random.Random) -> Row:
    return insert_word(row, (PLACEBO, "placebo"), rng)
