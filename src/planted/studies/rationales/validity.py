"""Judging the faithfulness metrics, on runs where it is known which explanations are right."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from planted.config.methods import parse_method
from planted.metrics.auroc import never_certain
from planted.metrics.faithfulness import kendall_tau
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import Estimate, estimate_derived
from planted.metrics.ranking import wins
from planted.studies.rationales.measures import FAITHFULNESS, faithfulness

_LEAST_METHODS = 3  # for a rank correlation


class Judged(NamedTuple):
    """One perturbation's results. The arrays are (example, method), with the metrics as a further axis."""

    methods: list[str]
    values: np.ndarray
    found: np.ndarray  # whether the top k are exactly the planted ones
    precision: np.ndarray
    decisive: np.ndarray  # (example,): whether the prediction differs without the planted tokens


def judged(rows: Rows) -> Judged:
    examples = [sorted(group, key=lambda row: row["method"]) for group in grouped(rows, "example_id").values()]
    return Judged(
        [row["method"] for row in examples[0]],
        np.array([[faithfulness(row) for row in group] for group in examples]),
        np.array([[row["precision"] == 1 for row in group] for group in examples]),
        np.array([[row["precision"] for row in group] for group in examples]),
        np.array([group[0]["telling"] for group in examples]),
    )


def uses(method: str, filler: str) -> bool:
    """Whether the method itself erases tokens, or puts this token in their place."""
    options = parse_method(method).options
    return filler in (options.get("filler"), options.get("baseline"))


def validity_rows(runs: list[Judged], filler: str) -> Iterator[dict[str, Any]]:
    """Each seed plants other examples, so the seeds' examples are pooled."""
    methods = runs[0].methods
    values, found, precision, decisive = (np.concatenate([run[field] for run in runs]) for field in range(1, 5))
    subsets = {"telling": decisive, "all": np.ones_like(decisive)}
    pools = {"all": np.ones(len(methods), bool), "independent": np.array([not uses(name, filler) for name in methods])}
    for (examples, rows), (pool, columns), (at, metric) in product(
        subsets.items(), pools.items(), enumerate(FAITHFULNESS)
    ):
        chosen = np.ix_(rows, columns)
        merit = values[..., at][chosen] * (-1 if metric.startswith("sufficiency") else 1)
        results = {"auroc": within_auroc(merit, found[chosen]), "kendall_tau": method_tau(merit, precision[chosen])}
        for name, estimate in results.items():
            if estimate:
                yield {"method": metric, "examples": examples, "methods": pool, "metric": name, **estimate._asdict()}


def within_auroc(merit: np.ndarray, found: np.ndarray) -> Estimate | None:
    """How often an explanation that found the tokens outscores one of the same example that missed them."""
    pairs = found[:, :, None] & ~found[:, None, :]
    mixed = pairs.any(axis=(1, 2))
    shares = (wins(merit, merit) * pairs).sum(axis=(1, 2))[mixed] / pairs.sum(axis=(1, 2))[mixed]
    estimate = estimate_derived(shares, lambda means: means)
    return estimate and never_certain(estimate, estimate.n)


def method_tau(merit: np.ndarray, precision: np.ndarray) -> Estimate | None:
    """Between the methods' order by the metric's mean, and their order by mean precision."""
    if merit.shape[1] < _LEAST_METHODS:
        return None
    return estimate_derived(np.stack([merit, precision], axis=1), lambda means: kendall_tau(means[:, 0], means[:, 1]))
