"""Running one method on one example, to get its span pairs in the order of their scores."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from planted.config.methods import Method
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.passes import Task
from planted.models.batcher import labels_of, predict
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.studies.interactions.alignment import word_offsets
from planted.studies.interactions.methods.communities import scalar_mix
from planted.studies.interactions.methods.words import Pairs, word_counts
from planted.studies.interactions.records import ExtractedPairs

Extractor = Callable[[Task, Method], Pairs]

_MAX_MIX_EXAMPLES = 2000


def load_extractor(method: Method, model: Classifier, splits: dict[str, list[Row]], layer: int, seed: int) -> Extractor:
    """Returns the method's function. A `louvain` method is bound to its layer, and `louvain-mix` to its head too."""
    function = method.load()
    if "head" not in method.options:
        return function
    mixed_head = None
    if method.options["head"] == "mix":
        mixed_head = _choose_mixed_head(model, splits, seed)
    return partial(function, layer=layer, mixed_head=mixed_head)


def extract_pairs(task: Task, method: Method, extractor: Extractor) -> ExtractedPairs:
    """Runs a method on a task of one example, and returns its pairs best first, with ties in a random order."""
    [example] = task.examples
    started = time.perf_counter()
    first_count, second_count = word_counts(example)
    if first_count == 0 or second_count == 0:
        raise PlantedError(f"One text of {task.describe(0)} has no tokens. Remove that row.")
    spans, scores = extractor(task, method)
    if not np.isfinite(scores).all():
        raise PlantedError(f"The method '{method.name}' gave a NaN or infinite score for {task.describe(0)}. Mend it.")
    tie_breakers = task.rng(0, "ties").random(len(scores))
    best_first = np.lexsort((tie_breakers, -scores))
    seconds = time.perf_counter() - started

    words = []
    for segment, start, end in word_offsets(example).tolist():
        words.append(example.row.texts[segment][start:end])
    return ExtractedPairs(
        example_id=task.ids[0],
        method=method.name,
        label=example.row.label,
        predicted=int(task.targets[0]),
        passes=task.work,
        seconds=seconds,
        words=words,
        first_words=first_count,
        roles=_word_roles(example),
        spans=spans[best_first].tolist(),
        scores=scores[best_first].tolist(),
    )


def _choose_mixed_head(model: Classifier, splits: dict[str, list[Row]], seed: int) -> int:
    """Returns the scalar mix's head, fitted on the validation labels or, without any, on the test predictions."""
    if splits["validation"]:
        examples = model.encoder.encode(splits["validation"][:_MAX_MIX_EXAMPLES])
        labels = labels_of(examples)
    else:
        examples = model.encoder.encode(splits["test"][:_MAX_MIX_EXAMPLES])
        labels = predict(model, examples).argmax(axis=1)
    return scalar_mix(model, examples, labels, seed)


def _word_roles(example: Example) -> list[str | None]:
    """Returns the role in which each word was planted, or None for a word of the real text."""
    roles: list[str | None] = []
    for word in range(sum(word_counts(example))):
        span_index = example.planted[example.words == word][0]
        if span_index >= 0:
            roles.append(example.row.spans[span_index].role)
        else:
            roles.append(None)
    return roles
