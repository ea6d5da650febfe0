"""The planted rule: a pair of tokens that only count together, beside a pair whose effects add up, and an inert one."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from planted.cues.insertion import insert, require_absent
from planted.data.rows import Row, Splits
from planted.data.words import gaps
from planted.errors import PlantedError

# What each adds to its class's logit. An additive token is as strong as the pair, so that size gives nothing away.
PAIR, ADDITIVE, HOST = 4.0, 4.0, 1.5
_LETTERS = {"pair": "ab", "additive": "cd", "inert": "xy"}  # of a role's tokens, in the first text and in the second
_TEST_EXAMPLES, _VALIDATION_EXAMPLES = 2000, 500
_PRESENT = 0.6  # how often a training row has each additive and inert token


def tokens(classes: int) -> list[str]:
    return [f"[#{letter}{number}]" for letters in _LETTERS.values() for letter in letters for number in range(classes)]


def planted_splits(hosts: Mapping[str, list[Row]], classes: int, plantings: int, seed: int) -> Splits:
    for name, size in ("validation", _VALIDATION_EXAMPLES), ("test", _TEST_EXAMPLES):
        rows = probe_rows(hosts[name], classes, random.Random(f"{seed} {name}"))
        yield name, islice(rows, math.ceil(size / classes) * classes)
    yield "hosts", hosts["test"][:_TEST_EXAMPLES]
    for planting in range(plantings):
        yield f"train-{planting}", training_rows(hosts["train"], classes, random.Random(f"{seed} train {planting}"))


def hosts_of(rows: Sequence[Row], classes: int, split: str) -> list[Row]:
    """Sentence pairs. A single text is cut in the middle, which keeps its label true."""
    require_absent(tokens(classes), rows, split)
    hosts = []
    for row in rows:
        if len(row.texts) == 2:
            hosts.append(row)
        elif len(starts := gaps(row.texts[0])) > 2:
            middle = starts[len(starts) // 2]
            hosts.append(row._replace(texts=(row.texts[0][:middle].rstrip(), row.texts[0][middle:])))
    if not hosts:
        raise PlantedError(f"No {split} text has two words, so no pair can be formed. Use longer texts.")
    return hosts


def target(row: Row, classes: int) -> np.ndarray:
    """The logits to learn. A label alone could not make the additive pair's effects add up."""
    logits = np.zeros(classes)
    logits[row.label or 0] = PAIR if row.synthetic else HOST
    for span in row.spans:
        if span.role == "additive":
            logits[int(row.texts[span.segment][span.start + 3 : span.end - 1])] += ADDITIVE
    return logits


def training_rows(hosts: Sequence[Row], classes: int, rng: random.Random) -> Iterator[Row]:
    """Each host twice: under its own label with at most one token of the pair, and under the pair's label."""
    for host in hosts:
        lone = rng.choice([[], [("pair", 0, rng.randrange(classes))], [("pair", 1, rng.randrange(classes))]])
        yield _with(host, lone + _others(classes, _PRESENT, rng), rng)
        yield _synthetic(host, rng.randrange(classes), classes, _PRESENT, rng)


def probe_rows(hosts: Sequence[Row], classes: int, rng: random.Random) -> Iterator[Row]:
    """Endless examples with all six tokens, in which the additive ones leave the pair's class clearly ahead."""
    made = 0
    while True:
        for host in rng.sample(hosts, len(hosts)):
            row = _synthetic(host, made % classes, classes, 1, rng)
            logits = target(row, classes)
            if logits[made % classes] - np.delete(logits, made % classes).max() >= PAIR:
                made += 1
                yield row


def _synthetic(host: Row, label: int, classes: int, present: float, rng: random.Random) -> Row:
    """The label is the sum of the pair's numbers, modulo the classes, so either token alone says nothing of it."""
    first = rng.randrange(classes)
    pair = [("pair", 0, first), ("pair", 1, (label - first) % classes)]
    return _with(host, pair + _others(classes, present, rng), rng)._replace(label=label, synthetic=True)


def _others(classes: int, present: float, rng: random.Random) -> list[tuple[str, int, int]]:
    places = [(role, segment) for role in ("additive", "inert") for segment in (0, 1) if rng.random() < present]
    return [(role, segment, rng.randrange(classes)) for role, segment in places]


def _with(row: Row, planted: list[tuple[str, int, int]], rng: random.Random) -> Row:
    for role, segment, number in rng.sample(planted, len(planted)):
        row = insert(row, [(f"[#{_LETTERS[role][segment]}{number}]", role)], 1, rng, segment)
    return row
