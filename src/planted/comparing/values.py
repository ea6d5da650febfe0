"""Reads attribution tables: each example's precision and rank, and each method's cost."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.comparing.results import MethodCost
from planted.data.rows import Row
from planted.metrics.ranking import percentile, precision_at_k, rankable, wins, worst_rank
from planted.store.files import record_of

Metric = Callable[[np.ndarray, np.ndarray], float]  # of one example's scores and truth

METRICS: dict[str, Metric] = {"precision": precision_at_k, "rank": worst_rank}
PLACEBO_METRICS: dict[str, Metric] = {"placebo_percentile": percentile}
COLUMNS = ["example_id", "method", "passes", "word_ids", "scores", "truth"]  # all that precision and rank need
_BATCH_ROWS = 1000  # of a table, which are turned into Python objects at once

MethodValues = dict[str, np.ndarray]  # method: a value for each example
RunValues = dict[str, MethodValues]  # metric: each method's values in one run
ValuesByShortcut = dict[str, dict[int, RunValues]]  # shortcut: seed: that run's values


def per_example(tables: Iterable[pa.Table], metrics: Mapping[str, Metric], level: str) -> RunValues:
    """Returns, for each metric and method, an array with a value for each example, in the order of their ids.

    `level` says whether tokens or words are ranked.
    """
    measured: defaultdict[str, dict[int, dict[str, float]]] = defaultdict(dict)  # method: example: metric: value
    for row in _rows(tables, COLUMNS):
        scores, truth = rankable(row, level)
        measured[row["method"]][row["example_id"]] = {name: metric(scores, truth) for name, metric in metrics.items()}

    values: RunValues = {}
    for name in metrics:
        values[name] = {}
        for method, by_example in measured.items():
            values[name][method] = np.array([by_example[example][name] for example in sorted(by_example)])
    return values


def _rows(tables: Iterable[pa.Table], columns: list[str]) -> Iterator[dict[str, Any]]:
    """Yields the rows of attribution tables, with these columns."""
    for table in tables:
        for batch in table.select(columns).to_batches(_BATCH_ROWS):
            yield from batch.to_pylist()


def inert_percentiles(tables: Iterable[pa.Table], rows: Sequence[Row]) -> dict[str, float]:
    """Returns, for each method, the share of a text's own tokens that it ranks below the inert word."""
    shares = defaultdict(list)
    for explained in _rows(tables, ["example_id", "method", "offsets", "segment_ids", "word_ids", "scores"]):
        roles = _roles_of_tokens(explained, rows[explained["example_id"]])
        scores = np.array(explained["scores"])
        inert, own = scores[roles == "inert"], scores[roles == "own"]
        if inert.size and own.size:
            shares[explained["method"]].append(wins(inert, own).mean())
    return {method: float(np.mean(values)) for method, values in shares.items()}


def _roles_of_tokens(explained: Mapping[str, Any], row: Row) -> np.ndarray:
    """Returns each token's role: that of its planted word, `own` if it is of the bare text, or `special`."""
    starts, ends = np.array(explained["offsets"]).T
    segments = np.array(explained["segment_ids"])
    roles = np.full(len(starts), "own", dtype=object)
    for span in row.spans:
        roles[(segments == span.segment) & (starts < span.end) & (ends > span.start)] = span.role
    roles[[word is None for word in explained["word_ids"]]] = "special"
    return roles


def mean_costs(tables: Iterable[pa.Table]) -> dict[str, MethodCost]:
    """Returns each method's cost for one example as a mean over the tables, in the order of the methods' names.

    A method that any table skipped gets the reason in place of a cost.
    """
    passes = defaultdict(list)
    work = defaultdict(list)
    seconds = defaultdict(list)
    float_formats = defaultdict(set)
    skip_reasons: dict[str, str] = {}
    for table in tables:
        record = record_of(table)
        method_column = np.array(table["method"].to_pylist())
        passes_column = table["passes"].to_numpy()
        work_column = table["work"].to_numpy() if "work" in table.column_names else passes_column  # in format 1
        for method, total_seconds in record["seconds"].items():
            passes_by_example = passes_column[method_column == method]
            passes[method].append(passes_by_example.mean())
            work[method].append(work_column[method_column == method].mean())
            seconds[method].append(total_seconds / len(passes_by_example))
            float_formats[method].add(record["precision"])
        for method, reason in record["skipped"].items():
            skip_reasons.setdefault(method, reason)

    costs = {}
    for method in sorted({*passes, *skip_reasons}):
        if method in skip_reasons:
            costs[method] = MethodCost(method=method, skipped=skip_reasons[method])
        else:
            costs[method] = MethodCost(
                method=method,
                passes=float(np.mean(passes[method])),
                work=float(np.mean(work[method])),
                seconds=float(np.mean(seconds[method])),
                precision=", ".join(sorted(float_formats[method])),
            )
    return costs


def common_examples(values: MethodValues, methods: list[str]) -> np.ndarray:
    """Returns an (example, method) array of the values on the first examples, which all of the methods explained."""
    count = min(len(values[method]) for method in methods)
    return np.column_stack([values[method][:count] for method in methods])
