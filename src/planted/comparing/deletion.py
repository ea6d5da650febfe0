"""A check on texts in which nothing was planted: how far the model's prediction falls without a method's top words."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from planted.comparing.deletion_scores import CHANCE, SHARES
from planted.data.rows import Row
from planted.methods.passes import Task, masked_passes
from planted.methods.run import Explainer
from planted.metrics.faithfulness import count_of, ranks
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier

SCHEMA = pa.schema([("method", pa.string()), ("probabilities", pa.list_(pa.float64()))])


def texts_of_seed(test: Sequence[Row], position: int, count: int) -> Sequence[Row]:
    """Returns the real texts that the seed at this position in a comparison's list is to check. No two share one."""
    return test[position * count : (position + 1) * count]


def deletion_curves(
    model: Classifier, rows: Sequence[Row], methods: Sequence[str], seed: int, precision: str
) -> pa.Table:
    """Returns, for each method and then each text, its predicted class's probability at each of the `SHARES`."""
    if not rows:
        return SCHEMA.empty_table()
    task = Task.of(model, rows, seed)
    saliences, _ = Explainer(model, methods, seed, precision).saliences(task)
    task.subject = model
    task.examples = [example.by_whole_words() for example in task.examples]
    token_scores = {CHANCE: [np.zeros(len(example)) for example in task.examples]}
    for method, results in saliences.items():
        token_scores[method] = [salience.scores for salience in results]

    curves = []
    for method, scores in token_scores.items():
        masks = []
        for index, example in enumerate(task.examples):
            masks.append(_keep_masks(example, scores[index], task.rng(index, "ties")))
        for index, logits in enumerate(masked_passes(task, masks, "erase")):
            curves.append({"method": method, "probabilities": task.value(logits, index, "prob")})
    return pa.Table.from_pylist(curves, SCHEMA)


def _keep_masks(example: Example, token_scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the (share, word) masks of the words that stay. One always does."""
    places = ranks(example.gather(token_scores), rng.random(example.size))
    counts = [min(count_of(share, example.size), example.size - 1) for share in SHARES]
    return places >= np.array(counts)[:, None]
