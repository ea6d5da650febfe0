"""The study's tables. Unverified runs get no scores."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.metrics.tables import COUNT, REAL, TEXT, Rows, as_tables, grouped, long_form, verification_row
from planted.store.files import record_of
from planted.studies.shortcuts.scoring import (
    COLUMNS,
    METRICS,
    PLACEBO_METRICS,
    Runs,
    per_example,
    ranking_rows,
    score_rows,
)

_CELL = {"dataset": TEXT, "model": TEXT}
_SCHEMAS = {
    "shortcuts": long_form(),
    "ranking": _CELL
    | {"method": TEXT, "worst_shortcut": TEXT, "precision": REAL}
    | {"gap": REAL, "gap_low": REAL, "gap_high": REAL, "standing": TEXT, "passes": REAL}
    | {"seeds": COUNT, "examples": COUNT},
    "costs": _CELL | {"method": TEXT, "passes": REAL, "seconds": REAL, "precision": TEXT, "skipped": TEXT},
}


def score(config: Config, runs: Rows) -> dict[str, pa.Table]:
    tables: dict[str, list[dict[str, Any]]] = {name: [] for name in ("verification", *_SCHEMAS)}

    for (dataset, model), cell_runs in sorted(grouped(runs, "dataset", "model").items()):
        verified: Runs = defaultdict(dict)
        costs: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        for run in cell_runs:
            outcome = verification_row(run)
            tables["verification"].append(outcome)
            found = [file.table(COLUMNS) for file in run["attributions"]]
            for method, cost in (cost for table in found for cost in _costs(table)):
                costs[method].append(cost)
            if outcome["verified"]:
                values = per_example(_rows(found), METRICS, config.level)
                if probes := [file.table(COLUMNS) for file in run.get("placebo_attributions", ())]:
                    values |= per_example(_rows(probes), PLACEBO_METRICS, config.level)
                verified[run["shortcut"]][run["seed"]] = values

        cell = {"dataset": dataset, "model": model}
        mean_costs = {method: _mean_cost(each) for method, each in sorted(costs.items())}
        tables["costs"] += [cell | {"method": method} | cost for method, cost in mean_costs.items()]
        if verified:
            passes = {method: cost.get("passes", 0.0) for method, cost in mean_costs.items()}
            tables["shortcuts"] += [cell | row for row in score_rows(verified)]
            tables["ranking"] += [cell | row for row in ranking_rows(verified, passes, config.margin)]

    return as_tables(tables, _SCHEMAS)


def _rows(tables: list[pa.Table]) -> Iterator[dict[str, Any]]:
    return (row for table in tables for batch in table.to_batches(1000) for row in batch.to_pylist())


def _costs(table: pa.Table) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each method's stand-alone cost for one example, or the reason why it was skipped."""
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
