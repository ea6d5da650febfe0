"""What a repair has cost: the task's metric, and the errors of each group."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.stats import rankdata

from planted.auditing.evaluation import EvaluationSet
from planted.metrics.sequential import paired_difference
from planted.models.subjects.decisions import Predictions

Metric = Callable[[Predictions, np.ndarray], float]  # of all rows' predictions, and the rows to count
Sides = dict[str, Predictions]  # `before`, `after` and `control`

_RESAMPLES = 500


def task_metric(evaluation: EvaluationSet) -> tuple[str, Metric]:
    """Higher is better. Without labels that vary, the original's predictions stand in for them."""
    outcomes, truth, count = evaluation.outcomes, evaluation.truth, len(evaluation.outcomes.labels)
    varied = truth is not None and len(np.unique(truth[~np.isnan(truth).any(axis=1)], axis=0)) > 1
    truth = truth if varied else None
    if truth is None and outcomes.problem != "regression":
        same = outcomes.has(evaluation.predictions)
        return (
            "agreement with the original",
            lambda predictions, rows: (outcomes.has(predictions) == same)[rows].all(axis=1).mean(),
        )
    wanted = evaluation.predictions.logits if truth is None else truth[:, :count]
    known = ~np.isnan(wanted).any(axis=1)

    def metric(predictions: Predictions, rows: np.ndarray) -> float:
        ours, theirs = outcomes.margins(predictions)[rows[known[rows]], :count], wanted[rows[known[rows]]]
        if outcomes.problem == "regression":
            return float(np.corrcoef(ours[:, 0], theirs[:, 0])[0, 1])
        if outcomes.problem == "classes" and count > 2:
            return float(np.mean(outcomes.groups(predictions)[rows[known[rows]]] == theirs.argmax(axis=1)))
        have = theirs.sum(axis=0)
        above, pairs = (rankdata(ours, axis=0) * theirs).sum(axis=0) - have * (have + 1) / 2, have * (len(ours) - have)
        return float(np.mean(above[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan

    if outcomes.problem == "regression":
        return f"correlation with the {'original' if truth is None else 'labels'}", metric
    return "accuracy" if outcomes.problem == "classes" and count > 2 else "AUC", metric


def task_figures(evaluation: EvaluationSet, predictions: Sides) -> dict[str, Any]:
    """With a paired bootstrap's 95% interval for the change."""
    (name, metric), size = task_metric(evaluation), len(evaluation.rows)
    draws = np.random.default_rng(0).integers(size, size=(_RESAMPLES, size))
    low, high = np.nanquantile(
        [metric(predictions["after"], each) - metric(predictions["before"], each) for each in draws], [0.025, 0.975]
    )
    figures = {side: metric(each, np.arange(size)) for side, each in predictions.items()} | {"low": low, "high": high}
    return {"metric": name} | {key: float(np.nan_to_num(value)) for key, value in figures.items()}


def wrong(evaluation: EvaluationSet, predictions: Predictions) -> np.ndarray:
    """(row, label): the row has that label, and the model does not give it."""
    assert evaluation.truth is not None
    return ((evaluation.truth == 1) & ~evaluation.outcomes.has(predictions))[:, : len(evaluation.outcomes.names)]


def group_errors(evaluation: EvaluationSet, marks: np.ndarray, predictions: Sides) -> Iterator[dict[str, Any]]:
    """For each label, among the rows with a cue and those without. The intervals of the changes hold together."""
    if evaluation.truth is None or evaluation.outcomes.problem == "regression":
        return
    errors, names = {side: wrong(evaluation, each) for side, each in predictions.items()}, evaluation.outcomes.names
    for at, name in enumerate(names):
        for held in True, False:
            if (rows := (evaluation.truth[:, at] == 1) & (marks == held)).any():
                change = paired_difference(errors["after"][rows, at], errors["before"][rows, at], 0.025 / len(names))
                found = {"group": f"“{name}” texts {'with' if held else 'without'} a cue", "rows": int(rows.sum())}
                yield (
                    found
                    | {side: float(each[rows, at].mean()) for side, each in errors.items()}
                    | {"low": change.low, "high": change.high}
                )
