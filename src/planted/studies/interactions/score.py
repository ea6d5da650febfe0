"""The study's tables. Unverified runs get no scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.annotations.rationales import covered
from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import estimate_columns, estimate_derived
from planted.metrics.ranking import percentile, precision_at_k, worst_rank
from planted.metrics.tables import (
    COUNT,
    TEXT,
    accuracy_rows,
    as_tables,
    kind_rows,
    long_form,
    pooled_and_single,
    verification_row,
)
from planted.studies.interactions.annotators import agreement_rows
from planted.studies.interactions.spanex import relations_of

PLANTED = ("precision", "rank", "mistaken", "additive_percentile")
SPANS = ("precision", "touches", "mistaken")
_SCHEMAS = {
    "interactions": long_form(top=COUNT, relation=TEXT, level=TEXT, label=TEXT, agreement=COUNT),
    "annotators": long_form(level=TEXT),
}
# The number of words that a normalised metric is divided by: those that were masked.
_DIVISORS = {"comprehensiveness": "words", "sufficiency": "other_words", "post_hoc_accuracy": "other_words"}
_BREAKDOWNS = [(), ("relation",), ("level",), ("label",), ("agreement",), ("relation", "level", "label")]


def score(config: Config, runs: Rows) -> dict[str, pa.Table]:
    tables: dict[str, Rows] = {"interactions": [], "annotators": [], "verification": []}
    for (dataset, shortcut, model), cell in grouped(runs, "dataset", "shortcut", "model").items():
        if shortcut == "spans":
            advice = "The truth table holds on too few texts. Raise the model's 'max_epochs'."
            tables["verification"] += [row for run in cell for row in kind_rows(run, advice)]
            rows = _related(cell)
        elif shortcut:
            outcomes = [verification_row(run) for run in cell]
            tables["verification"] += outcomes
            rows = _planted([run for run, outcome in zip(cell, outcomes, strict=True) if outcome["verified"]])
        else:
            rows = _perturbed(cell)
        tables["interactions"] += [{"dataset": dataset, "shortcut": shortcut, "model": model} | row for row in rows]
    for dataset, corpus in {run["dataset"]: run["examples"] for run in runs if run.get("human")}.items():
        tables["annotators"] += [{"dataset": dataset} | row for row in agreement_rows(relations_of(corpus))]
    return as_tables(tables, _SCHEMAS)


def planted_scores(row: dict[str, Any]) -> list[float]:
    """In the order of PLANTED, on a budget of one word in each text: all pairs of words in a span pair tie."""
    first, roles = row["first_words"], np.array(row["roles"])
    cells = np.full((first, len(roles) - first), -1.0)
    levels = np.unique(row["scores"], return_inverse=True)[1]
    for (start, end, other_start, other_end), level in zip(row["spans"], levels, strict=True):
        cells[start:end, other_start - first : other_end - first] = level
    scores = cells.ravel()
    pair, additive = (np.outer(roles[:first] == role, roles[first:] == role).ravel() for role in ("pair", "additive"))
    found = [precision_at_k(scores, pair), worst_rank(scores, pair)]
    return [*found, precision_at_k(scores, additive), percentile(scores, additive)]


def span_scores(row: dict[str, Any]) -> list[float]:
    """In the order of SPANS, of the top pair. Each side must share half of its union with the planted span, as one
    word of it does, so that a method is right or wrong at the width that it claims.
    """
    roles, first = np.array(row["roles"]), np.arange(len(row["roles"])) < row["first_words"]
    top = covered(np.reshape(row["spans"][:1], (-1, 2)).tolist(), len(roles))

    def overlap(role: str) -> float:
        marked = roles == role
        return min((top & marked & side).sum() / ((top | marked) & side).sum() for side in (first, ~first))

    return [overlap("pair") >= 0.5, overlap("pair") > 0, overlap("additive") >= 0.5]


def _related(runs: Rows) -> Iterator[dict[str, Any]]:
    rows = [
        row | {"seed": run["seed"], "kind": kinds[row["example_id"]]}
        for run in runs
        for kinds in [run["verification"].table(["kind"])["kind"].to_pylist()]
        for file in run["interactions"]
        for row in file.table().to_pylist()
    ]
    for (kind, method), group in grouped(rows, "kind", "method").items():
        values = {
            seed: np.array([[*span_scores(row), row["passes"]] for row in own], dtype=float)
            for (seed,), own in grouped(group, "seed").items()
        }
        for seed, sample in pooled_and_single(values):
            for at, metric in enumerate((*SPANS, "passes")):
                [found] = estimate_columns([each[:, [at]] for each in sample], metric != "passes")
                yield {"shortcut": kind, "seed": seed, "method": method, "metric": metric, **found._asdict()}


def _planted(runs: Rows) -> Iterator[dict[str, Any]]:
    for files in zip(*(run["interactions"] for run in runs), strict=True):
        stored = {run["seed"]: file.table().to_pylist() for run, file in zip(runs, files, strict=True)}
        if all(stored.values()):
            method = stored[runs[0]["seed"]][0]["method"]
            values = {
                seed: np.array([[*planted_scores(row), row["passes"]] for row in rows]) for seed, rows in stored.items()
            }
            for seed, sample in pooled_and_single(values):
                for at, metric in enumerate((*PLANTED, "passes")):
                    [found] = estimate_columns([each[:, [at]] for each in sample], metric not in ("rank", "passes"))
                    yield {"seed": seed, "method": method, "metric": metric, **found._asdict()}


def _perturbed(runs: Rows) -> Iterator[dict[str, Any]]:
    yield from accuracy_rows({run["seed"]: run["predictions"].table() for run in runs})
    stored = {run["seed"]: run["perturbed"].table().to_pylist() for run in runs}
    for seed, sample in pooled_and_single(stored):
        for (method, top), rows in grouped((row for each in sample for row in each), "method", "top").items():
            for keys in _BREAKDOWNS if method in ("human", "automatic") else [(), ("label",)]:
                chosen = [row for row in rows if (row["agreement"] is not None) == ("agreement" in keys)]
                for values, group in grouped(chosen, *keys).items():
                    named = {"seed": seed, "method": method, "top": top, **dict(zip(keys, values, strict=True))}
                    yield from (named | estimate for estimate in _estimates(group))


def _estimates(rows: Rows) -> Iterator[dict[str, Any]]:
    """Means over the explanations. Those of one example are resampled together."""
    metrics = ("words", *_DIVISORS, "overlap_precision", "overlap_recall")
    columns = {name: np.array([row[name] for row in rows], dtype=float) for name in (*metrics, "other_words")}
    values = {name: columns[name] for name in metrics}
    for name, divisor in _DIVISORS.items():
        values[f"{name}_normalised"] = columns[name] / np.where(columns[divisor] > 0, columns[divisor], np.nan)
    examples = np.unique([row["example_id"] for row in rows], return_inverse=True)[1]
    for metric, column in values.items():
        terms = np.column_stack(
            [np.bincount(examples, np.nan_to_num(column)), np.bincount(examples, ~np.isnan(column))]
        )
        if found := estimate_derived(terms[terms[:, 1] > 0], lambda means: means[:, 0] / means[:, 1]):
            yield {"metric": metric, **found._asdict()}
