"""The study's tables and, with human rationales, its predictions in ERASER's format."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.annotations.rationales import Instance, to_instances
from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import estimate_columns, estimate_derived, over_seeds
from planted.metrics.tables import (
    RUN,
    TEXT,
    accuracy_rows,
    as_tables,
    kind_rows,
    long_form,
    pooled_and_single,
    verification_row,
)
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
    tables: dict[str, Rows] = {"verification": [], "rationales": [], "metric_validity": []}
    parts: Rows = []
    for run in runs:
        tables["verification"] += (outcomes := _verification(run))
        stored, kinds = run["perturbed"].table(), None
        if "kinds" in run["verification"].record:
            kinds = run["verification"].table(["kind"])["kind"].to_pylist()
        rows = (
            row | {"shortcut": kinds[row["example_id"]] if kinds else run["shortcut"]} for row in stored.to_pylist()
        )
        for (shortcut, perturbation), group in grouped(rows, "shortcut", "perturbation").items():
            if kinds or outcomes[0]["verified"]:
                keys = {key: run[key] for key in RUN} | {"shortcut": shortcut, "perturbation": perturbation}
                parts.append(keys | {"judged": judged(group), "filler": record_of(stored)["fillers"][perturbation]})
    for cell in grouped(parts, "dataset", "shortcut", "model", "perturbation").values():
        for seed, sample in pooled_and_single({part["seed"]: part["judged"] for part in cell}):
            keys = {key: cell[0][key] for key in (*RUN, "perturbation")} | {"seed": seed}
            tables["metric_validity"] += [keys | row for row in validity_rows(sample, cell[0]["filler"])]
            for at, method in enumerate(sample[0].methods):
                estimates = estimate_columns([each.values[:, at] for each in sample])
                estimates += estimate_columns([each.precision[:, [at]] for each in sample], shares=True)
                for metric, found in zip((*FAITHFULNESS, "precision"), estimates, strict=True):
                    tables["rationales"].append(keys | {"method": method, "metric": metric, **found._asdict()})
    return tables


def _verification(run: dict[str, Any]) -> Rows:
    advice = "The truth table holds on too few texts. Raise the battery's 'lessons'."
    return kind_rows(run, advice) if "kinds" in run["verification"].record else [verification_row(run)]


def _human(config: Config, runs: Rows, exports: dict[str, str]) -> Iterator[dict[str, Any]]:
    """All seeds see the same examples, so pooling takes each example's mean over the seeds.

    Examples without a rationale count for faithfulness alone.
    """
    cell = {key: runs[0][key] for key in ("dataset", "model")}
    labels = runs[0]["corpus"].record["labels"]
    instances = to_instances(runs[0]["corpus"], "test", config.examples)
    yield from (cell | row for row in accuracy_rows({run["seed"]: run["predictions"].table() for run in runs}))

    terms = {run["seed"]: _terms(run, instances, labels, exports) for run in runs}
    perturbation, marked = config.rationales.perturbation, np.array([each.marked().any() for each in instances])
    for seed, sample in pooled_and_single(terms):
        for method, metric in sample[0]:
            by_seed = [each[method, metric][marked if metric in AGREEMENT else slice(None)] for each in sample]
            derive = AGREEMENT.get(metric, lambda means: means)
            if estimate := over_seeds(estimate_derived(np.mean(by_seed, axis=0), derive), by_seed, derive):
                keys = {"seed": seed, "method": method, "perturbation": None if metric in AGREEMENT else perturbation}
                yield cell | keys | {"metric": metric, **estimate._asdict()}


def _terms(
    run: dict[str, Any], instances: list[Instance], labels: list[str], exports: dict[str, str]
) -> dict[tuple[str, str], np.ndarray]:
    """(method, metric): each example's terms. Adds each method's results file to `exports`."""
    sentences, numbered = has_sentences(instances), run["corpus"].record.get("numbered", False)
    terms: dict[tuple[str, str], np.ndarray] = {}
    for (method,), rows in grouped(run["perturbed"].table().to_pylist(), "method").items():
        pairs = list(zip(rows, instances, strict=True))
        each = [
            agreement_terms(row, instance, sentences) | dict(zip(FAITHFULNESS, faithfulness(row), strict=True))
            for row, instance in pairs
        ]
        terms |= {(method, metric): np.array([found[metric] for found in each]) for metric in each[0]}
        lines = (json.dumps(eraser_line(row, instance, labels, sentences, numbered)) + "\n" for row, instance in pairs)
        exports["{dataset}/{model}/seed{seed}/".format_map(run) + f"{method.replace(':', '-')}.jsonl"] = "".join(lines)
    return terms
