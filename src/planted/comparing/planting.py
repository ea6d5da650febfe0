"""Planting a shortcut in real texts."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, islice

from planted.comparing.rule import PLACEBO, Rule
from planted.cues.insertion import insert, opening
from planted.data.rows import Row, Splits
from planted.progress import Progress

PLACEBO_SHARE = 0.5
PROBE_WORDS = 40


def planted_splits(corpus: Mapping[str, list[Row]], rule: Rule, plantings: int, seed: int) -> Splits:
    """Synthetic validation and test sets, and so many plantings of the training data."""

    def rng(purpose: str) -> random.Random:
        return random.Random(f"{seed} {rule.shortcut.kind} {purpose}")

    size = math.ceil(rule.shortcut.test_examples / rule.classes) * rule.classes
    for name in "validation", "test":
        hosts = list(compress(corpus[name], rule.can_host(corpus[name], name)))
        yield name, islice(synthetic(hosts, rule, rng(name)), size)
    if rule.shortcut.placebo:
        yield "placebo", islice(placebo_probes(hosts, rule, rng("placebo")), size)
    free, progress = rule.can_host(corpus["train"], "train"), Progress("plantings", plantings)
    for planting in range(plantings):
        yield f"train-{planting}", mixed(corpus["train"], free, rule, rng(f"train {planting}"))
        progress.advance(1)


def synthetic(hosts: Sequence[Row], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Endless synthetic examples. Labels take turns, so any first part is balanced. Hosts take turns too."""
    made = 0
    while True:
        for host in rng.sample(hosts, len(hosts)):
            label = made % rule.classes
            made += 1
            planted = insert(host, rule.kind.words(label, rng), rule.shortcut.max_distance, rng)
            yield planted._replace(label=label, synthetic=True)


def with_placebo(row: Row, rng: random.Random) -> Row:
    return insert(row, [(PLACEBO, "placebo")], 1, rng)


def placebo_probes(hosts: Sequence[Row], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Synthetic examples with the placebo, on the hosts' first words.

    A model that cut a long text would keep the placebo and the rule's tokens, and so mostly put one at each end.
    """
    short = [opening(row, PROBE_WORDS) for row in hosts]
    return (with_placebo(row, rng) for row in synthetic(short, rule, rng))


def mixed(rows: Sequence[Row], free: Sequence[bool], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """One planting of the training data: every real row, some with a decoy, then the synthetic examples."""
    shortcut = rule.shortcut

    def real() -> Iterator[Row]:
        for row, is_free in zip(rows, free, strict=True):
            if is_free and rule.kind.has_decoys and rng.random() < shortcut.decoys:
                token, _ = rng.choice(rule.kind.words(rng.randrange(rule.classes), rng))
                row = insert(row, [(token, "decoy")], 1, rng)
            yield row

    hosts = list(compress(rows, free))
    for part in real(), islice(synthetic(hosts, rule, rng), math.ceil(rule.share(rows) * len(rows))):
        for row in part:
            yield with_placebo(row, rng) if shortcut.placebo and rng.random() < PLACEBO_SHARE else row
