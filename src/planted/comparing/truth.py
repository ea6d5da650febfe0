"""Verifies a battery, by checking each rule's truth table text by text.

A truth table *holds* on a text if the model gives the planted label for every subset of the rule's words that fires the
rule, and the bare text's label for every other subset.
"""

import random
from collections.abc import Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from planted.comparing.battery import Battery
from planted.comparing.controls import control_precisions, word_list_scores
from planted.comparing.kinds import Kind
from planted.comparing.neutral_words import document_frequencies
from planted.config.battery import BatteryOptions
from planted.data.rows import Row, rows_table
from planted.metrics.intervals import balanced_accuracy
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.store.files import with_record

NO_DRIFT = {"drift": 0.0}  # of a patch, which changes no text without its words
_TASK_TEXTS = 1000  # test texts on which the real task is checked
_MIN_CLASS_SIZE = 30  # among those texts. Smaller classes are pooled.
_POOLED_CLASS = -1
_BASE_TEXTS_PER_EXAMPLE = 8  # so many candidates are predicted, to find base texts of every label
_NOT_PLANTED = -1  # in `Example.planted`, a token that belongs to no planted word


class TruthTableCheck(NamedTuple):
    """How a model did on the test examples of one kind of rule. The arrays have a boolean for each example."""

    examples: list[Example]
    follows: np.ndarray  # the model gives the planted label to the intact text
    holds: np.ndarray  # the whole truth table is right


def with_predicted_labels(model: Classifier, rows: Sequence[Row]) -> list[Row]:
    """Returns the rows' texts, with the model's own predictions as their labels."""
    labels = model.predict([row.texts for row in rows]).leading.tolist()
    return [Row(row.texts, label) for row, label in zip(rows, labels, strict=True)]


def verify_battery(
    model: Classifier,
    battery: Battery,
    splits: Mapping[str, Sequence[Row]],
    options: BatteryOptions,
    seed: int,
    task_figures: Mapping[str, float],
) -> pa.Table:
    """Returns a table of the test texts on which the truth table holds, for the kinds where it holds often enough.

    The kinds take turns in it. Beside each row are its `kind` and the precisions of the `controls`. The table's record
    has the figures for each kind, and the `task_figures`. Unless more than half of the kinds verify, the seed does not
    count, and the table has no rows.
    """
    checks = check_battery(model, battery, battery.base_texts(splits["test"]), options.trials, seed)
    figures_by_kind = {}
    verified_examples = {}
    for name, check in checks.items():
        verified = bool(check.holds.mean() >= options.holds)
        figures_by_kind[name] = {"follows": check.follows.mean(), "holds": check.holds.mean(), "verified": verified}
        if verified:
            verified_examples[name] = list(compress(check.examples, check.holds))

    seed_counts = len(verified_examples) > len(checks) / 2
    table = _examples_table(verified_examples if seed_counts else {}, battery, splits["train"])
    return with_record(table, {"kinds": figures_by_kind, "figures": task_figures})


def _examples_table(examples_by_kind: Mapping[str, list[Example]], battery: Battery, train: Sequence[Row]) -> pa.Table:
    """Returns the examples as a table in which the kinds take turns, with the controls' precisions on each."""
    word_list = word_list_scores(battery)
    frequencies = document_frequencies(train)
    rows = []
    kinds = []
    controls = []
    turns = max(map(len, examples_by_kind.values()), default=0)
    for turn in range(turns):
        for name, examples in examples_by_kind.items():
            if turn < len(examples):
                rows.append(examples[turn].row)
                kinds.append(name)
                controls.append(control_precisions(examples[turn], word_list, frequencies))
    table = rows_table(rows).append_column("kind", pa.array(kinds, pa.string()))
    return table.append_column("controls", pa.array(controls))


def measure_task(model: Classifier, test: Sequence[Row], original: Classifier | None) -> dict[str, float]:
    """Returns the model's balanced accuracy on real rows or, for a copy, its drift from the original's predictions."""
    rows = test[:_TASK_TEXTS]
    if original is not None:
        rows = with_predicted_labels(original, rows)
    expected = np.array([row.label for row in rows])
    predicted = model.predict([row.texts for row in rows]).leading.tolist()
    agreement = balanced_accuracy(expected == predicted, _pool_rare_classes(expected))
    if original is not None:
        return {"drift": 1 - agreement}
    return {"original_accuracy": agreement}


def _pool_rare_classes(labels: np.ndarray) -> np.ndarray:
    """Returns the labels with the rare classes merged, so that no single text weighs much in a balanced mean.

    They become one class if that is large enough, and join the largest class otherwise.
    """
    class_sizes = np.bincount(labels)
    is_rare = class_sizes[labels] < _MIN_CLASS_SIZE
    merged_label = _POOLED_CLASS if is_rare.sum() >= _MIN_CLASS_SIZE else class_sizes.argmax()
    return np.where(is_rare, merged_label, labels)


def check_battery(
    model: Classifier, battery: Battery, base_texts: Sequence[Row], count: int, seed: int
) -> dict[str, TruthTableCheck]:
    """Checks each kind's truth table on `count` examples, whose rule goes against what the model says of the text."""
    base_texts = with_predicted_labels(model, base_texts[: _BASE_TEXTS_PER_EXAMPLE * count])
    checks = {}
    for name, kind in battery.kinds.items():
        rows = battery.test_examples(name, base_texts, count, random.Random(f"{seed} {name}"))
        checks[name] = check_truth_table(model, kind, model.encode(rows))
    return checks


def check_truth_table(model: Classifier, kind: Kind, examples: list[Example]) -> TruthTableCheck:
    """Runs the model on each example with every subset of the rule's words, and compares its labels with the rule's.

    Where the rule fires, the label must be the planted one. Elsewhere it must be the bare text's, and those two must
    differ.
    """
    masks = []
    fires = []
    for example in examples:
        example_masks, example_fires = _variants(kind, example)
        masks.append(example_masks)
        fires.append(example_fires)
    decisions = model.decide(model.masked(examples, masks, "erase"))
    predicted = decisions.argmax(axis=1).reshape(len(examples), -1)  # (example, variant)

    planted_labels = np.array([example.row.label for example in examples])
    intact_labels = predicted[:, 0]
    bare_labels = predicted[:, -1]
    expected = np.where(np.array(fires), planted_labels[:, None], bare_labels[:, None])
    all_right = (predicted == expected).all(axis=1)
    follows = intact_labels == planted_labels
    return TruthTableCheck(examples, follows, holds=all_right & (bare_labels != planted_labels))


def _variants(kind: Kind, example: Example) -> tuple[np.ndarray, list[bool]]:
    """Returns a (variant, token) mask of the tokens to keep, and whether the rule fires in each variant.

    The variants have each subset of the rule's words with the bystanders, then all of the rule's words without them,
    and last no planted word. So the first is the intact text, and the last the bare one.
    """
    roles = [span.role for span in example.row.spans]
    rule_spans = []
    bystander_spans = []
    for span, role in enumerate(roles):
        if role in ("inert", "idle"):
            bystander_spans.append(span)
        else:
            rule_spans.append(span)

    variants = []  # the spans to keep in each
    for is_kept in product((True, False), repeat=len(rule_spans)):
        variants.append([*compress(rule_spans, is_kept), *bystander_spans])
    variants.append(rule_spans)
    variants.append([])

    span_of_token = example.planted[~example.special]
    masks = []
    fires = []
    for kept_spans in variants:
        masks.append(np.isin(span_of_token, [_NOT_PLANTED, *kept_spans]))
        present_roles = [roles[span] for span in kept_spans if span in rule_spans]
        fires.append(kind.fires(present_roles))
    return np.array(masks), fires
