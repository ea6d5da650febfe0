"""The attribution table: a row for each example and method."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from planted.data.rows import BYSTANDERS
from planted.metrics.score_warnings import warning_for
from planted.models.encoding import Example
from planted.models.subjects.decisions import Predictions, linked
from planted.models.subjects.subject import Subject
from planted.store.files import record_of, with_record

if TYPE_CHECKING:
    from planted.methods.passes import Salience, Task

SCHEMA = pa.schema(
    [
        ("example_id", pa.int64()),
        ("method", pa.string()),
        ("label", pa.int32()),
        ("predicted", pa.int32()),
        ("target", pa.int32()),
        ("target_name", pa.string()),
        ("passes", pa.int64()),
        ("completeness_error", pa.float64()),
        ("text", pa.string()),
        ("text_pair", pa.string()),
        ("input_ids", pa.list_(pa.int32())),
        ("tokens", pa.list_(pa.string())),
        ("offsets", pa.list_(pa.list_(pa.int32()))),
        ("segment_ids", pa.list_(pa.int8())),
        ("word_ids", pa.list_(pa.int32())),
        ("scores", pa.list_(pa.float64())),
        ("truth", pa.list_(pa.bool_())),
        ("predicted_name", pa.string()),
        ("probability", pa.float64()),
        ("target_value", pa.float64()),
        ("truncated", pa.bool_()),
        ("warning", pa.string()),
        ("accounted", pa.float64()),
        ("decision", pa.list_(pa.string())),
    ]
)


def to_table(task: "Task", results: dict[str, list["Salience"]], warnings: dict[str, str | None]) -> pa.Table:
    """`warnings` hold for all rows of a method."""
    return pa.Table.from_pylist(list(_rows(task, results, warnings)), SCHEMA)


def join(parts: Sequence[pa.Table]) -> pa.Table:
    """Joins the tables of consecutive examples, adding up what their records count."""
    records = [record_of(part) for part in parts]
    seconds = {name: sum(record["seconds"].get(name, 0) for record in records) for name in records[0]["seconds"]}
    skipped = {name: reason for record in records for name, reason in record["skipped"].items()}
    totals = {"seconds": seconds, "skipped": skipped, "truncated": sum(record["truncated"] for record in records)}
    return with_record(pa.concat_tables(parts, promote_options="default"), records[0] | totals)


def excerpt(table: pa.Table, methods: Collection[str], examples: range) -> pa.Table:
    """Some of its rows, with their share of the seconds."""
    record = record_of(table)
    keys = zip(table["method"].to_pylist(), table["example_id"].to_pylist(), strict=True)
    rows = table.filter([method in methods and example in examples for method, example in keys])
    share = len(examples) * len(record["seconds"]) / len(table)
    seconds = {name: record["seconds"][name] * share for name in methods}
    return with_record(rows, {"seconds": seconds, "skipped": {}, "precision": record["precision"]})


def side_by_side(parts: Sequence[pa.Table]) -> pa.Table:
    """Joins tables of one group's methods. The first one's record speaks for all of the examples."""
    records, seconds = [record_of(part) for part in parts], dict[str, float]()
    for name, spent in sorted(each for record in records for each in record["seconds"].items()):
        seconds[name] = seconds.get(name, 0) + spent
    facts = {"seconds": seconds, "skipped": {key: why for record in records for key, why in record["skipped"].items()}}
    precision = ", ".join(sorted({each for record in records for each in record["precision"].split(", ") if each}))
    table = pa.concat_tables(parts).sort_by([("example_id", "ascending"), ("method", "ascending")])
    return with_record(table, records[0] | facts | {"precision": precision})


def _rows(
    task: "Task", results: dict[str, list["Salience"]], warnings: dict[str, str | None]
) -> Iterator[dict[str, Any]]:
    subject, against = task.subject, "" if task.against is None else f" against {task.subject.labels[task.against]}"
    values = task.value(task.logits, np.arange(len(task.examples)), "prob")
    predictions = task.predictions
    for index, example in enumerate(task.examples):
        row = example.row
        shared = {
            "example_id": task.ids[index],
            "label": row.label,
            **_prediction(subject, predictions[index]),
            "target": int(task.targets[index]),
            "target_name": subject.name_of(example, task.targets[index]) + against,
            "target_value": values[index],
            "text": row.texts[0],
            "text_pair": row.texts[1] if len(row.texts) > 1 else None,
            "truncated": example.truncated,
            **(_by_token(example, subject.tokens(example)) if example.level == "token" else _by_unit(example)),
        }
        for method, found in results.items():
            scores, passes, _, error, accounted = found[index]
            units = example.gather(scores).tolist()
            yield shared | {
                "method": method,
                "scores": scores.tolist() if example.level == "token" else units,
                "passes": passes,
                "completeness_error": error,
                "accounted": accounted,
                "warning": warnings.get(method) or warning_for(units, error, accounted),
            }


def _prediction(subject: Subject, prediction: Predictions) -> dict[str, Any]:
    """Returns the columns that say what the model decided for one text. They are null if it gave no label."""
    given = [subject.labels[label] for label in np.flatnonzero(prediction.decisions)]
    is_regressor = subject.problem == "regression"
    if not given and not is_regressor:
        return {"decision": []}
    label = int(prediction.leading)
    return {
        "decision": None if is_regressor else given,
        "predicted": label,
        "predicted_name": subject.labels[label],
        "probability": None if subject.link == "identity" else linked(prediction.logits, subject.link)[label],
    }


def _by_token(example: Example, tokens: list[str]) -> dict[str, Any]:
    roles = [span.role for span in example.row.spans]
    # On a placebo probe the placebo is what is looked for, and the rule's own tokens are neither hit nor miss.
    marks = [role == "placebo" or None if "placebo" in roles else role not in BYSTANDERS for role in roles] + [False]
    return {
        "input_ids": example.ids,
        "tokens": tokens,
        "offsets": example.offsets.tolist(),
        "segment_ids": example.segments.tolist(),
        "word_ids": [None if word < 0 else word for word in example.words.tolist()],
        "truth": [marks[span] for span in example.planted] if roles else None,
    }


def _by_unit(example: Example) -> dict[str, Any]:
    """Each word or sentence as the text spells it, without the spaces around it."""
    found: dict[str, list[Any]] = {"tokens": [], "offsets": [], "segment_ids": [], "word_ids": [*range(example.size)]}
    ordinary = np.flatnonzero(~example.special)
    for tokens in np.split(ordinary, np.flatnonzero(np.diff(example.units)) + 1):
        segment, start, end = (
            int(example.segments[tokens[0]]),
            example.offsets[tokens].min(),
            example.offsets[tokens].max(),
        )
        text = example.row.texts[segment][start:end]
        start += len(text) - len(text.lstrip())
        found["tokens"].append(text.strip())
        found["offsets"].append([start, start + len(text.strip())])
        found["segment_ids"].append(segment)
    return found
