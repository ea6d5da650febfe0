"""The study's table: accuracy, reliance, plausibility and fidelity for each objective and lambda."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import Estimate, balanced_mean, estimate_columns
from planted.metrics.tables import REAL, TEXT, as_tables, long_form
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.guided.choice import RULES, chosen_lambdas
from planted.studies.guided.runs import UNGUIDED, GuidedRun, is_in_sweep, trained_lambdas

MEAN = "mean"  # stands in place of a method's name, for the mean over the explanation methods

_EXPLANATION_METRICS = ("importance_mass", "dds", "cue_ratio")
_METRICS_WITH_CHANGE = ("accuracy", "randomised_accuracy", "importance_mass")  # from the unguided model
_KEY_COLUMNS = {"objective": TEXT, "rule": TEXT, "lambda": REAL}


class _Measure(NamedTuple):
    """A metric of one method's explanations. An accuracy has no method."""

    method: str | None
    metric: str


Values = dict[_Measure, np.ndarray]  # a value for each example


def score(config: Config, runs: list[GuidedRun[Artifact]]) -> dict[str, pa.Table]:
    """Returns the study's one table, `guided`."""
    rows: Rows = []
    for comparable_runs in group_by(runs, lambda run: (run.dataset, run.shortcut, run.model)).values():
        rows.extend(_comparison_rows(comparable_runs))
    return as_tables({"guided": rows}, {"guided": long_form(**_KEY_COLUMNS)})


def _comparison_rows(runs: list[GuidedRun[Artifact]]) -> Iterator[dict[str, Any]]:
    """Yields the rows of one model on one data set and regime.

    Those of the sweep come first, and have no rule. Then, for each rule, come the rows of the runs that it chooses, and
    their summaries over the seeds.
    """
    unguided_by_seed = {run.seed: _example_values(run.evaluation) for run in runs if run.objective == UNGUIDED}
    rows_by_evaluation = {}
    for run in runs:
        rows_by_evaluation[run.evaluation] = _run_rows(run, unguided_by_seed[run.seed])
        if is_in_sweep(run):
            yield from rows_by_evaluation[run.evaluation]

    for rule in RULES:
        chosen_rows = []
        for run in _chosen_runs(runs, rule):
            for row in rows_by_evaluation[run.evaluation]:
                chosen_rows.append(row | {"rule": rule})
        yield from chosen_rows
        for seed_rows in grouped(chosen_rows, "objective", "method", "metric").values():
            yield _summary_over_seeds(seed_rows)


def _chosen_runs(runs: list[GuidedRun[Artifact]], rule: str) -> Iterator[GuidedRun[Artifact]]:
    """Yields the runs that count under a rule: those trained with its choice of lambda, and those without a lambda."""
    sweep = [run.evaluation.record for run in runs if is_in_sweep(run)]
    best_lambdas = chosen_lambdas(sweep, rule)
    for run in runs:
        if run.rule is None:
            is_chosen = all(best_lambdas[term] == value for term, value in trained_lambdas(run).items())
        else:
            is_chosen = run.rule == rule
        if is_chosen:
            yield run


def _run_rows(run: GuidedRun[Artifact], unguided: Values) -> Rows:
    """Returns a row for each of a run's measures, and for their changes from the same seed's unguided model."""
    values = dict(unguided) if run.objective == UNGUIDED else _example_values(run.evaluation)
    for measure, unguided_values in unguided.items():
        if measure.metric in _METRICS_WITH_CHANGE:
            values[_Measure(measure.method, f"{measure.metric}_change")] = values[measure] - unguided_values

    labels = np.array(run.evaluation.record["truth"])
    keys = run.keys | {"objective": run.objective, "lambda": trained_lambdas(run).get(run.objective)}
    rows = []
    for measure, estimate in _estimates(values, labels).items():
        rows.append(keys | measure._asdict() | estimate._asdict())
    return rows


def _example_values(evaluation: Artifact) -> Values:
    """Reads each measure's values from an evaluation, and adds each explanation metric's mean over the methods."""
    table = evaluation.table(["method", "metric", "value"])
    by_measure = table.group_by(["method", "metric"], use_threads=False).aggregate([("value", "list")])
    values = {}
    for row in by_measure.to_pylist():
        if row["metric"] != "map":
            values[_Measure(row["method"], row["metric"])] = np.array(row["value_list"])

    for metric in _EXPLANATION_METRICS:
        by_method = []
        for measure, method_values in values.items():
            if measure.metric == metric and measure.method != "uniform":
                by_method.append(method_values)
        if by_method:
            values[_Measure(MEAN, metric)] = np.mean(by_method, axis=0)
    return values


def _estimates(values: Values, labels: np.ndarray) -> dict[_Measure, Estimate]:
    """Returns each measure's mean over the examples, with its interval. Accuracies are balanced over the classes."""
    estimates = {}
    explanation_measures = []
    for measure, example_values in values.items():
        if measure.method is None:
            estimates[measure] = balanced_mean(example_values, labels)
        else:
            explanation_measures.append(measure)

    # Measures with equally many examples are resampled together, as the columns of one array.
    measures_by_size = group_by(explanation_measures, lambda measure: len(values[measure]))
    for _, measures in sorted(measures_by_size.items()):
        columns = np.column_stack([values[measure] for measure in measures])
        estimates.update(zip(measures, estimate_columns([columns]), strict=True))
    return estimates


def _summary_over_seeds(seed_rows: Rows) -> dict[str, Any]:
    """Returns a row without a seed, whose `value`, `low` and `high` are the median, least and greatest of the seeds.

    One seed has no spread, and keeps its interval over the examples.
    """
    summary = seed_rows[0] | {"seed": None}
    if len(seed_rows) > 1:
        values = [row["value"] for row in seed_rows]
        summary |= {"value": float(np.median(values)), "low": min(values), "high": max(values), "n": len(values)}
    return summary
