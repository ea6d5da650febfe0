"""What labelling tools export: Label Studio's tasks, doccano's records and fastText's lines."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from planted.data.columns import LABELS, SPAN_CLASS, Sheet, column_key
from planted.errors import PlantedError

_FASTTEXT = re.compile(r"\s*__label__([^\s,]+)")
_ANSWER = " (annotation)"
_HOLDERS = ("label", "labels", "cats", "entities")  # doccano's, for classes and for spans


def flattened(record: dict[str, Any], marks: str | None) -> dict[str, Any]:
    """With the marked `spans` in a column of their own. `marks` is the user's name for that, which is left as it is."""
    task = isinstance(record.get("data"), dict) and any(key in record for key in ("annotations", "completions"))
    record = _task(record) if task else record
    marked = [key for key in _HOLDERS if isinstance(record.get(key), list) and any(map(_span, record[key]))]
    if not marked or marks in marked or "spans" in record:
        return record
    spans = [span for key in marked for span in map(_span, record[key]) if span]
    flat = {key: value for key, value in record.items() if key not in marked}
    return flat | {"spans": [[start, end] for start, end, _ in spans], SPAN_CLASS: sorted({s[2] for s in spans})}


def _span(given: Any) -> tuple[int, int, str] | None:
    match given:
        case [int(start), int(end), str(name)]:
            return start, end, name
        case {"start_offset": int(start), "end_offset": int(end), "label": name}:
            return start, end, str(name)
        case {"start": int(start), "end": int(end), "labels": [name, *_]}:
            return start, end, str(name)
    return None


def _task(record: dict[str, Any]) -> dict[str, Any]:
    """Each question's answer is that of most annotators, and none if they tie. Predictions are no labels."""
    answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    spans = []
    try:
        annotations = record.get("annotations") or record.get("completions") or ()
        for result in (each for one in annotations if not one.get("was_cancelled") for each in one["result"]):
            value = result.get("value", {})
            if "start" in value:
                spans.append(value)
            elif "taxonomy" in value:
                answers[result["from_name"]][json.dumps(sorted(map(" / ".join, value["taxonomy"])))] += 1
            elif (answer := next((value[key] for key in ("choices", "rating") if key in value), None)) is not None:
                answers[result["from_name"]][json.dumps(sorted(answer) if isinstance(answer, list) else [answer])] += 1
    except (KeyError, TypeError, AttributeError) as error:
        raise PlantedError(f"task {record.get('id')} is not as Label Studio writes it. Export it again.") from error
    flat = dict(record["data"]) | ({"entities": spans} if spans else {})
    for name, votes in answers.items():
        (best, most), *others = votes.most_common(2)
        flat[name + _ANSWER] = None if others and others[0][1] == most else json.loads(best)
    return flat


def with_single_labels(sheet: Sheet) -> Sheet:
    """These tools write one class as a list of one. Their annotations outrank any label that was imported."""
    if not sheet.of_records:
        return sheet
    answers = {name: name.removesuffix(_ANSWER) for name in sheet.names if name.endswith(_ANSWER)}
    for name, column in zip(sheet.names, sheet.columns, strict=True):
        if name in (*answers, *_HOLDERS, SPAN_CLASS) or column_key(name) in LABELS:
            cells = [cell for cell in column if cell is not None]
            named = name in answers or all(isinstance(cell, list) and set(map(type, cell)) <= {str} for cell in cells)
            if named and (name == SPAN_CLASS or all(len(cell) <= 1 for cell in cells)):
                column[:] = [cell[0] if cell and len(cell) == 1 else None for cell in column]
    kept = [
        at
        for at, name in enumerate(sheet.names)
        if name not in _HOLDERS or SPAN_CLASS not in sheet.names or any(cell is not None for cell in sheet[name])
    ]
    renamed = {name: f"imported {name}" for answer in answers.values() for name in sheet.matching(answer)} | answers
    sheet.names, sheet.columns = (
        [renamed.get(sheet.names[at], sheet.names[at]) for at in kept],
        [sheet.columns[at] for at in kept],
    )
    sheet.answers = [*answers.values()] or sheet.matching("cats") * (not sheet.matching("label"))
    if SPAN_CLASS in sheet.names:
        sheet.notes.append("for a study of its marked spans, set 'rationale: spans'")
    return sheet


def is_fasttext(start: str) -> bool:
    return bool(_FASTTEXT.match(start) or re.match(r"[^\n\t]*[^\s,;|] __label__\S+\s*?\n", start))


def read_fasttext(lines: Iterable[str]) -> Sheet:
    texts, labels = [], []
    for line in filter(str.strip, lines):
        labels.append(list(dict.fromkeys(_FASTTEXT.findall(line))))
        texts.append(re.sub(r"^, ?", "", _FASTTEXT.sub("", line).strip()))  # its own scripts put a comma there
    return Sheet(["text", "label"], [texts, labels], of_records=True)
