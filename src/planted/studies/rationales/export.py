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
    """Returns the text of a results file for each of the run's methods, by its path in the folder of exports."""
    labels = run.corpus.record["labels"]
    with_sentences = has_sentence_evidence(instances)

    files = {}
    for path, examples in _examples_by_path(run).items():
        lines = []
        for example in examples:
            instance = instances[example.example_id]
            line = {
                "annotation_id": _annotation_id(run, instance),
                "rationales": _rationales(example, instance, with_sentences),
                **_classification_fields(example, labels),
            }
            lines.append(line)
        files[path] = _json_lines(lines)
    return files


def gold_files(run: HumanRun[Artifact], instances: list[Instance]) -> dict[str, str]:
    """Returns the files of an ERASER data set by their paths, with a split for each of the run's methods.

    A split holds only the examples that its method explained, since the official scorer needs a result for each.
    """
    files = {}
    all_explained: dict[str, Instance] = {}  # by id, since the methods mostly explain the same
    for path, examples in _examples_by_path(run).items():
        explained = [instances[example.example_id] for example in examples]
        annotations = [{"annotation_id": _annotation_id(run, each), **annotation_fields(each)} for each in explained]
        files[path] = _json_lines(annotations)
        all_explained |= {instance.id: instance for instance in explained}
    documents = document_records(list(all_explained.values()))
    files[f"{_folder(run)}/docs.jsonl"] = _json_lines(documents)
    return files


def _folder(run: HumanRun[Artifact]) -> str:
    return f"{run.dataset}/{run.model}/seed{run.seed}"


def _examples_by_path(run: HumanRun[Artifact]) -> dict[str, list[PerturbedExample]]:
    """Returns each method's examples, by the path of its file."""
    examples = read_perturbed(run.perturbed)
    return group_by(examples, lambda example: f"{_folder(run)}/{example.method.replace(':', '-')}.jsonl")


def _annotation_id(run: HumanRun[Artifact], instance: Instance) -> int | str:
    return int(instance.id) if run.corpus.record.get("numbered", False) else instance.id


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
