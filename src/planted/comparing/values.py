"""From attribution tables to each example's precision, and to each method's cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.comparing.standings import Gap
from planted.metrics.ranking import percentile, precision_at_k, rankable, worst_rank
from planted.store.files import record_of

METRICS = {"precision": precision_at_k, "rank": worst_rank}
PLACEBO_METRICS = {"placebo_percentile": percentile}
COLUMNS = ["example_id", "method", "passes", "word_ids", "scores", "truth"]

Values = dict[str, dict[str, np.ndarray]]  # metric: method: a value for each example
Runs = dict[str, dict[int, Values]]  # shortcut: seed: values


def per_example(tables: Iterable[pa.Table], metrics: dict[str, Any], level: str) -> Values:
    found: defaultdict[str, dict[int, list[float]]] = defaultdict(dict)
    for batch in (batch for table in tables for batch in table.select(COLUMNS).to_batches(1000)):
        for row in batch.to_pylist():
            scores, truth = rankable(row, level)
            found[row["method"]][row["example_id"]] = [metric(scores, truth) for metric in metrics.values()]
    return {
        name: {method: np.array([values[key][column] for key in sorted(values)]) for method, values in found.items()}
        for column, name in enumerate(metrics)
    }


def mean_costs(tables: Iterable[pa.Table]) -> dict[str, dict[str, Any]]:
    """Each method's stand-alone cost for one example, or the reason why it was skipped."""
    costs = defaultdict(list)
    for method, cost in (cost for table in tables for cost in _costs(table)):
        costs[method].append(cost)
    return {method: _mean_cost(each) for method, each in sorted(costs.items())}


def _costs(table: pa.Table) -> Iterator[tuple[str, dict[str, Any]]]:
    record = record_of(table)
    methods, passes = np.array(table["method"].to_pylist()), table["passes"].to_numpy()
    for method, seconds in record["seconds"].items():
        counts = passes[methods == method]
        yield method, {"passes": counts.mean(), "seconds": seconds / len(counts), "precision": record["precision"]}
    for method, reason in record["skipped"].items():
        yield method, {"skipped": reason}


def _mean_cost(costs: list[dict[str, Any]]) -> dict[str, Any]:
    if skipped := [cost for cost in costs if "skipped" in cost]:
        return skipped[0]
    means = {key: float(np.mean([cost[key] for cost in costs])) for key in ("passes", "seconds")}
    return means | {"precision": ", ".join(sorted({cost["precision"] for cost in costs}))}


def gap_columns(gap: Gap | None) -> dict[str, Any]:
    return dict(zip(("gap", "gap_low", "gap_high", "standing"), gap or (), strict=False))
