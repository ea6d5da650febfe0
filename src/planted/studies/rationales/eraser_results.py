"""Reading and checking a file in ERASER's results format."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from planted.annotations.eraser import Eraser
from planted.annotations.rationales import Instance
from planted.data.decoding import read_bytes
from planted.data.records import json_records
from planted.errors import PlantedError, about

Line = dict[str, Any]

SOFT = ("soft_rationale_predictions", "soft_sentence_predictions")
PERTURBED = ("comprehensiveness_classification_scores", "sufficiency_classification_scores")
_NEEDS = {
    "classification": ["classification_scores"],
    "classification_scores": ["classification"],
    PERTURBED[0]: ["classification"],
    PERTURBED[1]: ["classification"],
    "thresholded_scores": list(PERTURBED),
}


def read_scored(
    data_dir: Path, split: str, file: Path, partial: bool = False
) -> tuple[dict[str, Instance], dict[str, Line]]:
    """A split's annotations and the results for them, each by id."""
    with about(str(data_dir)):
        data = Eraser(data_dir)
        instances = {instance.id: instance for instance in data.instances(split)}
    results = read_results(file, data)
    if unknown := sorted(set(results) - set(instances)):
        raise PlantedError(f"The split '{split}' has no annotation '{unknown[0]}'. Check --split and --data_dir.")
    if len(results) < len(instances) and not partial:
        raise PlantedError(
            f"The results cover {len(results):,} of the split's {len(instances):,} annotations. Add the rest, or pass "
            "--partial to score these alone."
        )
    return instances, results


def read_results(path: Path, data: Eraser) -> dict[str, Line]:
    """The lines by their annotation's id. A field that is null counts as absent, and is left out."""
    results: dict[str, Line] = {}
    shape = None
    with about(str(path)):
        for number, given in enumerate(json_records(read_bytes(path)), start=1):
            with about(f"record {number}"):
                try:
                    line = _present(given) | {"rationales": list(map(_present, given["rationales"]))}
                    _check(line, data)
                    shape = shape or _shape(line)
                    if differing := sorted(shape ^ _shape(line)):
                        raise PlantedError(f"it differs from the first in {differing[0]}. Give that on all or on none.")
                    if results.setdefault(str(line["annotation_id"]), line) is not line:
                        raise PlantedError(f"the annotation_id '{line['annotation_id']}' is there twice. Keep one.")
                except PlantedError:
                    raise
                except (KeyError, TypeError, AttributeError, ValueError) as error:
                    fault = f"it lacks {error}" if isinstance(error, KeyError) else f"a field is malformed ({error})"
                    raise PlantedError(f"{fault}. docs/reference/rationales.md describes the format.") from error
        if not results:
            raise PlantedError("it is empty. It needs a line for each annotation.")
    return results


def hard_spans(rationale: Line) -> list[tuple[int, int]]:
    return sorted(
        {(span["start_token"], span["end_token"]) for span in rationale.get("hard_rationale_predictions", ())}
    )


def _present(fields: Line) -> Line:
    return {key: value for key, value in fields.items() if value is not None}


def _shape(line: Line) -> set[str]:
    shape = {"annotation_id", *(key for key in _NEEDS if key in line)}
    shape |= {key for rationale in line["rationales"] for key in SOFT if key in rationale}
    return shape | {f"the threshold {entry['threshold']}" for entry in line.get("thresholded_scores", ())}


def _check(line: Line, data: Eraser) -> None:
    for key, others in _NEEDS.items():
        if key in line and (missing := [other for other in others if other not in line]):
            raise PlantedError(f"it has {key} but no {missing[0]}. Add that.")
    docids = [rationale["docid"] for rationale in line["rationales"]]
    if len(set(docids)) < len(docids):
        raise PlantedError("it names a document twice. Join the two entries.")
    for rationale in line["rationales"]:
        _check_rationale(rationale, data.sentences(rationale["docid"]), _shape(line))
    maps = [line[key] for key in ("classification_scores", *PERTURBED) if key in line]
    maps += [entry[key] for entry in line.get("thresholded_scores", ()) for key in PERTURBED]
    for scores in maps:
        if set(scores) != set(maps[0]) or line["classification"] not in scores:
            raise PlantedError("its probabilities are not all for the same labels, with the predicted one. Mend them.")
        if not all(0 <= value <= 1 + 1e-6 for value in scores.values()):
            raise PlantedError(f"{scores} are no probabilities. Apply a softmax.")


def _check_rationale(rationale: Line, sentences: list[list[str]], shape: set[str]) -> None:
    size, spans = sum(map(len, sentences)), hard_spans(rationale)
    if not all(type(start) is type(end) is int and 0 <= start <= end <= size for start, end in spans):
        raise PlantedError(f"a hard span lies outside the {size} tokens of '{rationale['docid']}'. Mend its offsets.")
    if any(first[1] > second[0] for first, second in pairwise(spans)):
        raise PlantedError(f"two hard spans of '{rationale['docid']}' overlap. Join them.")
    for key, count in zip(SOFT, (size, len(sentences)), strict=True):
        scores = np.array(rationale[key] if key in shape else np.zeros(count), dtype=float)
        if scores.shape != (count,) or not np.isfinite(scores).all():
            raise PlantedError(f"{key} of '{rationale['docid']}' must be {count} finite numbers. Mend them.")
