"""The study's tables and, with human rationales, its predictions in ERASER's format."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.data.rationales import Instance, to_instances
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import estimate_columns, estimate_derived
from planted.metrics.tables import TEXT, accuracy_rows, as_tables, long_form, pooled_and_single, verification_row
from planted.store.files import record_of
from planted.studies.rationales.measures import (
    AGREEMENT,
    FAITHFULNESS,
    agreement_terms,
    eraser_line,
    faithfulness,
    has_sentences,
)
from planted.studies.rationales.validity import judged, validity_rows

_SCHEMAS = {
    "rationales": long_form(perturbation=TEXT),
    "metric_validity": long_form(perturbation=TEXT, examples=TEXT, methods=TEXT),
}


def score(config: Config, runs: Rows) -> dict[str, pa.Table | dict[str, str]]:
    exports: dict[str, str] = {}
    if config.plants_shortcuts:
        tables = _planted(runs)
    else:
        cells = grouped(runs, "dataset", "model").values()
        tables = {"rationales": [row for cell in cells for row in _human(config, cell, exports)]}
    return as_tables(tables, _SCHEMAS) | {"eraser": exports}


def _planted(runs: Rows) -> dict[str, Rows]:
    verification = [verification_row(run) for run in runs]
    tables: dict[str, Rows] = {"verification": verification, "rationales": [], "metric_validity": []}
    verified = [run for run, outcome in zip(runs, verification, strict=True) if outcome["verified"]]
    for (dataset, shortcut, model), cell in grouped(verified, "dataset", "shortcut", "model").items():
        stored = {run["seed"]: run["perturbed"].table() for run in cell}
        rows = {seed: grouped(table.to_pylist(), "perturbation") for seed, table in stored.items()}
        for (perturbation,) in rows[cell[0]["seed"]]:
            filler = record_of(stored[cell[0]["seed"]])["fillers"][perturbation]
            by_seed = {seed: judged(groups[perturbation,]) for seed, groups in rows.items()}
            for seed, sample in pooled_and_single(by_seed):
                keys = {"dataset": dataset, "shortcut": shortcut, "model": model, "seed": seed}
                keys["perturbation"] = perturbation
                tables["metric_validity"] += [keys | row for row in validity_rows(sample, filler)]
                for at, method in enumerate(sample[0].methods):
                    estimates = estimate_columns([each.values[:, at] for each in sample])
                    estimates += estimate_columns([each.precision[:, [at]] for each in sample], shares=True)
                    for metric, found in zip((*FAITHFULNESS, "precision"), estimates, strict=True):
                        tables["rationales"].append(keys | {"method": method, "metric": metric, **found._asdict()})
    return tables


def _human(config: Config, runs: Rows, exports: dict[str, str]) -> Iterator[dict[str, Any]]:
    """All seeds see the same examples, so pooling takes each example's mean over the seeds."""
    cell = {key: runs[0][key] for key in ("dataset", "model")}
    labels = runs[0]["corpus"].record["labels"]
    instances = to_instances(runs[0]["corpus"], "test", config.examples)
    yield from (cell | row for row in accuracy_rows(runs))

    terms = {run["seed"]: _terms(run, instances, labels, exports) for run in runs}
    perturbation = config.rationales.perturbation
    for seed, sample in pooled_and_single(terms):
        for method, metric in sample[0]:
            values = np.mean([each[method, metric] for each in sample], axis=0)
            if estimate := estimate_derived(values, AGREEMENT.get(metric, lambda means: means)):
                keys = {"seed": seed, "method": method, "perturbation": None if metric in AGREEMENT else perturbation}
                yield cell | keys | {"metric": metric, **estimate._asdict()}


def _terms(
    run: dict[str, Any], instances: list[Instance], labels: list[str], exports: dict[str, str]
) -> dict[tuple[str, str], np.ndarray]:
    """(method, metric): each example's terms. Adds each method's results file to `exports`."""
    sentences = has_sentences(instances)
    terms: dict[tuple[str, str], np.ndarray] = {}
    for (method,), rows in grouped(run["perturbed"].table().to_pylist(), "method").items():
        pairs = list(zip(rows, instances, strict=True))
        each = [
            agreement_terms(row, instance, sentences) | dict(zip(FAITHFULNESS, faithfulness(row), strict=True))
            for row, instance in pairs
        ]
        terms |= {(method, metric): np.array([found[metric] for found in each]) for metric in each[0]}
        lines = (json.dumps(eraser_line(row, instance, labels, sentences)) + "\n" for row, instance in pairs)
        exports["{dataset}/{model}/seed{seed}/".format_map(run) + f"{method.replace(':', '-')}.jsonl"] = "".join(lines)
    return terms
