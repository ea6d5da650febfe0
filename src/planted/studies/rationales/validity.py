"""Judging the faithfulness metrics, on runs where it is known which explanations are right."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from planted.config.methods import parse_method
from planted.metrics.auroc import never_certain
from planted.metrics.faithfulness import kendall_tau
from planted.metrics.intervals import Estimate, estimate_derived, widened
from planted.metrics.ranking import wins
from planted.store.runs import group_by
from planted.studies.rationales.measures import FAITHFULNESS, faithfulness
from planted.studies.rationales.records import PerturbedExample

_MIN_METHODS = 3  # for a rank correlation


class Explanations(NamedTuple):
    """How faithful each method's explanation of each example looks under one perturbation, and how right it is."""

    methods: list[str]
    faithfulness: np.ndarray  # (example, method, metric), with the metrics in the order of FAITHFULNESS
    is_right: np.ndarray  # (example, method): whether the top k units are exactly the k planted ones
    precision: np.ndarray  # (example, method)
    is_decisive: np.ndarray  # (example,): whether the prediction differs without the planted tokens


class _Comparison(NamedTuple):
    """One metric's view of some explanations, beside the truth. The arrays are (example, method)."""

    merit: np.ndarray  # the metric, with the sign for which higher is better
    is_right: np.ndarray
    precision: np.ndarray


def gather_explanations(perturbed: list[PerturbedExample]) -> Explanations:
    """Arranges one perturbation's results as arrays, with the methods sorted by name."""
    methods = []
    metric_values = []
    precisions = []
    is_decisive = []
    for results in group_by(perturbed, lambda result: result.example_id).values():
        results.sort(key=lambda result: result.method)
        methods = [result.method for result in results]  # every example has the same
        metric_values.append([faithfulness(result) for result in results])
        precisions.append([result.precision for result in results])
        is_decisive.append(results[0].telling)
    precision = np.array(precisions)
    return Explanations(methods, np.array(metric_values), precision == 1, precision, np.array(is_decisive))


def uses_filler(method: str, filler: str) -> bool:
    """Returns whether the method itself perturbs with this filler, which is `erase` or the name of a special token."""
    options = parse_method(method).options
    method_filler = "erase" if method.startswith(("auto", "sieve")) else options.get("filler")
    return filler in (method_filler, options.get("baseline"))


def validity_rows(by_seed: list[Explanations], filler: str) -> Iterator[dict[str, Any]]:
    """Yields the rows of the table `metric_validity`, where a row's `method` is the faithfulness metric that is judged.

    Each metric is judged on the decisive examples, which the table calls `telling`, and on all. It is also judged with
    all methods, and with the `independent` ones, which do not themselves perturb with the metric's `filler`.
    """
    methods = by_seed[0].methods
    method_masks = {
        "all": np.ones(len(methods), dtype=bool),
        "independent": np.array([not uses_filler(method, filler) for method in methods]),
    }
    all_seeds = _concatenate(by_seed)  # each seed plants other examples
    for examples, method_subset, metric in product(("telling", "all"), method_masks, FAITHFULNESS):
        subset = (metric, examples == "telling", method_masks[method_subset])
        pooled = _comparison(all_seeds, *subset)
        seeds = [_comparison(explanations, *subset) for explanations in by_seed]
        estimates = {
            "auroc": _estimate_over_seeds(_auroc, pooled, seeds, least=0),
            "kendall_tau": _estimate_over_seeds(_method_order_tau, pooled, seeds, least=-1),
        }
        for name, estimate in estimates.items():
            if estimate:
                keys = {"method": metric, "examples": examples, "methods": method_subset, "metric": name}
                yield keys | estimate._asdict()


def _concatenate(parts: list[Explanations]) -> Explanations:
    """Joins the examples of several runs that have the same methods."""
    return Explanations(
        methods=parts[0].methods,
        faithfulness=np.concatenate([part.faithfulness for part in parts]),
        is_right=np.concatenate([part.is_right for part in parts]),
        precision=np.concatenate([part.precision for part in parts]),
        is_decisive=np.concatenate([part.is_decisive for part in parts]),
    )


def _comparison(explanations: Explanations, metric: str, only_decisive: bool, method_mask: np.ndarray) -> _Comparison:
    """Returns one metric's values beside the truth, for the methods in the mask, on all or the decisive examples."""
    example_mask = explanations.is_decisive if only_decisive else np.ones_like(explanations.is_decisive)
    cells = np.ix_(example_mask, method_mask)
    values = explanations.faithfulness[..., FAITHFULNESS.index(metric)][cells]
    merit = -values if metric.startswith("sufficiency") else values
    return _Comparison(merit, explanations.is_right[cells], explanations.precision[cells])


def _estimate_over_seeds(
    statistic: Callable[[_Comparison], Estimate | None], pooled: _Comparison, seeds: list[_Comparison], least: float
) -> Estimate | None:
    """Returns a statistic of the pooled examples, with its interval widened to hold the spread between the seeds.

    The statistic lies between `least` and 1. None means that it is not defined for these examples.
    """
    estimate = statistic(pooled)
    if estimate is None or len(seeds) == 1:
        return estimate
    seed_values = []
    for comparison in seeds:
        seed_estimate = statistic(comparison)
        if seed_estimate:
            seed_values.append(seed_estimate.value)
    return widened(estimate, seed_values, least, 1)


def _auroc(comparison: _Comparison) -> Estimate | None:
    return within_example_auroc(comparison.merit, comparison.is_right)


def within_example_auroc(merit: np.ndarray, is_right: np.ndarray) -> Estimate | None:
    """Returns how often a right explanation has more merit than a wrong one of the same example. A tie counts half.

    Both arrays are (example, method). The result is None if no example has both a right and a wrong explanation.
    """
    right_wrong_pairs = is_right[:, :, None] & ~is_right[:, None, :]  # (example, right method, wrong method)
    pair_counts = right_wrong_pairs.sum(axis=(1, 2))
    pairs_won = np.where(right_wrong_pairs, wins(merit, merit), 0).sum(axis=(1, 2))
    has_pairs = pair_counts > 0
    shares_won = pairs_won[has_pairs] / pair_counts[has_pairs]
    estimate = estimate_derived(shares_won, lambda means: means)
    if estimate is None:
        return None
    return never_certain(estimate, estimate.n)


def _method_order_tau(comparison: _Comparison) -> Estimate | None:
    """Returns Kendall's tau between the methods' order by mean merit and their order by mean precision."""
    method_count = comparison.merit.shape[1]
    if method_count < _MIN_METHODS:
        return None
    merit_and_precision = np.stack([comparison.merit, comparison.precision], axis=1)
    return estimate_derived(merit_and_precision, lambda means: kendall_tau(means[:, 0], means[:, 1]))
