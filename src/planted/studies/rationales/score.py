"""The score stage: an experiment's tables and, with human rationales, its predictions in ERASER's format."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from planted.data.rationales import Instance, read_instances
from planted.metrics.intervals import estimate_columns, estimate_derived
from planted.store.files import read_record, read_table, record_of, remove, write_text
from planted.store.jobs import Job
from planted.studies.rationales.measures import (
    AGREEMENT,
    FAITHFULNESS,
    agreement_terms,
    eraser_line,
    faithfulness,
    has_sentences,
)
from planted.studies.rationales.validity import judged, validity_rows
from planted.studies.tables import (
    TEXT,
    Rows,
    accuracy_rows,
    grouped,
    long_form,
    pooled_and_single,
    verification_row,
    write_tables,
)

_SCHEMAS = {
    "rationales": long_form(perturbation=TEXT),
    "metric_validity": long_form(perturbation=TEXT, examples=TEXT, methods=TEXT),
}


def run(job: Job) -> None:
    root, runs = Path(job.results), job.settings["runs"]
    remove(job.path.parent / "eraser")
    if job.settings["config"]["rationales"]["truth"] == "planted":
        tables = _planted(root, runs)
    else:
        cells = grouped(runs, "dataset", "model").values()
        tables = {"rationales": [row for cell in cells for row in _human(root, cell, job)]}
    write_tables(job, tables, _SCHEMAS)


def _planted(root: Path, runs: Rows) -> dict[str, Rows]:
    verification = [verification_row(root, run) for run in runs]
    tables: dict[str, Rows] = {"verification": verification, "rationales": [], "metric_validity": []}
    verified = [run for run, outcome in zip(runs, verification, strict=True) if outcome["verified"]]
    for (dataset, shortcut, model), own in grouped(verified, "dataset", "shortcut", "model").items():
        stored = {run["seed"]: read_table(root / run["perturbed"]) for run in own}
        rows = {seed: grouped(table.to_pylist(), "perturbation") for seed, table in stored.items()}
        for (perturbation,) in rows[own[0]["seed"]]:
            filler = record_of(stored[own[0]["seed"]])["fillers"][perturbation]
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


def _human(root: Path, runs: Rows, job: Job) -> Iterator[dict[str, Any]]:
    """All seeds see the same examples, so pooling takes each example's mean over the seeds."""
    cell = {key: runs[0][key] for key in ("dataset", "model")}
    labels = read_record(root / runs[0]["corpus"])["labels"]
    instances = read_instances(root / runs[0]["corpus"], "test", job.settings["config"]["examples"])
    yield from (cell | row for row in accuracy_rows(root, runs))

    terms = {run["seed"]: _terms(root, run, instances, labels, job.path.parent / "eraser") for run in runs}
    perturbation = job.settings["config"]["rationales"]["perturbation"]
    for seed, sample in pooled_and_single(terms):
        for method, metric in sample[0]:
            values = np.mean([each[method, metric] for each in sample], axis=0)
            if estimate := estimate_derived(values, AGREEMENT.get(metric, lambda means: means)):
                keys = {"seed": seed, "method": method, "perturbation": None if metric in AGREEMENT else perturbation}
                yield cell | keys | {"metric": metric, **estimate._asdict()}


def _terms(
    root: Path, run: dict[str, Any], instances: list[Instance], labels: list[str], exports: Path
) -> dict[tuple[str, str], np.ndarray]:
    """(method, metric): each example's terms. Writes each method's results file on the way."""
    sentences = has_sentences(instances)
    terms: dict[tuple[str, str], np.ndarray] = {}
    for (method,), rows in grouped(read_table(root / run["perturbed"]).to_pylist(), "method").items():
        pairs = list(zip(rows, instances, strict=True))
        each = [
            agreement_terms(row, instance, sentences) | dict(zip(FAITHFULNESS, faithfulness(row), strict=True))
            for row, instance in pairs
        ]
        terms |= {(method, metric): np.array([own[metric] for own in each]) for metric in each[0]}
        lines = (json.dumps(eraser_line(row, instance, labels, sentences)) + "\n" for row, instance in pairs)
        folder = exports / run["dataset"] / run["model"] / f"seed{run['seed']}"
        write_text(folder / f"{method.replace(':', '-')}.jsonl", "".join(lines))
    return terms
