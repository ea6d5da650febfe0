"""The study's tables: precision and rank with intervals, and the comparison with the best. Only verified runs count."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.metrics.doubts import TOO_MANY, Doubt, doubts
from planted.metrics.intervals import compare_with_best, estimate_columns
from planted.metrics.ranking import percentile, precision_at_k, rankable, worst_rank
from planted.metrics.tables import (
    COUNT,
    REAL,
    TEXT,
    Rows,
    as_tables,
    grouped,
    long_form,
    pooled_and_single,
    verification_row,
)
from planted.store.files import record_of

_CELL = {"dataset": TEXT, "model": TEXT}
_SCHEMAS = {
    "shortcuts": long_form(),
    "ranking": _CELL
    | {"method": TEXT, "worst_shortcut": TEXT, "precision": REAL}
    | {"gap": REAL, "gap_low": REAL, "gap_high": REAL, "standing": TEXT, "passes": REAL}
    | {"seeds": COUNT, "examples": COUNT},
    "costs": _CELL
    | {"method": TEXT, "passes": REAL, "seconds": REAL, "precision": TEXT, "skipped": TEXT}
    | {"warned": REAL, "warning": TEXT},
}
METRICS = {"precision": precision_at_k, "rank": worst_rank}
PLACEBO_METRICS = {"placebo_percentile": percentile}
COLUMNS = ["example_id", "method", "passes", "word_ids", "scores", "truth"]

Values = dict[str, dict[str, np.ndarray]]  # metric: method: a value for each example
Runs = dict[str, dict[int, Values]]  # shortcut: seed: values


def score(config: Config, runs: Rows) -> dict[str, pa.Table]:
    tables: dict[str, list[dict[str, Any]]] = {name: [] for name in ("verification", *_SCHEMAS)}

    for (dataset, model), cell_runs in sorted(grouped(runs, "dataset", "model").items()):
        verified: Runs = defaultdict(dict)
        costs: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        warned: dict[str, Doubt] = {}  # on each method's worst verified run
        for run in cell_runs:
            outcome = verification_row(run)
            tables["verification"].append(outcome)
            found = [file.table() for file in run["attributions"]]
            for method, cost in (cost for table in found for cost in _costs(table)):
                costs[method].append(cost)
            if outcome["verified"]:
                values = per_example(_rows(found), METRICS, config.level)
                if probes := [file.table(COLUMNS) for file in run.get("placebo_attributions", ())]:
                    values |= per_example(_rows(probes), PLACEBO_METRICS, config.level)
                for method, doubt in doubts(found).items():
                    warned[method] = max(doubt, warned.get(method, doubt), key=lambda each: each.share)
                verified[run["shortcut"]][run["seed"]] = values

        cell = {"dataset": dataset, "model": model}
        mean_costs = {method: _mean_cost(each) for method, each in sorted(costs.items())}
        for method, doubt in warned.items():
            mean_costs[method] |= {"warned": doubt.share, "warning": doubt.reason}
        tables["costs"] += [cell | {"method": method} | cost for method, cost in mean_costs.items()]
        if verified:
            passes = {method: cost.get("passes", 0.0) for method, cost in mean_costs.items()}
            tables["shortcuts"] += [cell | row for row in score_rows(verified)]
            barred = {method for method, doubt in warned.items() if doubt.share > TOO_MANY}
            tables["ranking"] += [cell | row for row in ranking_rows(verified, passes, config.margin, barred)]

    return as_tables(tables, _SCHEMAS)


def _rows(tables: list[pa.Table]) -> Iterator[dict[str, Any]]:
    return (row for table in tables for batch in table.select(COLUMNS).to_batches(1000) for row in batch.to_pylist())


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


def ranking_rows(
    runs: Runs, passes: dict[str, float], margin: float, barred: Collection[str] = ()
) -> list[dict[str, Any]]:
    """The methods of one data set and model, by their precision on their worst shortcut.

    The comparison is paired, so under limits it keeps to the methods that ran on every shortcut, and to the seeds and
    examples that they all have. A `barred` method, whose scores mean nothing, is listed last and compared with none.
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
    sound = [at for at, method in enumerate(methods) if method not in barred]
    kept = [{seed: matrix[:, sound] for seed, matrix in seeds.items()} for seeds in conditions]
    gaps = dict(zip(sound, compare_with_best(kept, margin) if sound else (), strict=True))
    sizes = {"seeds": min(map(len, conditions))}
    sizes["examples"] = min(len(matrix) for seeds in conditions for matrix in seeds.values())
    rows = []
    for at, (method, precisions) in enumerate(zip(methods, means.T, strict=True)):
        row = {"method": method, "worst_shortcut": list(fullest)[int(precisions.argmin())], "passes": passes[method]}
        rows.append(row | sizes | {"precision": float(precisions.min()), "standing": "unsound"})
        if gap := gaps.get(at):
            value, low, high, _ = gap.estimate
            rows[-1] |= {"gap": value, "gap_low": low, "gap_high": high, "standing": gap.standing}
    return sorted(rows, key=lambda row: (row["standing"] != "best", row["standing"] == "unsound", -row["precision"]))
