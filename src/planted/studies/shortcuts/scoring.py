"""From attributions to precision and rank, with intervals and the comparison with the best method."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from planted.metrics.intervals import compare_with_best, estimate_columns
from planted.metrics.ranking import percentile, precision_at_k, rankable, worst_rank
from planted.metrics.tables import pooled_and_single

METRICS = {"precision": precision_at_k, "rank": worst_rank}
PLACEBO_METRICS = {"placebo_percentile": percentile}
COLUMNS = ["example_id", "method", "passes", "word_ids", "scores", "truth"]

Values = dict[str, dict[str, np.ndarray]]  # metric: method: a value for each example
Runs = dict[str, dict[int, Values]]  # shortcut: seed: values


def per_example(rows: Iterable[dict[str, Any]], metrics: dict[str, Any], level: str) -> Values:
    found: defaultdict[str, dict[int, list[float]]] = defaultdict(dict)
    for row in rows:
        scores, truth = rankable(row, level)
        found[row["method"]][row["example_id"]] = [metric(scores, truth) for metric in metrics.values()]
    return {
        name: {method: np.array([values[key][column] for key in sorted(values)]) for method, values in found.items()}
        for column, name in enumerate(metrics)
    }


def _matrix(values: dict[str, np.ndarray], methods: list[str]) -> np.ndarray:
    """(example, method), on the first examples, which all of these methods have explained."""
    count = min(len(values[method]) for method in methods)
    return np.column_stack([values[method][:count] for method in methods])


def score_rows(runs: Runs) -> Iterator[dict[str, Any]]:
    """Each seed's own value, and with `seed` null their mean. A method is scored on all that it has explained."""
    for (shortcut, seeds), metric in product(runs.items(), METRICS | PLACEBO_METRICS):
        by_seed = {seed: values.get(metric, {}) for seed, values in seeds.items()}
        alike = defaultdict(list)
        for method in sorted(set().union(*by_seed.values())):
            alike[tuple((seed, len(run[method])) for seed, run in by_seed.items() if method in run)].append(method)
        for sizes, methods in alike.items():
            for seed, sample in pooled_and_single({seed: _matrix(by_seed[seed], methods) for seed, _ in sizes}):
                for method, found in zip(methods, estimate_columns(sample, shares=metric != "rank"), strict=True):
                    yield {"shortcut": shortcut, "seed": seed, "method": method, "metric": metric, **found._asdict()}


def ranking_rows(runs: Runs, passes: dict[str, float], margin: float) -> list[dict[str, Any]]:
    """The methods of one data set and model, by their precision on their worst shortcut.

    The comparison is paired, so under limits it keeps to the methods that ran on every shortcut, and to the seeds and
    examples that they all have.
    """
    scored = {name: [values["precision"] for values in seeds.values()] for name, seeds in runs.items()}
    fullest = {name: max([set(values) for values in each], key=len) for name, each in scored.items() if any(each)}
    methods = sorted(set.intersection(*fullest.values())) if fullest else []
    if not methods:
        return []
    methods.sort(key=lambda method: passes[method])  # of methods that tie exactly, the cheapest is called the best
    conditions = [
        {
            seed: _matrix(each, methods)
            for seed, each in zip(runs[name], scored[name], strict=True)
            if each.keys() >= {*methods}
        }
        for name in fullest
    ]
    means = np.array([np.mean([matrix.mean(axis=0) for matrix in seeds.values()], axis=0) for seeds in conditions])
    rows = [
        {
            "method": method,
            "worst_shortcut": list(fullest)[int(precisions.argmin())],
            "precision": float(precisions.min()),
            "gap": gap.estimate.value,
            "gap_low": gap.estimate.low,
            "gap_high": gap.estimate.high,
            "standing": gap.standing,
            "passes": passes[method],
            "seeds": min(map(len, conditions)),
            "examples": min(len(matrix) for seeds in conditions for matrix in seeds.values()),
        }
        for method, precisions, gap in zip(methods, means.T, compare_with_best(conditions, margin), strict=True)
    ]
    return sorted(rows, key=lambda row: (row["standing"] != "best", -row["precision"]))
