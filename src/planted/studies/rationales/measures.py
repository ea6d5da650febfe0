"""From a perturbed example to its metrics, and to its line in ERASER's results format."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from planted.annotations.rationales import Document, Instance, covered, runs_of
from planted.metrics.faithfulness import AOPC_SHARES
from planted.studies.rationales import agreement

Derive = Callable[[np.ndarray], np.ndarray]

FAITHFULNESS = ("comprehensiveness", "comprehensiveness_aopc", "sufficiency", "sufficiency_aopc", "dds")
# How each metric follows from the means of an example's terms.
AGREEMENT: dict[str, Derive] = {
    "auprc": lambda means: means[:, 0] / means[:, 1],
    "average_precision": lambda means: means[:, 0] / means[:, 1],
    "token_f1": lambda means: agreement.macro(means)["f1"],
    "iou_f1": lambda means: agreement.iou_macro(means)["f1"],
    "sentence_auprc": lambda means: means[:, 0] / means[:, 1],
    "sentence_average_precision": lambda means: means[:, 0] / means[:, 1],
}


def faithfulness(row: dict[str, Any]) -> list[float]:
    """In the order of FAITHFULNESS."""
    target = row["target"]
    without, alone = (row["intact"][target] - np.array(row[key])[:, target] for key in ("without", "alone"))
    return [without[0], without[1:].mean(), alone[0], alone[1:].mean(), row["dds"]]


def has_sentences(instances: list[Instance]) -> bool:
    documents = [document for instance in instances for document in instance.documents]
    given = all(document.evidence_sentences for document in documents if document.evidence)
    return given and any(len(document.sentences) > 1 for document in documents)


def agreement_terms(row: dict[str, Any], instance: Instance, sentences: bool) -> dict[str, np.ndarray]:
    """Added up over the example's documents, so that they are resampled together. Unmarked ones have no AUPRC."""
    terms: dict[str, Any] = {}
    for document, scores, top in _by_document(row, instance):
        levels = {"": (scores, covered(document.evidence, len(scores)))}
        if sentences:
            gold = covered(document.evidence_sentences, len(document.sentences))
            levels["sentence_"] = _sentence_scores(document, scores), gold
        added = {}
        for prefix, pair in levels.items():
            for metric in agreement.auprc, agreement.average_precision:
                value = metric(*pair) if pair[1].any() else np.nan
                added[prefix + metric.__name__] = np.array([0, 0] if np.isnan(value) else [value, 1])
        gold_spans = [(start, end) for start, end in document.evidence]
        for name, count in ("token_f1", agreement.token_counts), ("iou_f1", agreement.iou_counts):
            added[name] = agreement.unit_terms(np.array([count(runs_of(top), gold_spans)]))[0]
        terms = {name: terms.get(name, 0) + value for name, value in added.items()}
    return terms


def eraser_line(
    row: dict[str, Any], instance: Instance, labels: list[str], sentences: bool, numbered: bool
) -> dict[str, Any]:
    def perturbed(entry: int) -> dict[str, dict[str, float]]:
        return {
            f"{name}_classification_scores": dict(zip(labels, row[key][entry], strict=True))
            for name, key in (("comprehensiveness", "without"), ("sufficiency", "alone"))
        }

    rationales = []
    for document, scores, top in _by_document(row, instance):
        hard = [{"start_token": start, "end_token": end} for start, end in runs_of(top)]
        rationale = {"docid": document.docid, "hard_rationale_predictions": hard}
        rationale["soft_rationale_predictions"] = scores.tolist()
        if sentences:
            rationale["soft_sentence_predictions"] = _sentence_scores(document, scores).tolist()
        rationales.append(rationale)
    return {
        "annotation_id": int(instance.id) if numbered else instance.id,
        # The official scorer skips the hard metrics if the first document of the first line has no span.
        "rationales": sorted(rationales, key=lambda rationale: not rationale["hard_rationale_predictions"]),
        "classification": labels[row["target"]],
        "classification_scores": dict(zip(labels, row["intact"], strict=True)),
        **perturbed(0),
        "thresholded_scores": [{"threshold": share, **perturbed(1 + at)} for at, share in enumerate(AOPC_SHARES)],
    }


def _by_document(row: dict[str, Any], instance: Instance) -> Iterator[tuple[Document, np.ndarray, np.ndarray]]:
    ends = np.cumsum([len(document.words) for document in instance.documents])[:-1]
    return zip(instance.documents, np.split(np.array(row["scores"]), ends), np.split(np.array(row["top"]), ends))  # noqa: B905


def _sentence_scores(document: Document, scores: np.ndarray) -> np.ndarray:
    """The mean of each sentence's words: a sum would rank by length."""
    sentence = np.repeat(np.arange(len(document.sentences)), document.sentences)
    return np.bincount(sentence, scores, len(document.sentences)) / np.maximum(document.sentences, 1)
