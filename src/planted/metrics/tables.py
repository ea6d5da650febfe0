"""The columns and rows of result tables that the scoring of all studies shares."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.metrics.grouping import Rows
from planted.metrics.intervals import Estimate, balanced_mean, estimate_columns, estimate_derived, widened
from planted.store.files import record_of

TEXT = pa.string()
REAL = pa.float64()
COUNT = pa.int64()
RUN = {"dataset": TEXT, "shortcut": TEXT, "model": TEXT, "seed": COUNT}  # the columns that name a run


def long_form(**keys: pa.DataType) -> dict[str, pa.DataType]:
    """Returns the columns of a study's main table, which has a row for each estimate. `keys` are the study's own."""
    return RUN | {"method": TEXT, **keys, "metric": TEXT, "value": REAL, "low": REAL, "high": REAL, "n": COUNT}


def pooled_and_single(by_seed: dict[int, Any]) -> Iterator[tuple[int | None, list[Any]]]:
    """Yields (seed, list of values): first all seeds' values under the seed None, and then each seed's alone."""
    yield None, list(by_seed.values())
    for seed, values in by_seed.items():
        yield seed, [values]


def accuracy_rows(predictions: dict[int, pa.Table]) -> Iterator[dict[str, Any]]:
    """Yields a model's accuracy and macro F1, over all seeds and for each, from each seed's table of predictions."""
    for seed, tables in pooled_and_single(predictions):
        runs = [(table["label"].to_numpy(), table["predicted"].to_numpy()) for table in tables]
        classes = len(record_of(tables[0])["labels"])
        for metric, estimate in classification_scores(runs, classes).items():
            yield {"seed": seed, "metric": metric, **estimate._asdict()}


def lead_over_guessing(predictions: Sequence[pa.Table]) -> Estimate:
    """Returns a model's balanced accuracy less that of guessing, from each seed's predictions for the same examples.

    Always giving the commonest label gains nothing in it.
    """
    labels = predictions[0]["label"].to_numpy()
    correct = np.mean([table["predicted"].to_numpy() == labels for table in predictions], axis=0)
    guessing = 1 / len(np.unique(labels))
    accuracy = balanced_mean(correct, labels)
    return Estimate(accuracy.value - guessing, accuracy.low - guessing, accuracy.high - guessing, accuracy.n)


def as_tables(tables: dict[str, Rows], schemas: dict[str, dict[str, pa.DataType]]) -> dict[str, pa.Table]:
    """Turns named lists of rows into Arrow tables. One without a schema takes its columns from its first row."""
    arrow_tables = {}
    for name, rows in tables.items():
        schema = pa.schema(schemas[name]) if name in schemas else None
        arrow_tables[name] = pa.Table.from_pylist(rows, schema)
    return arrow_tables


def classification_scores(runs: Sequence[tuple[np.ndarray, np.ndarray]], classes: int) -> dict[str, Estimate]:
    """Returns the `accuracy` and `macro_f1`, from each run's (labels, predictions) for the same examples.

    Several runs give the mean of their scores, with an interval that also covers the spread between them.
    """
    labels_by_run, predictions_by_run = zip(*runs, strict=True)
    one_hot = np.eye(classes)
    gold = one_hot[np.stack(labels_by_run, axis=1)]  # (example, run, class)
    predicted = one_hot[np.stack(predictions_by_run, axis=1)]
    true_positives = gold * predicted

    correct = true_positives.sum(axis=2)  # (example, run)
    [accuracy] = estimate_columns([correct.mean(axis=1, keepdims=True)], shares=True)
    accuracy_by_run = correct.mean(axis=0)

    f1_terms = np.stack([true_positives, gold + predicted], axis=1)
    f1 = estimate_derived(f1_terms, _macro_f1)
    assert f1 is not None
    mean_terms = f1_terms.mean(axis=0)
    f1_by_run = [float(_macro_f1(mean_terms[None, :, [run]])[0]) for run in range(len(runs))]
    return {
        "accuracy": widened(accuracy, accuracy_by_run, least=0, most=1),
        "macro_f1": widened(f1, f1_by_run, least=0, most=1),
    }


def _macro_f1(means: np.ndarray) -> np.ndarray:
    """Returns each resample's macro F1, over the classes that occur and then over the runs.

    `means` is (resample, 2, run, class): the rate of true positives, and the rates of labels and predictions added up.
    The value is scikit-learn's, but this takes all of a bootstrap's resamples in one step.
    """
    f1_by_class = 2 * means[:, 0] / means[:, 1]
    return np.nanmean(f1_by_class, axis=-1).mean(axis=-1)
