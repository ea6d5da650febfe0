"""A check on texts in which nothing was planted: how far the model's prediction falls without a method's top words."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from planted.comparing.results import DeletionResult
from planted.comparing.standings import ALPHA
from planted.data.rows import Row
from planted.methods.passes import Task, masked_passes
from planted.methods.run import Explainer
from planted.metrics.faithfulness import count_of, ranks
from planted.metrics.intervals import estimate_columns, t_quantile
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier

SHARES = (0.0, 0.05, 0.1, 0.2, 0.35)  # of a text's words
CHANCE = "chance"  # deletes words at random
CLEAR_GAP = 0.1  # in mean probability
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


def deletion_results(tables: Sequence[pa.Table]) -> list[DeletionResult]:
    """Returns each method's mean curve, the lowest first, and the method that clearly does better, if one does."""
    curves: dict[str, list[list[float]]] = {}
    for table in tables:
        for row in table.to_pylist():
            curves.setdefault(row["method"], []).append(row["probabilities"])
    after_deleting = {method: np.array(curve)[:, 1:].mean(axis=1) for method, curve in curves.items()}
    lowest_first = sorted(curves, key=lambda method: after_deleting[method].mean())
    alpha = ALPHA / max(len(curves) - 1, 1)

    results = []
    for method in lowest_first:
        values = after_deleting[method]
        [estimate] = estimate_columns([values[:, None]], shares=True)
        better = [other for other in lowest_first if _is_clear(values - after_deleting[other], alpha)]
        result = DeletionResult(
            method=method,
            probabilities=np.mean(curves[method], axis=0).tolist(),
            mean=estimate.value,
            low=estimate.low,
            high=estimate.high,
            texts=len(values),
            beaten_by=better[0] if better else None,
        )
        results.append(result)
    return results


def _is_clear(gaps: np.ndarray, alpha: float) -> bool:
    """Says whether the texts' gaps are large on average, and above zero by a paired t test."""
    if len(gaps) < 2 or gaps.mean() < CLEAR_GAP:
        return False
    standard_error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(gaps.mean() > t_quantile(alpha, len(gaps)) * standard_error)
