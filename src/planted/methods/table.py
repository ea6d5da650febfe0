"""Builds and joins attribution tables, which have a row for each example and method."""

from collections.abc import Collection, Sequence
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
    from planted.methods.passes import Flip, Salience, Task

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
        ("label_name", pa.string()),
        ("flip", pa.list_(pa.int32())),
        ("flip_decision", pa.list_(pa.string())),
        ("flip_probability", pa.float64()),
        ("work", pa.float64()),
    ]
)


def to_table(task: "Task", results: dict[str, list["Salience"]], warnings: dict[str, str | None]) -> pa.Table:
    """Returns the attribution table for each method's results on a task.

    A method's entry in `warnings` goes on all of its rows, and takes precedence over a warning about one text.
    """
    predictions = task.predictions
    target_values = task.value(task.logits, np.arange(len(task.examples)), "prob")
    rows = []
    for index, example in enumerate(task.examples):
        shared_columns = _example_columns(task, index) | _prediction_columns(task.subject, predictions[index])
        shared_columns["target_value"] = target_values[index]
        for method, saliences in results.items():
            score_columns = _score_columns(example, saliences[index], warnings.get(method))
            flip_columns = _flip_columns(task.subject, example, saliences[index].flip)
            rows.append({"method": method, **shared_columns, **score_columns, **flip_columns})
    return pa.Table.from_pylist(rows, SCHEMA)


def join(parts: Sequence[pa.Table]) -> pa.Table:
    """Joins the tables of consecutive examples, adding up the seconds and truncated texts in their records."""
    records = [record_of(part) for part in parts]
    seconds = {}
    for method in records[0]["seconds"]:
        seconds[method] = sum(record["seconds"].get(method, 0) for record in records)
    skipped = {}
    truncated = 0
    for record in records:
        skipped.update(record["skipped"])
        truncated += record["truncated"]
    table = pa.concat_tables(parts, promote_options="default")
    return with_record(table, records[0] | {"seconds": seconds, "skipped": skipped, "truncated": truncated})


def excerpt(table: pa.Table, methods: Collection[str], examples: range) -> pa.Table:
    """Returns the rows of these methods and example ids, with their share of the seconds in the record."""
    is_kept = []
    for method, example_id in zip(table["method"].to_pylist(), table["example_id"].to_pylist(), strict=True):
        is_kept.append(method in methods and example_id in examples)
    record = record_of(table)
    method_count = len(record["seconds"])
    share_of_examples = len(examples) * method_count / len(table)
    seconds = {method: record["seconds"][method] * share_of_examples for method in methods}
    return with_record(table.filter(is_kept), {"seconds": seconds, "skipped": {}, "precision": record["precision"]})


def side_by_side(parts: Sequence[pa.Table]) -> pa.Table:
    """Merges tables that each hold some methods or examples of one chunk, sorted by example and method.

    Their seconds, skipped methods and precisions are combined. The rest of the record is the first table's, which must
    therefore describe all of the examples.
    """
    records = [record_of(part) for part in parts]
    timings: list[tuple[str, float]] = []
    skipped = {}
    precisions = set()
    for record in records:
        timings.extend(record["seconds"].items())
        skipped.update(record["skipped"])
        if record["precision"]:
            precisions.update(record["precision"].split(", "))
    seconds: dict[str, float] = {}
    for method, elapsed in sorted(timings):
        seconds[method] = seconds.get(method, 0) + elapsed

    table = pa.concat_tables(parts).sort_by([("example_id", "ascending"), ("method", "ascending")])
    combined = {"seconds": seconds, "skipped": skipped, "precision": ", ".join(sorted(precisions))}
    return with_record(table, records[0] | combined)


def _example_columns(task: "Task", index: int) -> dict[str, Any]:
    """Returns the columns that describe one example: its text, its tokens or units, and the label explained."""
    example = task.examples[index]
    texts = example.row.texts
    target_name = task.subject.name_of(example, task.targets[index])
    if task.against is not None:
        target_name += f" against {task.subject.labels[task.against]}"
    columns = {
        "example_id": task.ids[index],
        "label": example.row.label,
        "target": int(task.targets[index]),
        "target_name": target_name,
        "text": texts[0],
        "text_pair": texts[1] if len(texts) > 1 else None,
        "truncated": example.truncated,
    }
    if example.level == "token":
        return columns | _token_columns(example, task.subject.tokens(example))
    return columns | _unit_columns(example)


def _score_columns(example: Example, salience: "Salience", method_warning: str | None) -> dict[str, Any]:
    """Returns the columns that hold one method's result for one example."""
    unit_scores = example.gather(salience.scores).tolist()
    return {
        "scores": salience.scores.tolist() if example.level == "token" else unit_scores,
        "passes": salience.passes,
        "work": salience.work,
        "completeness_error": salience.completeness_error,
        "accounted": salience.accounted,
        "warning": method_warning or warning_for(unit_scores, salience.completeness_error, salience.accounted),
    }


def _flip_columns(subject: Subject, example: Example, flip: "Flip | None") -> dict[str, Any]:
    """Returns the columns that say which deletion changes the decision, and to what."""
    if flip is None:
        return {}
    is_deleted = flip.tokens if example.level == "token" else example.gather(flip.tokens)
    after = _prediction_columns(subject, flip.prediction)
    return {
        "flip": np.flatnonzero(is_deleted).tolist(),
        "flip_decision": after["decision"],
        "flip_probability": after.get("probability"),
    }


def _prediction_columns(subject: Subject, prediction: Predictions) -> dict[str, Any]:
    """Returns the columns that say what the model decided for one text. They are null if it gave no label."""
    decided_labels = [subject.labels[label] for label in np.flatnonzero(prediction.decisions)]
    is_regressor = subject.problem == "regression"
    if not decided_labels and not is_regressor:
        return {"decision": []}
    label = int(prediction.leading)
    return {
        "decision": None if is_regressor else decided_labels,
        "predicted": label,
        "predicted_name": subject.labels[label],
        "probability": None if subject.link == "identity" else linked(prediction.logits, subject.link)[label],
    }


def _token_columns(example: Example, tokens: list[str]) -> dict[str, Any]:
    """Returns the columns that have an entry for each token. A special token's word id is null."""
    return {
        "input_ids": example.ids,
        "tokens": tokens,
        "offsets": example.offsets.tolist(),
        "segment_ids": example.segments.tolist(),
        "word_ids": [None if word < 0 else word for word in example.words.tolist()],
        "truth": _token_truth(example),
    }


def _token_truth(example: Example) -> list[bool | None] | None:
    """Says for each token whether a method ought to find it. Returns None if nothing was planted in the example.

    In an example with a placebo, the placebo is what is looked for. The rule's own tokens are then neither hit nor
    miss, and get None.
    """
    roles = [span.role for span in example.row.spans]
    if not roles:
        return None
    truth: list[bool | None] = []
    for span_index in example.planted:
        if span_index < 0:
            truth.append(False)
        elif "placebo" not in roles:
            truth.append(roles[span_index] not in BYSTANDERS)
        elif roles[span_index] == "placebo":
            truth.append(True)
        else:
            truth.append(None)
    return truth


def _unit_columns(example: Example) -> dict[str, Any]:
    """Returns the columns that have an entry for each word or sentence, as the text spells it without outer spaces."""
    spans = example.unit_spans()
    return {
        "tokens": [example.row.texts[segment][start:end] for segment, start, end in spans],
        "offsets": [[span.start, span.end] for span in spans],
        "segment_ids": [span.segment for span in spans],
        "word_ids": list(range(len(spans))),
    }
