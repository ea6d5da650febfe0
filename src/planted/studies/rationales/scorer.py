"""`planted score-eraser`: the numbers of ERASER's official scorer, under its keys."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import classification_report

from planted.annotations.rationales import Document, Instance, covered
from planted.errors import PlantedError
from planted.studies.rationales import agreement
from planted.studies.rationales.eraser_results import SOFT, Line, hard_spans

Units = dict[tuple[str, str], Any]  # by annotation and document


def score(
    instances: dict[str, Instance],
    results: dict[str, Line],
    iou_thresholds: Sequence[float],
    aopc_thresholds: Sequence[float],
) -> dict[str, Any]:
    gold = {(name, document.docid): document for name in results for document in instances[name].documents}
    given = {
        (name, rationale["docid"]): rationale for name, line in results.items() for rationale in line["rationales"]
    }

    scores: dict[str, Any] = {}
    if any(map(hard_spans, given.values())):
        scores |= _hard(given, gold, iou_thresholds)
    for name, key in zip(("token_soft_metrics", "sentence_soft_metrics"), SOFT, strict=True):
        if any(key in rationale for rationale in given.values()):
            scores[name] = _soft(given, gold, key)
    if "classification" in next(iter(results.values())):
        scores["classification_scores"] = _classification(results, instances, aopc_thresholds)
    return scores


def _hard(given: Units, gold: Units, thresholds: Sequence[float]) -> dict[str, Any]:
    spans = [
        (hard_spans(given.get(unit, {})), gold[unit].evidence if unit in gold else []) for unit in sorted(given | gold)
    ]

    def averages(count: Callable[..., Any], **kinds: Callable[[np.ndarray], dict[str, np.ndarray]]) -> dict[str, Any]:
        sums = agreement.unit_terms(np.array([count(*pair) for pair in spans])).sum(axis=0)
        return {name: {key: float(value) for key, value in kind(sums).items()} for name, kind in kinds.items()}

    def iou(threshold: float) -> dict[str, Any]:
        counts = lambda ours, theirs: agreement.iou_counts(ours, theirs, threshold)  # noqa: E731
        return {"threshold": threshold, **averages(counts, micro=agreement.micro, macro=agreement.iou_macro)}

    plain = {"instance_micro": agreement.micro, "instance_macro": agreement.macro}
    return {
        "iou_scores": list(map(iou, thresholds)),
        "rationale_prf": averages(agreement.span_counts, **plain),
        "token_prf": averages(agreement.token_counts, **plain),
    }


def _soft(given: Units, gold: dict[tuple[str, str], Document], key: str) -> dict[str, float | None]:
    pairs = []
    for unit, rationale in given.items():
        document = gold.get(unit)
        ranges = (document.evidence if key == SOFT[0] else document.evidence_sentences) if document else []
        pairs.append((np.array(rationale[key], dtype=float), covered(ranges, len(rationale[key]))))
    metrics = {"auprc": agreement.auprc, "average_precision": agreement.average_precision}
    values = {
        name: [metric(*pair) for pair in pairs]
        for name, metric in (metrics | {"roc_auc_score": agreement.roc_auc}).items()
    }
    return {name: None if np.isnan(each).all() else float(np.nanmean(each)) for name, each in values.items()}


def _classification(
    results: dict[str, Line], instances: dict[str, Instance], thresholds: Sequence[float]
) -> dict[str, Any]:
    lines = list(results.values())
    labels, predicted = [instances[name].label for name in results], [line["classification"] for line in lines]
    known = sorted({instance.label for instance in instances.values()})
    if not set(predicted) & set(known):
        raise PlantedError(f"No predicted label is one of the split's: {', '.join(known)}. Spell them as these are.")
    report = classification_report(labels, predicted, output_dict=True, zero_division=0)
    stepped = "thresholded_scores" in lines[0]
    scores = {"accuracy": report["accuracy"], "prf": report, "aopc_thresholds": list(thresholds) if stepped else None}
    for name in "comprehensiveness", "sufficiency":
        key = f"{name}_classification_scores"
        scores |= dict.fromkeys(name + suffix for suffix in ("", "_entropy", "_kl", "_aopc", "_aopc_points"))
        if key in lines[0]:
            changes = np.mean([_changes(line, line[key]) for line in lines], axis=0).tolist()
            scores |= dict(zip((name, f"{name}_entropy", f"{name}_kl"), changes, strict=True))
        if stepped:
            drops = [[_drop(line, _at(line, each)[key]) for each in sorted(thresholds)] for line in lines]
            scores |= {f"{name}_aopc": float(np.mean(drops)), f"{name}_aopc_points": np.mean(drops, axis=0).tolist()}
    return scores


def _drop(line: Line, perturbed: dict[str, float]) -> float:
    return line["classification_scores"][line["classification"]] - perturbed[line["classification"]]


def _changes(line: Line, perturbed: dict[str, float]) -> list[float]:
    before, after = zip(
        *((value, perturbed[label]) for label, value in line["classification_scores"].items()), strict=True
    )
    return [_drop(line, perturbed), entropy(before) - entropy(after), entropy(after, before)]


def _at(line: Line, threshold: float) -> Line:
    for entry in line["thresholded_scores"]:
        if entry["threshold"] == threshold:
            return entry
    raise PlantedError(f"The results have no threshold {threshold}. Name theirs with --aopc_thresholds.")
