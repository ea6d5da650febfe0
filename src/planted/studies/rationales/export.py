"""Writing a run's explanations in ERASER's results format, beside the annotations that they are scored by."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from planted.annotations.eraser_writing import annotation_fields, document_records
from planted.annotations.rationales import Instance, runs_of
from planted.metrics.faithfulness import AOPC_SHARES
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.rationales.measures import has_sentence_evidence, scored_documents
from planted.studies.rationales.records import HumanRun, PerturbedExample, read_perturbed


def results_files(run: HumanRun[Artifact], instances: list[Instance]) -> dict[str, str]:
    """Returns the text of each of the run's exported files, by its path in the folder of exports.

    Each method has a results file, and a split of the same name in the data set `gold`. That split holds only the
    examples that the method explained, since the official scorer needs a result for each annotation.
    """
    labels = run.corpus.record["labels"]
    ids_are_numbers = run.corpus.record.get("numbered", False)
    with_sentences = has_sentence_evidence(instances)
    all_examples = read_perturbed(run.perturbed)
    folder = f"{run.dataset}/{run.model}/seed{run.seed}"

    explained = [instances[example_id] for example_id in sorted({example.example_id for example in all_examples})]
    files = {f"{folder}/gold/docs.jsonl": _json_lines(document_records(explained))}
    for method, examples in group_by(all_examples, lambda example: example.method).items():
        results = []
        annotations = []
        for example in examples:
            instance = instances[example.example_id]
            key = {"annotation_id": int(instance.id) if ids_are_numbers else instance.id}
            rationales = _rationales(example, instance, with_sentences)
            results.append({**key, "rationales": rationales, **_classification_fields(example, labels)})
            annotations.append(key | annotation_fields(instance))
        file_name = method.replace(":", "-") + ".jsonl"
        files[f"{folder}/{file_name}"] = _json_lines(results)
        files[f"{folder}/gold/{file_name}"] = _json_lines(annotations)
    return files


def _json_lines(records: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _rationales(example: PerturbedExample, instance: Instance, with_sentences: bool) -> list[dict[str, Any]]:
    """Returns the hard and soft predictions for each document. Documents with a hard span come first."""
    rationales = []
    for scored in scored_documents(example, instance):
        spans = [{"start_token": start, "end_token": end} for start, end in runs_of(scored.in_hard_rationale)]
        rationale = {
            "docid": scored.document.docid,
            "hard_rationale_predictions": spans,
            "soft_rationale_predictions": scored.word_scores.tolist(),
        }
        if with_sentences:
            rationale["soft_sentence_predictions"] = scored.sentence_scores().tolist()
        rationales.append(rationale)
    # The official scorer skips the hard metrics if the first document of the first line has no span.
    return sorted(rationales, key=lambda rationale: not rationale["hard_rationale_predictions"])


def _classification_fields(example: PerturbedExample, labels: list[str]) -> dict[str, Any]:
    """Returns the predicted label, and the class probabilities of the intact example and of each perturbed one."""
    perturbed_scores = []
    for without, alone in zip(example.without, example.alone, strict=True):
        scores = {
            "comprehensiveness_classification_scores": dict(zip(labels, without, strict=True)),
            "sufficiency_classification_scores": dict(zip(labels, alone, strict=True)),
        }
        perturbed_scores.append(scores)
    hard_rationale_scores, *aopc_scores = perturbed_scores
    thresholded = [{"threshold": share, **scores} for share, scores in zip(AOPC_SHARES, aopc_scores, strict=True)]
    return {
        "classification": labels[example.target],
        "classification_scores": dict(zip(labels, example.intact, strict=True)),
        **hard_rationale_scores,
        "thresholded_scores": thresholded,
    }
