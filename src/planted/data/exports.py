"""What labelling tools export: Label Studio's tasks, doccano's records and spaCy's documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from planted.data.columns import LABELS, SPAN_CLASS
from planted.data.label_forms import read_label_forms
from planted.data.prodigy import is_prodigy, read_answers
from planted.data.sheet import Sheet, column_key
from planted.data.votes import vote_on_lists, vote_on_spans
from planted.errors import PlantedError

_ANSWER = " (annotation)"
_HOLDERS = ("label", "labels", "cats", "entities")  # doccano's, for classes and for spans


def with_paragraphs_as_rows(records: Iterable[Any]) -> Iterator[Any]:
    """In spaCy's JSON for training, a record holds paragraphs, and each of those is a text with its scores."""
    for record in records:
        paragraphs = record.get("paragraphs") if isinstance(record, dict) else None
        rows = list(map(_paragraph, paragraphs)) if isinstance(paragraphs, list) else []
        yield from rows if rows and all(rows) else [record]


def _paragraph(given: Any) -> dict[str, Any] | None:
    match given:
        case {"raw": text, "cats": list(cats)} if all(isinstance(cat, dict) and "label" in cat for cat in cats):
            return {"text": text, "cats": {str(cat["label"]): cat.get("value") for cat in cats}}
    return None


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
        case {"start": int(start), "end": int(end), "choices": [name, *_]}:
            return start, end, str(name)
    return None


def _task(record: dict[str, Any]) -> dict[str, Any]:
    """Flattens a task of Label Studio's. Its annotators vote, and predictions and cancelled work do not count."""
    answers: defaultdict[str, list[list[Any]]] = defaultdict(list)  # of each question
    marked = []  # by each annotator
    try:
        for annotation in record.get("annotations") or record.get("completions") or ():
            if annotation.get("was_cancelled"):
                continue
            values = [(result.get("from_name"), result.get("value", {})) for result in annotation["result"]]
            marked.append([span for _, value in values if (span := _span(value))])
            for question, value in values:
                answer = _answer(value)
                if answer is not None:
                    answers[question].append(answer)
    except (KeyError, TypeError, AttributeError) as error:
        raise PlantedError(f"task {record.get('id')} is not as Label Studio writes it. Export it again.") from error
    flat = dict(record["data"])
    for question, votes in answers.items():
        flat[f"{question}{_ANSWER}"] = vote_on_lists(votes)
    if any(marked):
        flat["spans"] = vote_on_spans([[span[:2] for span in spans] for spans in marked])
        flat[SPAN_CLASS] = vote_on_lists([sorted({span[2] for span in spans}) for spans in marked if spans])
    return flat


def _answer(value: dict[str, Any]) -> list[Any] | None:
    """Returns the choices, the taxonomy's paths or the rating that a result gives to the whole text."""
    if "start" in value:
        return None
    if "taxonomy" in value:
        return sorted(map(" / ".join, value["taxonomy"]))
    if "choices" in value:
        return sorted(value["choices"])
    return [value["rating"]] if "rating" in value else None


def understood(sheet: Sheet) -> Sheet:
    """Returns the sheet with its labels as names or lists of names, whichever tool wrote it."""
    if is_prodigy(sheet):
        read_answers(sheet)
    if "annotation_id" in sheet.names:
        _read_several_choices(sheet)
    if sheet.of_records:
        _read_single_labels(sheet)
    read_label_forms(sheet)
    return sheet


def _read_several_choices(sheet: Sheet) -> None:
    """Label Studio's short exports have one choice as a name, and several as an object."""
    for name in sheet.names:
        cells = sheet[name]
        if any(isinstance(cell, dict) and "choices" in cell for cell in cells):
            sheet.put(name, [cell.get("choices") if isinstance(cell, dict) else cell and [cell] for cell in cells])
            sheet.answers.append(name)


def _read_single_labels(sheet: Sheet) -> None:
    """These tools write one class as a list of one. Their annotations outrank any label that was imported."""
    answers = {name: name.removesuffix(_ANSWER) for name in sheet.names if name.endswith(_ANSWER)}
    for name in sheet.names:
        if name in (*answers, *_HOLDERS, SPAN_CLASS) or column_key(name) in LABELS:
            column = sheet[name]
            cells = [cell for cell in column if cell is not None]
            named = name in answers or all(isinstance(cell, list) and set(map(type, cell)) <= {str} for cell in cells)
            if named and (name == SPAN_CLASS or all(len(cell) <= 1 for cell in cells)):
                sheet.put(name, [cell[0] if cell and len(cell) == 1 else None for cell in column])
    if SPAN_CLASS in sheet.names:  # the columns that held the spans are left over
        emptied = [name for name in _HOLDERS if name in sheet.names and all(cell is None for cell in sheet[name])]
        sheet.table = sheet.without(*emptied).table
    renamed = {name: f"imported {name}" for answer in answers.values() for name in sheet.matching(answer)} | answers
    sheet.table = sheet.table.rename_columns([renamed.get(name, name) for name in sheet.names])
    sheet.answers = [*answers.values()] or sheet.answers or sheet.matching("cats") * (not sheet.matching("label"))
    if SPAN_CLASS in sheet.names:
        sheet.notes.append("for a study of its marked spans, set 'rationale: spans'")
