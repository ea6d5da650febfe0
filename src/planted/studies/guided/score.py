"""The study's table: the four axes for each setting, with medians over the seeds for the chosen ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import Estimate, balanced_mean, estimate_columns
from planted.metrics.tables import REAL, TEXT, as_tables, long_form
from planted.store.files import Artifact
from planted.studies.guided.choice import RULES, chosen_lambdas

MEAN = "mean"  # in place of a method: the mean over the explanation methods
_CHANGES = ("accuracy", "randomised_accuracy", "importance_mass")

Values = dict[tuple[str | None, str], np.ndarray]  # (method, metric): a value for each example


def score(config: Config, runs: Rows) -> dict[str, pa.Table]:
    rows = []
    for key, cell_runs in grouped(runs, "dataset", "shortcut", "model").items():
        cell = dict(zip(("dataset", "shortcut", "model"), key, strict=True))
        rows += [cell | row for row in _cell(cell_runs)]
    return as_tables({"guided": rows}, {"guided": long_form(objective=TEXT, rule=TEXT, **{"lambda": REAL})})


def chosen_runs(runs: Rows, rule: str) -> Iterator[dict[str, Any]]:
    """A cell's runs that the rule chooses."""
    swept = [run for run in runs if run["rule"] is None and run["evaluation"].record["lambdas"]]
    lambdas = chosen_lambdas([run["evaluation"].record for run in swept], rule)
    for run in runs:
        if run["rule"] == rule or (not run["rule"] and run["evaluation"].record["lambdas"].items() <= lambdas.items()):
            yield run


def _cell(runs: Rows) -> Iterator[dict[str, Any]]:
    unguided = {run["seed"]: _values(run["evaluation"]) for run in runs if run["objective"] == "none"}
    found: dict[Artifact, Rows] = {}
    for run in runs:
        record = run["evaluation"].record
        values = dict(unguided[run["seed"]]) if run["objective"] == "none" else _values(run["evaluation"])
        changes = {key: values[key] - before for key, before in unguided[run["seed"]].items() if key[1] in _CHANGES}
        values |= {(method, f"{metric}_change"): change for (method, metric), change in changes.items()}
        keys = {"seed": run["seed"], "objective": run["objective"], "lambda": record["lambdas"].get(run["objective"])}
        found[run["evaluation"]] = [
            keys | {"method": method, "metric": metric, **estimate._asdict()}
            for (method, metric), estimate in _estimates(values, np.array(record["truth"])).items()
        ]
        if not run["rule"] and record["lambdas"]:
            yield from found[run["evaluation"]]
    for rule in RULES:
        rows = [row | {"rule": rule} for run in chosen_runs(runs, rule) for row in found[run["evaluation"]]]
        yield from rows
        yield from map(_over_seeds, grouped(rows, "objective", "method", "metric").values())


def _values(stored: Artifact) -> Values:
    table: pa.Table = stored.table(["method", "metric", "value"]).group_by(["method", "metric"], use_threads=False)
    rows = table.aggregate([("value", "list")]).to_pylist()
    values = {(row["method"], row["metric"]): np.array(row["value_list"]) for row in rows if row["metric"] != "map"}
    for metric in "importance_mass", "dds", "cue_ratio":
        if each := [found for (method, name), found in values.items() if name == metric and method != "uniform"]:
            values[MEAN, metric] = np.mean(each, axis=0)
    return values


def _estimates(values: Values, labels: np.ndarray) -> dict[tuple[str | None, str], Estimate]:
    """Accuracies, which have no method, are balanced over the classes."""
    found = {key: balanced_mean(each, labels) for key, each in values.items() if not key[0]}
    for size in sorted({len(each) for key, each in values.items() if key[0]}):
        keys = [key for key, each in values.items() if key[0] and len(each) == size]
        found |= zip(keys, estimate_columns([np.column_stack([values[key] for key in keys])]), strict=True)
    return found


def _over_seeds(rows: Rows) -> dict[str, Any]:
    """The median, the least and the greatest. One seed has no spread, and keeps its interval."""
    values = [row["value"] for row in rows]
    spread = {"value": float(np.median(values)), "low": min(values), "high": max(values), "n": len(values)}
    return rows[0] | {"seed": None} | (spread if len(rows) > 1 else {})
