"""Checking that a trained model follows the planted truth tables, and that its additive words do not interact."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, zip_longest

import numpy as np
import pyarrow as pa

from planted.data.rows import Row, rows_table
from planted.metrics.verification import Verification
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.studies.interactions.relations import KINDS, SUBSETS, kind_of

# In logits: each additive word's effect must exceed this, and the interaction of the two must not.
_ADDITIVE_TOLERANCE = 0.75


@dataclass(frozen=True)
class ExampleChecks:
    """The outcome of the two checks, as boolean arrays with an entry for each example."""

    follows_table: np.ndarray  # the model predicts the relation's class under just the subsets that make it hold
    adds_up: np.ndarray  # both additive words have an effect, and the two effects add up

    @property
    def usable(self) -> np.ndarray:
        """A mask of the examples that pass both checks, and so may be explained."""
        return self.follows_table & self.adds_up


def check_examples(model: Classifier, examples: Sequence[Example]) -> ExampleChecks:
    """Runs the model with planted words erased, and checks each example's truth table and additive pair."""
    masks = [_keep_masks(example) for example in examples]
    logits_by_example = np.split(model.masked(examples, masks, "erase"), len(examples))
    follows_table = []
    adds_up = []
    for example, logits in zip(examples, logits_by_example, strict=True):
        subset_logits = logits[: len(SUBSETS)]
        follows_table.append(_follows_truth_table(example.row, subset_logits))
        second_only, first_only, neither = logits[len(SUBSETS) :]
        adds_up.append(_effects_add_up(subset_logits[0], first_only, second_only, neither))
    return ExampleChecks(np.array(follows_table), np.array(adds_up))


def share_by_kind(rows: Sequence[Row], passed: np.ndarray) -> dict[str, float]:
    """Returns, for each kind of relation, the share of its rows at which the mask `passed` is true."""
    kinds = np.array([kind_of(row) for row in rows])
    return {kind: float(passed[kinds == kind].mean()) for kind in KINDS}


def verify_relations(model: Classifier, rows: list[Row], min_share: float) -> tuple[list[Verification], pa.Table]:
    """Returns the verification of each kind of relation, and a table of the rows that may be explained.

    A kind is verified if its truth table holds on at least `min_share` of its rows. The table has the rows of the
    verified kinds that pass both checks. The kinds alternate in it, so that its first rows cover them all.
    """
    checks = check_examples(model, model.encode(rows))
    table_shares = share_by_kind(rows, checks.follows_table)
    additive_shares = share_by_kind(rows, checks.adds_up)
    usable_rows = list(compress(rows, checks.usable))

    verifications = []
    rows_by_kind = []
    for kind in KINDS:
        verified = table_shares[kind] >= min_share
        figures = {"holds": table_shares[kind], "adds_up": additive_shares[kind]}
        verifications.append(Verification(verified, advice="", figures=figures, kind=kind))  # scoring adds the advice
        if verified:
            rows_by_kind.append([row for row in usable_rows if kind_of(row) == kind])

    kept_rows = _interleave(rows_by_kind)
    kinds = pa.array([kind_of(row) for row in kept_rows], pa.string())
    return verifications, rows_table(kept_rows).append_column("kind", kinds)


def _keep_masks(example: Example) -> np.ndarray:
    """Returns (variant, token) masks of the tokens to keep.

    There is a variant for each of the `SUBSETS` of the relation's words. Three more follow: without the first
    additive word, without the second, and without both.
    """
    relation_tokens = np.flatnonzero(example.positions("pair")[~example.special])
    additive_tokens = np.flatnonzero(example.positions("additive")[~example.special])
    erasures = [relation_tokens[~np.array(present)] for present in SUBSETS]
    erasures += [additive_tokens[:1], additive_tokens[1:], additive_tokens]
    masks = np.ones((len(erasures), example.size), dtype=bool)
    for variant, erased_tokens in enumerate(erasures):
        masks[variant, erased_tokens] = False
    return masks


def _follows_truth_table(row: Row, subset_logits: np.ndarray) -> bool:
    """Returns whether the relation's class is predicted under exactly those `SUBSETS` that make the relation hold."""
    relation_holds = KINDS[kind_of(row)]
    expected = [relation_holds(present) for present in SUBSETS]
    predicts_relation_class = subset_logits.argmax(axis=1) == row.label
    return predicts_relation_class.tolist() == expected


def _effects_add_up(both: np.ndarray, first_only: np.ndarray, second_only: np.ndarray, neither: np.ndarray) -> bool:
    """Returns whether two words each have an effect and do not interact, given the logits with and without them.

    The size of a change in the logits is its range over the classes, since a shift of all classes means nothing.
    """
    weaker_effect = min(np.ptp(both - first_only), np.ptp(both - second_only))
    interaction = np.ptp(both - first_only - second_only + neither)
    return bool(weaker_effect > _ADDITIVE_TOLERANCE and interaction <= _ADDITIVE_TOLERANCE)


def _interleave(groups: list[list[Row]]) -> list[Row]:
    """Returns the first row of each group, then the second of each, and so on."""
    rows = []
    for next_of_each_group in zip_longest(*groups):
        for row in next_of_each_group:
            if row is not None:
                rows.append(row)
    return rows
