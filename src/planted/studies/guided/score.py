"""The score stage: the four axes for each setting, with medians over the seeds for the chosen ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from planted.metrics.intervals import Estimate, balanced_mean, estimate_columns
from planted.store.files import Record, read_record, read_table
from planted.store.jobs import Job
from planted.studies.guided.choice import RULES, chosen_lambdas
from planted.studies.tables import REAL, TEXT, Rows, grouped, long_form, write_tables

MEAN = "mean"  # in place of a method: the mean over the explanation methods
_CHANGES = ("accuracy", "randomised_accuracy", "importance_mass")

Values = dict[tuple[str | None, str], np.ndarray]  # (method, metric): a value for each example


def run(job: Job) -> None:
    rows = []
    for key, runs in grouped(job.settings["runs"], "dataset", "shortcut", "model").items():
        cell = dict(zip(("dataset", "shortcut", "model"), key, strict=True))
        rows += [cell | row for row in _cell(Path(job.results), runs)]
    write_tables(job, {"guided": rows}, {"guided": long_form(objective=TEXT, rule=TEXT, **{"lambda": REAL})})


def chosen_runs(runs: Rows, records: dict[str, Record], rule: str) -> Iterator[dict[str, Any]]:
    """A cell's runs that the rule chooses. `records` are those of the evaluations."""
    swept = [run for run in runs if run["rule"] is None and run["objective"] != "none"]
    lambdas = chosen_lambdas([records[run["evaluation"]] for run in swept], rule)
    for run in runs:
        if run["rule"] == rule or (
            not run["rule"] and records[run["evaluation"]]["lambdas"].items() <= lambdas.items()
        ):
            yield run


def _cell(root: Path, runs: Rows) -> Iterator[dict[str, Any]]:
    records = {run["evaluation"]: read_record(root / run["evaluation"]) for run in runs}
    unguided = {run["seed"]: _values(root / run["evaluation"]) for run in runs if run["objective"] == "none"}
    found: dict[str, Rows] = {}
    for run in runs:
        record = records[run["evaluation"]]
        values = dict(unguided[run["seed"]]) if run["objective"] == "none" else _values(root / run["evaluation"])
        changes = {key: values[key] - before for key, before in unguided[run["seed"]].items() if key[1] in _CHANGES}
        values |= {(method, f"{metric}_change"): change for (method, metric), change in changes.items()}
        keys = {"seed": run["seed"], "objective": run["objective"], "lambda": record["lambdas"].get(run["objective"])}
        found[run["evaluation"]] = [
            keys | {"method": method, "metric": metric, **estimate._asdict()}
            for (method, metric), estimate in _estimates(values, np.array(record["truth"])).items()
        ]
        if not run["rule"] and run["objective"] != "none":
            yield from found[run["evaluation"]]
    for rule in RULES:
        rows = [row | {"rule": rule} for run in chosen_runs(runs, records, rule) for row in found[run["evaluation"]]]
        yield from rows
        yield from map(_over_seeds, grouped(rows, "objective", "method", "metric").values())


def _values(file: Path) -> Values:
    table: pa.Table = read_table(file, ["method", "metric", "value"]).group_by(["method", "metric"], use_threads=False)
    rows = table.aggregate([("value", "list")]).to_pylist()
    values = {(row["method"], row["metric"]): np.array(row["value_list"]) for row in rows if row["metric"] != "map"}
    for metric in "importance_mass", "dds", "cue_ratio":
        if each := [own for (method, name), own in values.items() if name == metric and method != "uniform"]:
            values[MEAN, metric] = np.mean(each, axis=0)
    return values


def _estimates(values: Values, labels: np.ndarray) -> dict[tuple[str | None, str], Estimate]:
    """Accuracies, which have no method, are balanced over the classes."""
    found = {key: balanced_mean(own, labels) for key, own in values.items() if not key[0]}
    for size in sorted({len(own) for key, own in values.items() if key[0]}):
        keys = [key for key, own in values.items() if key[0] and len(own) == size]
        found |= zip(keys, estimate_columns([np.column_stack([values[key] for key in keys])]), strict=True)
    return found


def _over_seeds(rows: Rows) -> dict[str, Any]:
    """The median, the least and the greatest. One seed has no spread, and keeps its interval."""
    values = [row["value"] for row in rows]
    spread = {"value": float(np.median(values)), "low": min(values), "high": max(values), "n": len(values)}
    return rows[0] | {"seed": None} | (spread if len(rows) > 1 else {})
