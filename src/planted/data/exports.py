"""What labelling tools export: Label Studio's tasks, doccano's records and fastText's lines."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from planted.data.columns import LABELS, Sheet, column_key
from planted.errors import PlantedError

FASTTEXT = re.compile(r"\s*__label__([^\s,]+)")
_HOLDERS = ("label", "labels", "cats", "entities")  # doccano's, for classes and for spans


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """With the marked `spans` in a column of their own. Where a text has no class, its spans' classes stand in."""
    task = isinstance(record.get("data"), dict) and any(key in record for key in ("annotations", "completions"))
    record = _task(record) if task else record
    marked = [key for key in _HOLDERS if isinstance(record.get(key), list) and any(map(_span, record[key]))]
    if not marked:
        return record
    spans = [span for key in marked for span in map(_span, record[key]) if span]
    flat = {key: value for key, value in record.items() if key not in marked}
    return flat | {"spans": [[start, end] for start, end, _ in spans], "span class": sorted({s[2] for s in spans})}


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
            elif (answer := next((value[key] for key in ("choices", "rating") if key in value), None)) is not None:
                answers[result["from_name"]][json.dumps(sorted(answer) if isinstance(answer, list) else [answer])] += 1
    except (KeyError, TypeError, AttributeError) as error:
        raise PlantedError(f"task {record.get('id')} is not as Label Studio writes it. Export it again.") from error
    flat = dict(record["data"]) | ({"entities": spans} if spans else {})
    for name, votes in answers.items():
        (best, most), *others = votes.most_common(2)
        flat[f"{name} (annotation)"] = None if others and others[0][1] == most else json.loads(best)
    return flat


def with_single_labels(sheet: Sheet) -> Sheet:
    """These tools write one class as a list of one. The annotations of a sole question become the `label`."""
    answers = [name for name in sheet.names if name.endswith(" (annotation)")]
    usual = (name for name in sheet.names if name in _HOLDERS or column_key(name) in LABELS)
    filled = [name for name in usual if any(cell not in (None, []) for cell in sheet[name])]
    chosen = answers or (["cats"] if filled == ["cats"] else sheet.matching("span class") * (not filled))
    for name in {*answers, *chosen, *filled}:
        cells = [cell for cell in sheet[name] if cell is not None]
        named = name in answers or all(
            isinstance(cell, list) and all(isinstance(x, str) for x in cell) for cell in cells
        )
        if named and (name == "span class" or all(len(cell) <= 1 for cell in cells)):
            sheet[name][:] = [cell[0] if cell and len(cell) == 1 else None for cell in sheet[name]]
    if len(chosen) == 1:
        sheet.notes.append(f"the label is '{chosen[0]}'")
        renamed = {name: f"former {name}" for name in sheet.matching("label")} | {chosen[0]: "label"}
        sheet.names = [renamed.get(name, name) for name in sheet.names]
    if "spans" in sheet.names:
        sheet.notes.append("for a study of its marked spans, set 'rationale: spans'")
    return sheet


def read_fasttext(lines: Iterable[str]) -> Sheet:
    texts, labels = [], []
    for line in filter(str.strip, lines):
        labels.append(list(dict.fromkeys(FASTTEXT.findall(line))))
        texts.append(re.sub(r"^, ?", "", FASTTEXT.sub("", line).strip()))  # its own scripts put a comma there
    return with_single_labels(Sheet(["text", "label"], [texts, labels]))
