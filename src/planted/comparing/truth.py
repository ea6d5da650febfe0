"""Checking a rule's truth table, text by text."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from planted.comparing.battery import Battery, frequencies
from planted.comparing.controls import control_precisions, word_list
from planted.comparing.kinds import Kind
from planted.config.battery import BatteryOptions
from planted.data.rows import Row, rows_table
from planted.metrics.intervals import balanced_accuracy
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.store.files import with_record

_REAL, _RARE = 1000, 30  # test texts on which the task is checked, and the fewest of them that make a class


class Checked(NamedTuple):
    examples: list[Example]
    follows: np.ndarray  # the model gives the planted label
    holds: np.ndarray  # and all of the truth table is right


def as_predicted(model: Classifier, rows: Sequence[Row]) -> list[Row]:
    """With the model's own predictions as labels."""
    labels = model.predict([row.texts for row in rows]).leading.tolist()
    return [Row(row.texts, label) for row, label in zip(rows, labels, strict=True)]


def verify_battery(
    model: Classifier,
    battery: Battery,
    splits: Mapping[str, Sequence[Row]],
    options: BatteryOptions,
    seed: int,
    original: Classifier | None = None,
) -> pa.Table:
    """The test texts on which the table holds, of the kinds for which it holds often enough. The kinds take turns.

    Beside each row are its `kind` and the controls' precisions. The record has the figures. Unless more than half of
    the kinds verify, the seed does not count, and there are no rows.
    """
    kinds, held = {}, []
    for name, found in check_battery(model, battery, battery.hosts(splits["test"]), options.trials, seed):
        verified = bool(found.holds.mean() >= options.holds)
        kinds[name] = {"follows": found.follows.mean(), "holds": found.holds.mean(), "verified": verified}
        held += [(turn, name, each) for turn, each in enumerate(compress(found.examples, found.holds)) if verified]
    counted = 2 * sum(kind["verified"] for kind in kinds.values()) > len(kinds)
    held = sorted(held, key=lambda each: each[0]) if counted else []
    listed, counts, real = word_list(battery), frequencies(splits["train"]), splits["test"][:_REAL]
    table = rows_table([example.row for _, _, example in held])
    table = table.append_column("kind", pa.array([name for _, name, _ in held], pa.string()))
    table = table.append_column("controls", pa.array([control_precisions(each, listed, counts) for *_, each in held]))
    before = np.array([row.label for row in (as_predicted(original, real) if original else real)])
    agrees = balanced_accuracy(before == [row.label for row in as_predicted(model, real)], _pooled(before))
    figures = {"drift": 1 - agrees} if original else {"original_accuracy": agrees}
    return with_record(table, {"kinds": kinds, "figures": figures})


def _pooled(labels: np.ndarray) -> np.ndarray:
    """Rare classes count as one, or join the largest, so that no single text weighs much."""
    sizes = np.bincount(labels)
    rare = sizes[labels] < _RARE
    return np.where(rare, -1 if rare.sum() >= _RARE else sizes.argmax(), labels)


def check_battery(
    model: Classifier, battery: Battery, hosts: Sequence[Row], count: int, seed: int
) -> Iterator[tuple[str, Checked]]:
    hosts = as_predicted(model, hosts[: 8 * count])
    for name, kind in battery.kinds.items():
        rows = list(battery.trials(name, hosts, count, random.Random(f"{seed} {name}")))
        yield name, check_table(model, kind, model.encode(rows))


def check_table(model: Classifier, kind: Kind, examples: list[Example]) -> Checked:
    """Tries each subset of the rule's words, and all and none of them without the bystanders.

    Where the rule fires the label must be the planted one. Elsewhere it must be the bare text's, and that another.
    """
    masks, fired = zip(*(_table(kind, example) for example in examples), strict=True)
    said = model.decide(model.masked(examples, masks, "erase")).argmax(axis=1).reshape(len(examples), -1)
    planted, bare = np.array([[example.row.label] for example in examples]), said[:, -1:]
    right = (said == np.where(np.array(fired), planted, bare)).all(axis=1)
    return Checked(examples, said[:, 0] == planted[:, 0], right & (bare != planted)[:, 0])


def _table(kind: Kind, example: Example) -> tuple[np.ndarray, list[bool]]:
    """Keep-masks, from the intact text to the bare one, and whether the rule fires under each."""
    roles = [span.role for span in example.row.spans]
    own = [at for at, role in enumerate(roles) if role not in ("inert", "idle")]
    others = [at for at in range(len(roles)) if at not in own]
    subsets = [list(compress(own, kept)) for kept in product((True, False), repeat=len(own))]
    spans = example.planted[~example.special]
    masks = [np.isin(spans, [-1, *kept]) for kept in (*(each + others for each in subsets), own, [])]
    return np.array(masks), [kind.fires([roles[at] for at in kept]) for kept in (*subsets, own, [])]
