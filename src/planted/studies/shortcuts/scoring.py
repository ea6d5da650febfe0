"""From attributions to precision and rank, with intervals and the comparison with the best method."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from planted.metrics.intervals import compare_with_best, estimate_columns
from planted.metrics.ranking import percentile, precision_at_k, rankable, worst_rank
from planted.studies.tables import pooled_and_single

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
    return np.column_stack([values[method] for method in methods])


def _shared_methods(runs: Iterable[Values]) -> list[str]:
    return sorted(set.intersection(*(set(values["precision"]) for values in runs)))


def score_rows(runs: Runs) -> Iterator[dict[str, Any]]:
    """Each seed's own value, and with `seed` null their mean."""
    for shortcut, seeds in runs.items():
        methods = _shared_methods(seeds.values())
        for metric in next(iter(seeds.values())) if methods else ():
            matrices = {seed: _matrix(values[metric], methods) for seed, values in seeds.items()}
            for seed, sample in pooled_and_single(matrices):
                for method, found in zip(methods, estimate_columns(sample, shares=metric != "rank"), strict=True):
                    yield {"shortcut": shortcut, "seed": seed, "method": method, "metric": metric, **found._asdict()}


def ranking_rows(runs: Runs, passes: dict[str, float], margin: float) -> list[dict[str, Any]]:
    """The methods of one data set and model, by their precision on their worst shortcut."""
    methods = _shared_methods(values for seeds in runs.values() for values in seeds.values())
    if not methods:
        return []
    methods.sort(key=lambda method: passes[method])  # of methods that tie exactly, the cheapest is called the best
    conditions = [
        {seed: _matrix(values["precision"], methods) for seed, values in seeds.items()} for seeds in runs.values()
    ]
    means = np.array([np.mean([matrix.mean(axis=0) for matrix in seeds.values()], axis=0) for seeds in conditions])
    rows = [
        {
            "method": method,
            "worst_shortcut": list(runs)[int(precisions.argmin())],
            "precision": float(precisions.min()),
            "gap": gap.estimate.value,
            "gap_low": gap.estimate.low,
            "gap_high": gap.estimate.high,
            "standing": gap.standing,
            "passes": passes[method],
        }
        for method, precisions, gap in zip(methods, means.T, compare_with_best(conditions, margin), strict=True)
    ]
    return sorted(rows, key=lambda row: (row["standing"] != "best", -row["precision"]))
