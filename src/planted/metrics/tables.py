"""What the scoring of all studies shares. A run is a row of keys and artifacts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.metrics.grouping import Rows
from planted.metrics.intervals import Estimate, estimate_columns, estimate_derived, widened
from planted.store.files import record_of

TEXT, REAL, COUNT = pa.string(), pa.float64(), pa.int64()
RUN = {"dataset": TEXT, "shortcut": TEXT, "model": TEXT, "seed": COUNT}


def long_form(**keys: pa.DataType) -> dict[str, pa.DataType]:
    """The columns of a study's main table, with keys of its own."""
    return RUN | {"method": TEXT, **keys, "metric": TEXT, "value": REAL, "low": REAL, "high": REAL, "n": COUNT}


def pooled_and_single(by_seed: dict[int, Any]) -> Iterator[tuple[int | None, list[Any]]]:
    """All seeds together, under the seed None, and then each on its own."""
    yield None, list(by_seed.values())
    yield from ((seed, [values]) for seed, values in by_seed.items())


def verification_row(run: dict[str, Any]) -> dict[str, Any]:
    return {key: run[key] for key in RUN} | run["verification"].table().to_pylist()[0]


def kind_rows(run: dict[str, Any], advice: str) -> Rows:
    """Of a verification that keeps the texts on which a truth table holds: a row for each kind of rule."""
    counted, keys = bool(len(run["verification"].table(["kind"]))), {key: run[key] for key in RUN}
    return [
        keys
        | found
        | {"shortcut": kind, "verified": (good := counted and found["verified"]), "advice": advice * (not good)}
        for kind, found in run["verification"].record["kinds"].items()
    ]


def accuracy_rows(predictions: dict[int, pa.Table]) -> Iterator[dict[str, Any]]:
    """Yields a model's accuracy and macro F1, from each seed's table of predictions."""
    for seed, tables in pooled_and_single(predictions):
        pairs = [(table["label"].to_numpy(), table["predicted"].to_numpy()) for table in tables]
        for metric, found in classification_scores(pairs, len(record_of(tables[0])["labels"])).items():
            yield {"seed": seed, "metric": metric, **found._asdict()}


def as_tables(tables: dict[str, Rows], schemas: dict[str, dict[str, pa.DataType]]) -> dict[str, pa.Table]:
    """A table without a schema takes its columns from its first row."""
    return {
        name: pa.Table.from_pylist(rows, pa.schema(schemas[name]) if name in schemas else None)
        for name, rows in tables.items()
    }


def classification_scores(runs: Sequence[tuple[np.ndarray, np.ndarray]], classes: int) -> dict[str, Estimate]:
    """From each run's labels and predictions, all for the same examples. Several runs give the mean of their scores."""
    gold, predicted = (np.eye(classes)[np.stack(side, axis=1)] for side in zip(*runs, strict=True))
    hits = gold * predicted

    def macro_f1(means: np.ndarray) -> np.ndarray:
        return np.nanmean(2 * means[:, 0] / means[:, 1], axis=-1).mean(axis=-1)  # over the classes that occur

    [accuracy] = estimate_columns([hits.sum(axis=2).mean(axis=1, keepdims=True)], shares=True)
    f1 = estimate_derived(np.stack([hits, gold + predicted], axis=1), macro_f1)
    assert f1 is not None
    counts = np.stack([hits, gold + predicted], axis=1).mean(axis=0)
    own = [float(macro_f1(counts[None, :, [run]])[0]) for run in range(len(runs))]
    return {"accuracy": widened(accuracy, hits.sum(axis=2).mean(axis=0), 0, 1), "macro_f1": widened(f1, own, 0, 1)}
