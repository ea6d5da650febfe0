"""`planted score-eraser`: the numbers of ERASER's official scorer, under its keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import classification_report

from planted.annotations.rationales import Document, Instance, Range, covered
from planted.errors import PlantedError
from planted.studies.rationales import agreement
from planted.studies.rationales.eraser_results import SENTENCE_SCORES, TOKEN_SCORES, Line, Rationale, hard_spans

DocumentKey = tuple[str, str]  # an annotation's id, and a document's
Predicted = dict[DocumentKey, Rationale]
Gold = dict[DocumentKey, Document]
Probabilities = dict[str, float]  # by label

_SOFT_METRICS = {
    "auprc": agreement.auprc,
    "average_precision": agreement.average_precision,
    "roc_auc_score": agreement.roc_auc,
}


def score(
    instances: dict[str, Instance],
    results: dict[str, Line],
    iou_thresholds: Sequence[float],
    aopc_thresholds: Sequence[float],
) -> dict[str, Any]:
    """Returns each group of the official scorer's metrics for which the results have predictions."""
    gold: Gold = {}
    predicted: Predicted = {}
    for annotation_id, line in results.items():
        for document in instances[annotation_id].documents:
            gold[annotation_id, document.docid] = document
        for rationale in line["rationales"]:
            predicted[annotation_id, rationale["docid"]] = rationale

    scores: dict[str, Any] = {}
    if any(hard_spans(rationale) for rationale in predicted.values()):
        scores |= _hard_scores(predicted, gold, iou_thresholds)
    if any(TOKEN_SCORES in rationale for rationale in predicted.values()):
        scores["token_soft_metrics"] = _soft_scores(predicted, gold, TOKEN_SCORES)
    if any(SENTENCE_SCORES in rationale for rationale in predicted.values()):
        scores["sentence_soft_metrics"] = _soft_scores(predicted, gold, SENTENCE_SCORES)
    if any("classification" in line for line in results.values()):
        scores["classification_scores"] = _classification_scores(results, instances, aopc_thresholds)
    return scores


def _hard_scores(predicted: Predicted, gold: Gold, iou_thresholds: Sequence[float]) -> dict[str, Any]:
    """Returns the precision, recall and F1 of the hard rationales: by overlap, by exact span, and by token."""
    span_pairs = []
    for key in sorted(predicted.keys() | gold.keys()):
        predicted_spans = hard_spans(predicted[key]) if key in predicted else []
        gold_spans = gold[key].evidence if key in gold else []
        span_pairs.append((predicted_spans, gold_spans))

    iou_scores = []
    for threshold in iou_thresholds:
        counts = [agreement.iou_counts(*pair, threshold) for pair in span_pairs]
        sums = agreement.document_terms(counts).sum(axis=0)
        micro = _as_json(agreement.micro_averages(sums))
        macro = _as_json(agreement.iou_macro_averages(sums))
        iou_scores.append({"threshold": threshold, "micro": micro, "macro": macro})

    span_counts = [agreement.span_counts(*pair) for pair in span_pairs]
    token_counts = [agreement.token_counts(*pair) for pair in span_pairs]
    return {
        "iou_scores": iou_scores,
        "rationale_prf": _micro_and_macro(span_counts),
        "token_prf": _micro_and_macro(token_counts),
    }


def _micro_and_macro(counts: list[agreement.Counts]) -> dict[str, dict[str, float]]:
    """Returns both averages of the documents' counts, under the official scorer's keys."""
    sums = agreement.document_terms(counts).sum(axis=0)
    return {
        "instance_micro": _as_json(agreement.micro_averages(sums)),
        "instance_macro": _as_json(agreement.macro_averages(sums)),
    }


def _as_json(averages: agreement.Averages) -> dict[str, float]:
    return {"p": float(averages.precision), "r": float(averages.recall), "f1": float(averages.f1)}


def _soft_scores(predicted: Predicted, gold: Gold, field: str) -> dict[str, float | None]:
    """Returns each ranking metric of the token or sentence scores, whichever `field` names.

    A metric is the mean over the documents for which it is defined, and None if there is no such document.
    """
    scores_and_truths = []
    for key, rationale in predicted.items():
        evidence: Sequence[Range] = []
        if key in gold:
            evidence = gold[key].evidence if field == TOKEN_SCORES else gold[key].evidence_sentences
        scores = np.array(rationale[field], dtype=float)
        scores_and_truths.append((scores, covered(evidence, len(scores))))

    means = {}
    for name, metric in _SOFT_METRICS.items():
        values = [metric(scores, truth) for scores, truth in scores_and_truths]
        means[name] = None if np.isnan(values).all() else float(np.nanmean(values))
    return means


def _classification_scores(
    results: dict[str, Line], instances: dict[str, Instance], aopc_thresholds: Sequence[float]
) -> dict[str, Any]:
    """Returns the scores of the predicted labels, with their comprehensiveness and sufficiency."""
    lines = list(results.values())
    true_labels = [instances[annotation_id].label for annotation_id in results]
    predicted_labels = [line["classification"] for line in lines]
    split_labels = sorted({instance.label for instance in instances.values()})
    if set(predicted_labels).isdisjoint(split_labels):
        raise PlantedError(
            f"No predicted label is one of the split's: {', '.join(split_labels)}. Spell them as these are."
        )
    report = classification_report(true_labels, predicted_labels, output_dict=True, zero_division=0)
    scores = {
        "accuracy": report["accuracy"],
        "prf": report,
        "aopc_thresholds": list(aopc_thresholds) if "thresholded_scores" in lines[0] else None,
    }
    for metric in ("comprehensiveness", "sufficiency"):
        scores |= _faithfulness_scores(lines, metric, aopc_thresholds)
    return scores


def _faithfulness_scores(lines: list[Line], metric: str, aopc_thresholds: Sequence[float]) -> dict[str, Any]:
    """Returns the five forms of `comprehensiveness` or of `sufficiency`. One that the lines do not allow is None."""
    field = f"{metric}_classification_scores"
    drop = entropy_change = divergence = aopc = aopc_points = None
    if field in lines[0]:
        changes = [_prediction_changes(line, line[field]) for line in lines]
        drop, entropy_change, divergence = np.mean(changes, axis=0).tolist()
    if "thresholded_scores" in lines[0]:
        curves = [_drop_curve(line, field, aopc_thresholds) for line in lines]
        aopc = float(np.mean(curves))
        aopc_points = np.mean(curves, axis=0).tolist()
    return {
        metric: drop,
        f"{metric}_entropy": entropy_change,
        f"{metric}_kl": divergence,
        f"{metric}_aopc": aopc,
        f"{metric}_aopc_points": aopc_points,
    }


def _probability_drop(line: Line, perturbed: Probabilities) -> float:
    """Returns how far the predicted label's probability falls from the intact input to a perturbed one."""
    label = line["classification"]
    return line["classification_scores"][label] - perturbed[label]


def _prediction_changes(line: Line, perturbed: Probabilities) -> list[float]:
    """Returns the drop in the predicted label's probability, the drop in entropy, and the KL divergence."""
    intact = line["classification_scores"]
    before = list(intact.values())
    after = [perturbed[label] for label in intact]
    return [_probability_drop(line, perturbed), entropy(before) - entropy(after), entropy(after, before)]


def _drop_curve(line: Line, field: str, thresholds: Sequence[float]) -> list[float]:
    """Returns the drop in the predicted label's probability at each threshold, from the smallest to the largest."""
    drops = []
    for threshold in sorted(thresholds):
        entries = [entry for entry in line["thresholded_scores"] if entry["threshold"] == threshold]
        if not entries:
            raise PlantedError(f"The results have no threshold {threshold}. Name theirs with --aopc_thresholds.")
        drops.append(_probability_drop(line, entries[0][field]))
    return drops
