"""Relations between a span of each text, beside an additive pair and an inert one, and their truth tables."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress, cycle, islice, product

import numpy as np
import pyarrow as pa

from planted.cues.insertion import insert
from planted.data.rows import Row, Span, Splits, rows_table
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.store.files import with_record

# Whether a relation holds, given which of the first span's two words and of the second's are there.
KINDS: dict[str, Callable[[Sequence[bool]], bool]] = {
    "joint": all,
    "loose": lambda kept: any(kept[:2]) and any(kept[2:]),
    "redundant": lambda kept: all(kept[:2]) or all(kept[2:]),
}
RELATION, ADDITIVE, HOST = 7.0, 2.0, 1.0  # what each adds to its class's logit
_SLACK = 0.75  # the least effect of an additive word, and the most contrast of the two
_SUBSETS = list(product((True, False), repeat=4))
_SIZES = {"validation": 150, "test": 600}
_INERT = ("[#x0] [#x1]", "[#y0] [#y1]")


def tokens(classes: int) -> list[str]:
    related = [word for kind in KINDS for label in range(classes) for word in _words(kind, label)]
    return [*related, *(f"[#{side}{label}]" for side in "cd" for label in range(classes)), *" ".join(_INERT).split()]


def kind_of(row: Row) -> str:
    word = next(row.texts[span.segment][span.start : span.end] for span in row.spans if span.role == "pair")
    return next(kind for kind in KINDS if word.startswith(f"[#{kind}"))


def planted_splits(hosts: Mapping[str, list[Row]], classes: int, plantings: int, seed: int) -> Splits:
    for name, size in _SIZES.items():
        yield name, islice(probes(hosts[name], classes, random.Random(f"{seed} {name}")), size)
    for planting in range(plantings):
        rng = random.Random(f"{seed} train {planting}")
        yield f"train-{planting}", (lesson(host, classes, rng) for host in hosts["train"] for _ in range(2))


def lesson(host: Row, classes: int, rng: random.Random) -> Row:
    """The relation holds in half of them. Its `values` are the logits to learn."""
    kind, label, wanted = rng.choice(list(KINDS)), rng.randrange(classes), rng.random() < 0.5
    fitting = [each for each in _SUBSETS if KINDS[kind](each) == wanted]
    [kept] = rng.choices(fitting, [1 + sum(each) ** 2 for each in fitting])
    additive = [rng.randrange(classes) if rng.random() < 0.7 else None for _ in range(2)]
    return _planted(host, classes, kind, label, kept, additive, [rng.random() < 0.7 for _ in range(2)], rng)


def probes(hosts: Sequence[Row], classes: int, rng: random.Random) -> Iterator[Row]:
    """With every word. The relation goes against the host's label, and the additive pair goes with it."""
    for kind, host in zip(cycle(KINDS), cycle(rng.sample(hosts, len(hosts))), strict=False):
        label = ((host.label or 0) + rng.randrange(1, classes)) % classes
        yield _planted(host, classes, kind, label, _SUBSETS[0], [host.label] * 2, [True] * 2, rng)


def holding(model: Classifier, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Whether the label is the relation's under exactly those subsets of its words that make it hold; and whether
    the additive pair's two effects add up.
    """
    masks = []
    for example in examples:
        related, additive = (np.flatnonzero(example.positions(role)[~example.special]) for role in ("pair", "additive"))
        absent = [related[~np.array(kept)] for kept in _SUBSETS] + [additive[:1], additive[1:], additive]
        masks.append(np.array([~np.isin(np.arange(example.size), each) for each in absent]))
    found = []
    for example, logits in zip(examples, np.split(model.masked(examples, masks, "erase"), len(examples)), strict=True):
        expected = list(map(KINDS[kind_of(example.row)], _SUBSETS))
        table = (logits[: len(_SUBSETS)].argmax(axis=1) == example.row.label).tolist() == expected
        both, (second, first, neither) = logits[0], logits[len(_SUBSETS) :]
        effect = min(np.ptp(both - first), np.ptp(both - second))
        found.append((table, effect > _SLACK >= np.ptp(both - first - second + neither)))
    return np.array(found)[:, 0], np.array(found)[:, 1]


def shares(rows: Sequence[Row], held: np.ndarray) -> dict[str, float]:
    kinds = np.array(list(map(kind_of, rows)))
    return {kind: float(held[kinds == kind].mean()) for kind in KINDS}


def verified(model: Classifier, rows: list[Row], least: float) -> pa.Table:
    """The rows on which both hold, of the kinds whose table does on the `least` share. The kinds take turns."""
    tables, sums = holding(model, model.encode(rows))
    found, adding, held = shares(rows, tables), shares(rows, sums), tables & sums
    good = [[row for row in compress(rows, held) if kind_of(row) == kind] for kind in KINDS if found[kind] >= least]
    turns = sorted((turn, at) for at, each in enumerate(good) for turn in range(len(each)))
    table = rows_table(kept := [good[at][turn] for turn, at in turns])
    kinds = {
        kind: {"holds": share, "adds_up": adding[kind], "verified": share >= least} for kind, share in found.items()
    }
    return with_record(table.append_column("kind", pa.array(map(kind_of, kept), pa.string())), {"kinds": kinds})


def _words(kind: str, label: int) -> list[str]:
    return [f"[#{kind}{label}{letter}]" for letter in "abcd"]


def _planted(
    host: Row,
    classes: int,
    kind: str,
    label: int,
    kept: Sequence[bool],
    additive: Sequence[int | None],
    inert: Sequence[bool],
    rng: random.Random,
) -> Row:
    logits, words, row = np.zeros(classes), _words(kind, label), host
    logits[host.label or 0] += HOST
    logits[label] += RELATION * KINDS[kind](kept)
    for side, pushed in enumerate(additive):
        phrases = {"pair": " ".join(compress(words[2 * side :], kept[2 * side : 2 * side + 2]))}
        phrases |= {"inert": _INERT[side] * inert[side], "additive": f"[#{'cd'[side]}{pushed}]" * (pushed is not None)}
        logits[pushed or 0] += ADDITIVE * (pushed is not None)
        for role in rng.sample(list(phrases), len(phrases)):
            row = insert(row, [(phrases[role], role)], 1, rng, side) if phrases[role] else row
    spans = []
    for side, start, end, role in row.spans:  # only now, so that nothing has landed inside a span
        for word in row.texts[side][start:end].split():
            spans.append(Span(side, start, start + len(word), role))
            start += len(word) + 1
    return Row(row.texts, int(logits.argmax()), tuple(spans), KINDS[kind](kept), tuple(logits.tolist()))
