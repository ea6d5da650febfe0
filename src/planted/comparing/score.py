"""The study's tables: precision and rank with intervals, and the comparison with the best. Only verified runs count."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from planted.comparing.method_comparison import Field
from planted.comparing.standings import Scores, standings
from planted.comparing.values import (
    COLUMNS,
    METRICS,
    PLACEBO_METRICS,
    Runs,
    gap_columns,
    mean_costs,
    per_example,
)
from planted.comparing.verdict import chosen
from planted.config.battery import interim_sizes
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import estimate_columns
from planted.metrics.score_warnings import TOO_MANY, ScoreWarning, warnings_by_method
from planted.metrics.tables import COUNT, REAL, TEXT, as_tables, long_form, pooled_and_single, verification_row

_CELL = {"dataset": TEXT, "model": TEXT}
_SCHEMAS = {
    "shortcuts": long_form(),
    "ranking": _CELL
    | {"method": TEXT, "worst_shortcut": TEXT, "precision": REAL}
    | {"gap": REAL, "gap_low": REAL, "gap_high": REAL, "standing": TEXT, "passes": REAL}
    | {"seeds": COUNT, "examples": COUNT, "mean": REAL},
    "costs": _CELL
    | {"method": TEXT, "passes": REAL, "seconds": REAL, "precision": TEXT, "skipped": TEXT}
    | {"warned": REAL, "warning": TEXT, "spent": REAL, "whole": REAL},
    "controls": _CELL | {"control": TEXT, "mean": REAL, "method": TEXT, "lead_low": REAL, "beaten": pa.bool_()},
}


def score(config: Config | Compare, runs: Rows) -> dict[str, pa.Table]:
    tables: defaultdict[str, Rows] = defaultdict(list)
    for (dataset, model), cell in sorted(grouped(runs, "dataset", "model").items()):
        for name, rows in (_battery if config.battery else _protocol)(config, cell).items():
            tables[name] += [{"dataset": dataset, "model": model} | row for row in rows]
    return as_tables(tables, _SCHEMAS)


def _battery(config: Config | Compare, runs: Rows) -> dict[str, Rows]:
    field = Field(runs, interim_sizes(config.examples, config.battery), config.margin, config.level)
    ranking = _in_order(field.ranking())
    return {
        "verification": list(field.verification()),
        "shortcuts": list(score_rows(field.by_kind())),
        "ranking": ranking,
        "costs": list(field.cost_rows()),
        "controls": list(field.controls(chosen(ranking))),
    }


def _protocol(config: Config | Compare, runs: Rows) -> dict[str, Rows]:
    verified: Runs = defaultdict(dict)
    warned: dict[str, ScoreWarning] = {}  # on each method's worst verified run
    outcomes = [verification_row(run) for run in runs]
    for run in (run for run, outcome in zip(runs, outcomes, strict=True) if outcome["verified"]):
        values = per_example(found := [file.table() for file in run["attributions"]], METRICS, config.level)
        if probes := [file.table(COLUMNS) for file in run.get("placebo_attributions", ())]:
            values |= per_example(probes, PLACEBO_METRICS, config.level)
        for method, doubt in warnings_by_method(found).items():
            warned[method] = max(doubt, warned.get(method, doubt), key=lambda each: each.share)
        verified[run["shortcut"]][run["seed"]] = values
    costs = mean_costs(file.table(["method", "passes"]) for run in runs for file in run["attributions"])
    for method, doubt in warned.items():
        costs[method] |= {"warned": doubt.share, "warning": doubt.reason}
    passes = {method: cost.get("passes", 0.0) for method, cost in costs.items()}
    barred = {method for method, doubt in warned.items() if doubt.share > TOO_MANY}
    return {
        "verification": outcomes,
        "shortcuts": list(score_rows(verified)),
        "ranking": ranking_rows(verified, passes, config.margin, barred),
        "costs": [{"method": method} | cost for method, cost in costs.items()],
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
    shared = sorted(set.intersection(*map(set, conditions)))
    gaps = {}
    if shared and sound:
        scores = Scores.of([[[seeds[seed][:, sound]] for seeds in conditions] for seed in shared])
        gaps = dict(zip(sound, standings(scores, margin), strict=True))
    sizes = {"seeds": len(shared), "examples": min(len(matrix) for seeds in conditions for matrix in seeds.values())}
    rows = []
    for at, (method, precisions) in enumerate(zip(methods, means.T, strict=True)):
        row = {"method": method, "worst_shortcut": list(fullest)[int(precisions.argmin())], "passes": passes[method]}
        row |= sizes | {"precision": float(precisions.min()), "standing": "undecided" if at in sound else "unsound"}
        rows.append(row | gap_columns(gaps.get(at)))
    return _in_order(rows)


def _in_order(ranking: Rows) -> Rows:
    """The best first, and those that are not ranked last."""
    places = {"best": 0, "unsound": 2}
    return sorted(ranking, key=lambda row: (places.get(row["standing"], 1), -row.get("mean", row["precision"])))
