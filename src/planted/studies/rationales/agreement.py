"""Agreement with human rationales, as ERASER's scorer defines it. Each document of each example is scored apart."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score

Range = tuple[int, int]  # of tokens, with an exclusive end

_AUPRC_WITHOUT_RATIONALE = 0.5  # what ERASER's scorer gives


class Counts(NamedTuple):
    """How many spans or tokens of one document were predicted rightly, were predicted, and were marked by people."""

    hits: int
    predicted: int
    gold: int


class Averages(NamedTuple):
    """Precision, recall and F1 over documents."""

    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray


class Term(IntEnum):
    """The columns of what `document_terms` returns."""

    HITS = 0
    PREDICTED = 1
    GOLD = 2
    PRECISION = 3
    RECALL = 4
    F1 = 5
    HAS_PREDICTED = 6
    HAS_GOLD = 7
    HAS_EITHER = 8


def auprc(scores: np.ndarray, truth: np.ndarray) -> float:
    """Returns the trapezoid area under the precision-recall curve, which ties inflate, or 0.5 if nothing is marked."""
    if not truth.any():
        return _AUPRC_WITHOUT_RATIONALE
    precision, recall, _ = precision_recall_curve(truth, scores)
    return float(auc(recall, precision))


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """Returns the average precision of the scores, or NaN if all words are in the rationale or none is."""
    if truth.all() or not truth.any():
        return np.nan
    return float(average_precision_score(truth, scores))


def roc_auc(scores: np.ndarray, truth: np.ndarray) -> float:
    """Returns the area under the ROC curve, or NaN if all words are in the rationale or none is."""
    if truth.all() or not truth.any():
        return np.nan
    return float(roc_auc_score(truth, scores))


def span_counts(predicted: Collection[Range], gold: Collection[Range]) -> Counts:
    """Counts distinct spans. A predicted span is a hit if it equals a gold one."""
    return Counts(len(set(predicted) & set(gold)), len(set(predicted)), len(set(gold)))


def token_counts(predicted: Collection[Range], gold: Collection[Range]) -> Counts:
    """Counts the tokens in the spans. A predicted token is a hit if it is in a gold span."""
    predicted_tokens = _tokens_in(predicted)
    gold_tokens = _tokens_in(gold)
    return Counts(len(predicted_tokens & gold_tokens), len(predicted_tokens), len(gold_tokens))


def _tokens_in(spans: Collection[Range]) -> set[int]:
    tokens: set[int] = set()
    for start, end in spans:
        tokens.update(range(start, end))
    return tokens


def iou_counts(predicted: Collection[Range], gold: Collection[Range], threshold: float = 0.5) -> Counts:
    """Counts distinct spans. A predicted span is a hit if its IOU with a gold one reaches the threshold.

    Two predicted spans may hit the same gold span.
    """
    hits = 0
    for span in set(predicted):
        overlaps = [_intersection_over_union(span, gold_span) for gold_span in gold]
        if max(overlaps, default=0) >= threshold:
            hits += 1
    return Counts(hits, len(set(predicted)), len(set(gold)))


def _intersection_over_union(first: Range, second: Range) -> float:
    """Returns the share of the tokens in either span that are in both."""
    first_start, first_end = first
    second_start, second_end = second
    intersection = max(min(first_end, second_end) - max(first_start, second_start), 0)
    union = (first_end - first_start) + (second_end - second_start) - intersection
    return intersection / max(union, 1)


def document_terms(counts: Sequence[Counts]) -> np.ndarray:
    """Returns a row for each document, with the columns that `Term` names.

    Each of the averages below follows from the sum or the mean of these rows, so a bootstrap can resample them.
    """
    hits, predicted, gold = np.array(counts).T
    precision = _ratio(hits, predicted)
    recall = _ratio(hits, gold)
    f1 = _f1(precision, recall)
    return np.column_stack(
        [hits, predicted, gold, precision, recall, f1, predicted > 0, gold > 0, predicted + gold > 0]
    )


def micro_averages(sums: np.ndarray) -> Averages:
    """Returns the scores of all documents' counts taken together, from the sums of their `document_terms`."""
    precision = _ratio(sums[..., Term.HITS], sums[..., Term.PREDICTED])
    recall = _ratio(sums[..., Term.HITS], sums[..., Term.GOLD])
    return Averages(precision, recall, _f1(precision, recall))


def macro_averages(sums: np.ndarray) -> Averages:
    """Returns the mean scores of the documents with gold or predicted words, from the sums of `document_terms`."""
    documents = sums[..., Term.HAS_EITHER]
    return Averages(
        precision=_ratio(sums[..., Term.PRECISION], documents),
        recall=_ratio(sums[..., Term.RECALL], documents),
        f1=_ratio(sums[..., Term.F1], documents),
    )


def iou_macro_averages(sums: np.ndarray) -> Averages:
    """Returns ERASER's macro averages for IOU, from the sums of `document_terms`.

    Precision is the mean over the documents with predictions, recall the mean over those with gold spans, and F1 is
    that of these two means.
    """
    precision = _ratio(sums[..., Term.PRECISION], sums[..., Term.HAS_PREDICTED])
    recall = _ratio(sums[..., Term.RECALL], sums[..., Term.HAS_GOLD])
    return Averages(precision, recall, _f1(precision, recall))


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divides elementwise, and gives 0 where the denominator is 0."""
    zeros = np.zeros(np.shape(numerator))
    return np.divide(numerator, denominator, out=zeros, where=np.asarray(denominator) != 0)


def _f1(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return _ratio(2 * precision * recall, precision + recall)
