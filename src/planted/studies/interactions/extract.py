"""One method's span pairs for an example, best first."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.methods import Method
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.passes import Task
from planted.models.batcher import labels_of, predict
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.studies.interactions.methods.communities import scalar_mix
from planted.studies.interactions.methods.words import Pairs, word_counts

Extractor = Callable[[Task, Method], Pairs]

_MIX_EXAMPLES = 2000
_RANGES = pa.list_(pa.list_(pa.int32()))
SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "label": pa.int32(), "predicted": pa.int32()}
    | {"passes": pa.int64(), "seconds": pa.float64(), "words": pa.list_(pa.string()), "first_words": pa.int32()}
    | {"roles": pa.list_(pa.string()), "spans": _RANGES, "scores": pa.list_(pa.float64())}
)


def prepared(method: Method, model: Classifier, corpus: dict[str, list[Row]], layer: int, seed: int) -> Extractor:
    """The method's function. `louvain-mix` first chooses its head, on the corpus."""
    function = method.load()
    if "head" not in method.options:
        return function
    head = None
    if method.options["head"] == "mix":
        labelled = corpus["validation"]
        examples = model.encoder.encode((labelled or corpus["test"])[:_MIX_EXAMPLES])
        labels = labels_of(examples) if labelled else predict(model, examples).argmax(axis=1)
        head = scalar_mix(model, examples, labels, seed)
    return partial(function, layer=layer, mixed_head=head)


def pairs_row(task: Task, method: Method, function: Extractor) -> dict[str, Any]:
    [example], started = task.examples, time.perf_counter()
    if not all(word_counts(example)):
        raise PlantedError(f"One text of {task.describe(0)} has no tokens. Remove that row.")
    spans, scores = function(task, method)
    if not np.isfinite(scores).all():
        raise PlantedError(f"The method '{method.name}' gave a NaN or infinite score for {task.describe(0)}. Mend it.")
    order = np.lexsort((task.rng(0, "ties").random(len(scores)), -scores))
    planted = [example.planted[example.words == word][0] for word in range(sum(word_counts(example)))]
    return {
        "example_id": task.ids[0],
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
        pieces = example.words == word
        segment, start, end = example.segments[pieces][0], example.offsets[pieces].min(), example.offsets[pieces].max()
        places.append((segment, end - len(example.row.texts[segment][start:end].lstrip()), end))
    return np.array(places)
