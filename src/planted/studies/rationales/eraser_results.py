"""Reading and checking a file in ERASER's results format, which docs/reference/rationales.md describes."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from planted.annotations.eraser import Eraser, Sentences
from planted.annotations.rationales import Instance, Range
from planted.data.decoding import read_bytes
from planted.data.records import json_records
from planted.errors import PlantedError, about

Line = dict[str, Any]  # the results for one annotation, as JSON in ERASER's format
Rationale = dict[str, Any]  # an entry of a line's `rationales`: the predictions for one document

TOKEN_SCORES = "soft_rationale_predictions"
SENTENCE_SCORES = "soft_sentence_predictions"
COMPREHENSIVENESS_SCORES = "comprehensiveness_classification_scores"
SUFFICIENCY_SCORES = "sufficiency_classification_scores"

# The optional fields of a line, each with the others that must come with it.
_REQUIRED_WITH = {
    "classification": ["classification_scores"],
    "classification_scores": ["classification"],
    COMPREHENSIVENESS_SCORES: ["classification"],
    SUFFICIENCY_SCORES: ["classification"],
    "thresholded_scores": [COMPREHENSIVENESS_SCORES, SUFFICIENCY_SCORES],
}
_MAX_PROBABILITY = 1 + 1e-6  # allows for rounding


def read_scored(
    data_dir: Path, split: str, file: Path, partial: bool = False
) -> tuple[dict[str, Instance], dict[str, Line]]:
    """Returns a split's annotations and a file's results for them, both by annotation id.

    Results that leave out some annotations are refused, unless `partial` is set.
    """
    with about(str(data_dir)):
        data = Eraser(data_dir)
        instances = {instance.id: instance for instance in data.instances(split)}
    results = _read_results(file, data)
    unknown_ids = set(results) - set(instances)
    if unknown_ids:
        raise PlantedError(f"The split '{split}' has no annotation '{min(unknown_ids)}'. Check --split and --data_dir.")
    if len(results) < len(instances) and not partial:
        raise PlantedError(
            f"The results cover {len(results):,} of the split's {len(instances):,} annotations. Add the rest, or pass "
            "--partial to score these alone."
        )
    return instances, results


def hard_spans(rationale: Rationale) -> list[Range]:
    """Returns the distinct ranges of tokens in a document's hard rationale, sorted."""
    spans = rationale.get("hard_rationale_predictions", ())
    return sorted({(span["start_token"], span["end_token"]) for span in spans})


def _read_results(path: Path, data: Eraser) -> dict[str, Line]:
    """Returns the checked lines of a results file, by annotation id. A field that is null is left out."""
    results: dict[str, Line] = {}
    with about(str(path)):
        for number, record in enumerate(json_records(read_bytes(path)), start=1):
            with about(f"record {number}"):
                try:
                    line = _without_nulls(record)
                    line["rationales"] = [_without_nulls(rationale) for rationale in record["rationales"]]
                    _check_line(line, data)
                    _check_against_earlier(line, results)
                except PlantedError:
                    raise
                except (KeyError, TypeError, AttributeError, ValueError) as error:
                    fault = f"it lacks {error}" if isinstance(error, KeyError) else f"a field is malformed ({error})"
                    raise PlantedError(f"{fault}. docs/reference/rationales.md describes the format.") from error
                results[str(line["annotation_id"])] = line
        if not results:
            raise PlantedError("it is empty. It needs a line for each annotation.")
    return results


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _optional_parts(line: Line) -> set[str]:
    """Returns the names of the optional fields and the thresholds that a line has. All lines must have the same."""
    parts = {key for key in _REQUIRED_WITH if key in line}
    for rationale in line["rationales"]:
        for key in (TOKEN_SCORES, SENTENCE_SCORES):
            if key in rationale:
                parts.add(key)
    for entry in line.get("thresholded_scores", ()):
        parts.add(f"the threshold {entry['threshold']}")
    return parts


def _check_against_earlier(line: Line, earlier: dict[str, Line]) -> None:
    """Refuses a line that has other optional parts than the first line, or the id of an earlier one."""
    first_line = next(iter(earlier.values()), line)
    differences = _optional_parts(first_line) ^ _optional_parts(line)
    if differences:
        raise PlantedError(f"it differs from the first in {min(differences)}. Give that on all or on none.")
    if str(line["annotation_id"]) in earlier:
        raise PlantedError(f"the annotation_id '{line['annotation_id']}' is there twice. Keep one.")


def _check_line(line: Line, data: Eraser) -> None:
    """Refuses a line that lacks a field, whose rationales do not fit their documents, or whose scores are faulty."""
    for key, required_keys in _REQUIRED_WITH.items():
        for required_key in required_keys:
            if key in line and required_key not in line:
                raise PlantedError(f"it has {key} but no {required_key}. Add that.")

    docids = [rationale["docid"] for rationale in line["rationales"]]
    if len(set(docids)) < len(docids):
        raise PlantedError("it names a document twice. Join the two entries.")
    for rationale in line["rationales"]:
        _check_rationale(rationale, data.sentences(rationale["docid"]), _optional_parts(line))
    _check_probabilities(line)


def _check_probabilities(line: Line) -> None:
    """Refuses class scores that are not probabilities, or are not all for the same labels."""
    distributions = []
    for key in ("classification_scores", COMPREHENSIVENESS_SCORES, SUFFICIENCY_SCORES):
        if key in line:
            distributions.append(line[key])
    for entry in line.get("thresholded_scores", ()):
        distributions.append(entry[COMPREHENSIVENESS_SCORES])
        distributions.append(entry[SUFFICIENCY_SCORES])

    for scores in distributions:
        if set(scores) != set(distributions[0]) or line["classification"] not in scores:
            raise PlantedError(
                "its probabilities are not all for the same labels, with the predicted one. Correct them."
            )
        if not all(0 <= value <= _MAX_PROBABILITY for value in scores.values()):
            raise PlantedError(f"{scores} are no probabilities. Apply a softmax.")


def _check_rationale(rationale: Rationale, sentences: Sentences, line_parts: set[str]) -> None:
    """Refuses hard spans that overlap or leave the document, and soft scores that do not fit it.

    A kind of soft score is required if it is among `line_parts`, that is, if any document of the line has it.
    """
    docid = rationale["docid"]
    token_count = sum(len(sentence) for sentence in sentences)
    spans = hard_spans(rationale)
    for start, end in spans:
        if not (type(start) is int and type(end) is int and 0 <= start <= end <= token_count):
            raise PlantedError(f"a hard span lies outside the {token_count} tokens of '{docid}'. Correct its offsets.")
    for (_, end), (next_start, _) in pairwise(spans):
        if end > next_start:
            raise PlantedError(f"two hard spans of '{docid}' overlap. Join them.")

    expected_lengths = {TOKEN_SCORES: token_count, SENTENCE_SCORES: len(sentences)}
    for key, length in expected_lengths.items():
        if key not in line_parts:
            continue
        scores = np.array(rationale[key], dtype=float)
        if scores.shape != (length,) or not np.isfinite(scores).all():
            raise PlantedError(f"{key} of '{docid}' must be {length} finite numbers. Correct them.")
