"""Prodigy's export, in which a label is only a question until its `answer` accepts it."""

from collections import Counter, defaultdict
from typing import Any

from planted.data.labels import class_names, spell, written
from planted.data.sheet import Sheet
from planted.data.votes import vote

_ANSWERS = {"accept", "reject", "ignore"}


def is_prodigy(sheet: Sheet) -> bool:
    if not {"text", "answer"} <= set(sheet.names) or {"label", "accept", "spans"}.isdisjoint(sheet.names):
        return False
    answers = {str(answer) for answer in sheet["answer"] if answer}
    return bool(answers) and answers <= _ANSWERS


def read_answers(sheet: Sheet) -> None:
    """Puts what the annotators decided into the column `label`, and keeps only the spans that they accepted."""
    accepted = [answer == "accept" for answer in sheet["answer"]]
    if "spans" in sheet.names:
        sheet.put("spans", [_edges(spans) if ok else None for spans, ok in zip(sheet["spans"], accepted, strict=True)])
    if "accept" in sheet.names and any(sheet["accept"]):  # the options that were chosen
        sheet.put("label", [chosen if ok else None for chosen, ok in zip(sheet["accept"], accepted, strict=True)])
    elif "label" in sheet.names:
        sheet.put("label", _yes_or_no_labels(sheet))
    else:
        return
    sheet.answers = ["label"]
    sheet.notes.append("the labels follow Prodigy's 'answer'")


def _edges(spans: Any) -> Any:
    """Returns Prodigy's spans as pairs of a start and an end. Anything else stays as it is."""
    if isinstance(spans, list) and all(isinstance(span, dict) and {"start", "end"} <= set(span) for span in spans):
        return [[span["start"], span["end"]] for span in spans]
    return spans


def _yes_or_no_labels(sheet: Sheet) -> list[str | None]:
    """Reads questions of the form "does this label fit?". A rejection names a class only if one label is asked."""
    names = [spell(label) for label in sheet["label"]]
    spelling = {name.casefold(): name for name in class_names(Counter(filter(None, names)), None)}
    questions = [
        (written(text), name and spelling[name.casefold()]) for text, name in zip(sheet["text"], names, strict=True)
    ]
    answers = defaultdict(list)
    for question, answer in zip(questions, sheet["answer"], strict=True):
        if answer != "ignore":
            answers[question].append(answer)
    asked = {label for _, label in questions if label}
    labels: list[str | None] = []
    rejected = 0
    for text, label in questions:
        answer = vote(answers[text, label]) if label else None
        if answer == "reject" and len(asked) == 1:
            labels.append(f"not {label}")
        else:
            labels.append(label if answer == "accept" else None)
            rejected += answer == "reject"
    if rejected:
        sheet.warnings.append(f"{rejected:,} row(s) have no label, since their 'answer' only rejects one of several")
    return labels
