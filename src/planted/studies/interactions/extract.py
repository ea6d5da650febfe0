"""The extract stage: one method's span pairs for each example, best first."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.methods import Method
from planted.config.pair_methods import parse_pair_method
from planted.data.rows import Row, read_rows
from planted.errors import PlantedError
from planted.methods.communities import scalar_mix
from planted.methods.pairs import Pairs, word_counts
from planted.methods.passes import Task
from planted.models.batcher import labels_of, predict
from planted.models.classifier import Classifier, Unsupported
from planted.models.devices import describe
from planted.models.encoding import Example
from planted.models.precision import use_faster_backend
from planted.progress import log
from planted.store.files import write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.loading import load_planned

_MIX_EXAMPLES = 2000
_RANGES = pa.list_(pa.list_(pa.int32()))
SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "label": pa.int32(), "predicted": pa.int32()}
    | {"passes": pa.int64(), "seconds": pa.float64(), "words": pa.list_(pa.string()), "first_words": pa.int32()}
    | {"roles": pa.list_(pa.string()), "spans": _RANGES, "scores": pa.list_(pa.float64())}
)


def run(job: Job) -> None:
    model, rows = load_planned(job), read_rows(job.input("rows") / "test.parquet")[: job.settings["examples"]]
    if len(rows[0].texts) != 2:
        raise PlantedError("'perturbation' needs sentence pairs. Name two columns as the data set's 'text'.")
    use_faster_backend(model.requires_grad_(False))
    method, skipped = parse_pair_method(job.settings["pairs"]), {}

    def work(function: Callable[[Task, Method], Pairs], chunk: list[Row], first: int) -> pa.Table:
        examples = model.encoder.encode(chunk)
        logits = predict(model, examples)
        task = Task(model, examples, logits, logits.argmax(axis=1), job.settings["seed"], first)
        return pa.Table.from_pylist([_row(part, method, function) for part in task.runs(1)], SCHEMA)

    try:
        table = pa.concat_tables(in_chunks(job, rows, len(rows), partial(work, _function(job, model, method))))
    except Unsupported as reason:
        table, skipped = SCHEMA.empty_table(), {method.name: str(reason)}
        log.info("skipped %s: %s", method.name, reason)
    facts = {"labels": model.labels, "skipped": skipped, "device": describe(model.device), "precision": "fp32"}
    write_table(job.path, table, job.record(**facts))


def _function(job: Job, model: Classifier, method: Method) -> Callable[[Task, Method], Pairs]:
    module, name = method.function.split(":")
    function = getattr(importlib.import_module(module), name)
    if "head" not in method.options:
        return function
    head = None
    if method.options["head"] == "mix":
        labelled = read_rows(job.input("training") / "validation.parquet")
        examples = model.encoder.encode((labelled or read_rows(job.input("training") / "test.parquet"))[:_MIX_EXAMPLES])
        labels = labels_of(examples) if labelled else predict(model, examples).argmax(axis=1)
        head = scalar_mix(model, examples, labels, job.settings["seed"])
    return partial(function, layer=job.settings["layer"], mixed_head=head)


def _row(task: Task, method: Method, function: Callable[[Task, Method], Pairs]) -> dict[str, Any]:
    [example], started = task.examples, time.perf_counter()
    if not all(word_counts(example)):
        raise PlantedError(f"One text of {task.describe(0)} has no tokens. Remove that row.")
    spans, scores = function(task, method)
    if not np.isfinite(scores).all():
        raise PlantedError(f"The method '{method.name}' gave a NaN or infinite score for {task.describe(0)}. Mend it.")
    order = np.lexsort((task.rng(0, "ties").random(len(scores)), -scores))
    planted = [example.planted[example.words == word][0] for word in range(sum(word_counts(example)))]
    return {
        "example_id": task.first_id,
        "method": method.name,
        "label": example.row.label,
        "predicted": int(task.targets[0]),
        "passes": task.work,
        "seconds": time.perf_counter() - started,
        "words": [example.row.texts[segment][start:end] for segment, start, end in word_places(example).tolist()],
        "first_words": word_counts(example)[0],
        "roles": [example.row.spans[span].role if span >= 0 else None for span in planted],
        "spans": spans[order].tolist(),
        "scores": scores[order].tolist(),
    }


def word_places(example: Example) -> np.ndarray:
    """(word, 3): its text, and its characters there, without the space that some tokenizers put before it."""
    places = []
    for word in range(sum(word_counts(example))):
        own = example.words == word
        segment, start, end = example.segments[own][0], example.offsets[own].min(), example.offsets[own].max()
        places.append((segment, end - len(example.row.texts[segment][start:end].lstrip()), end))
    return np.array(places)
