"""Agreement with human rationales, as ERASER's scorer defines it. A unit is one document of one example."""

from collections.abc import Collection

import numpy as np
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score

Range = tuple[int, int]
Counts = tuple[int, int, int]  # of one unit: hits, predicted, gold


def auprc(scores: np.ndarray, truth: np.ndarray) -> float:
    """The trapezoid area. Ties inflate it, and a unit without any rationale scores 0.5."""
    if not truth.any():
        return 0.5
    precision, recall, _ = precision_recall_curve(truth, scores)
    return float(auc(recall, precision))


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """NaN where all words are in the rationale, or none."""
    return float(average_precision_score(truth, scores)) if 0 < truth.sum() < len(truth) else np.nan


def roc_auc(scores: np.ndarray, truth: np.ndarray) -> float:
    return float(roc_auc_score(truth, scores)) if 0 < truth.sum() < len(truth) else np.nan


def span_counts(predicted: Collection[Range], gold: Collection[Range]) -> Counts:
    return len(set(predicted) & set(gold)), len(set(predicted)), len(set(gold))


def token_counts(predicted: Collection[Range], gold: Collection[Range]) -> Counts:
    ours, theirs = ({at for span in spans for at in range(*span)} for spans in (predicted, gold))
    return len(ours & theirs), len(ours), len(theirs)


def iou_counts(predicted: Collection[Range], gold: Collection[Range], threshold: float = 0.5) -> Counts:
    """A predicted span hits if some gold span overlaps it enough. Two may hit the same one."""
    hits = sum(max((_iou(ours, theirs) for theirs in gold), default=0) >= threshold for ours in set(predicted))
    return hits, len(set(predicted)), len(set(gold))


def _iou(first: Range, second: Range) -> float:
    shared = max(min(first[1], second[1]) - max(first[0], second[0]), 0)
    return shared / max(first[1] - first[0] + second[1] - second[0] - shared, 1)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where the divisor is."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=np.asarray(below) != 0)


def f1(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return ratio(2 * precision * recall, precision + recall)


def unit_terms(counts: np.ndarray) -> np.ndarray:
    """From (unit, 3) counts to terms that add up over units, and from whose sums each average below follows."""
    hits, predicted, gold = counts.T
    precision, recall = ratio(hits, predicted), ratio(hits, gold)
    present = [predicted > 0, gold > 0, predicted + gold > 0]
    return np.column_stack([hits, predicted, gold, precision, recall, f1(precision, recall), *present])


def micro(sums: np.ndarray) -> dict[str, np.ndarray]:
    precision, recall = ratio(sums[..., 0], sums[..., 1]), ratio(sums[..., 0], sums[..., 2])
    return {"p": precision, "r": recall, "f1": f1(precision, recall)}


def macro(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Means over the units that have gold or predicted words."""
    return {name: ratio(sums[..., 3 + column], sums[..., 8]) for column, name in enumerate(("p", "r", "f1"))}


def iou_macro(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Precision over the units with predictions, recall over those with gold, and the F1 of these two means."""
    precision, recall = ratio(sums[..., 3], sums[..., 6]), ratio(sums[..., 4], sums[..., 7])
    return {"p": precision, "r": recall, "f1": f1(precision, recall)}
