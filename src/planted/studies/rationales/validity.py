"""Judging the faithfulness metrics, on runs where it is known which explanations are right."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from planted.config.methods import parse_method
from planted.metrics.auroc import never_certain
from planted.metrics.faithfulness import kendall_tau
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import Estimate, estimate_derived, widened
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
    options = parse_method(method).options | ({"filler": "erase"} if method.startswith("sieve") else {})
    return filler in (options.get("filler"), options.get("baseline"))


def validity_rows(runs: list[Judged], filler: str) -> Iterator[dict[str, Any]]:
    """Each seed plants other examples. They are pooled, and the interval also holds the seeds' spread."""
    methods = runs[0].methods
    pools = {"all": np.ones(len(methods), bool), "independent": np.array([not uses(name, filler) for name in methods])}
    together = Judged(methods, *(np.concatenate([run[field] for run in runs]) for field in range(1, 5)))
    for examples, (pool, columns), (at, metric) in product(("telling", "all"), pools.items(), enumerate(FAITHFULNESS)):
        found = []
        for run in [together, *runs * (len(runs) > 1)]:
            chosen = np.ix_(run.decisive | (examples == "all"), columns)
            merit = run.values[..., at][chosen] * (-1 if metric.startswith("sufficiency") else 1)
            found.append((within_auroc(merit, run.found[chosen]), method_tau(merit, run.precision[chosen])))
        for name, least, (pooled, *own) in zip(
            ("auroc", "kendall_tau"), (0, -1), zip(*found, strict=True), strict=True
        ):
            if pooled:
                estimate = widened(pooled, [each.value for each in own if each], least, 1)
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
