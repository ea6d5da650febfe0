"""Several annotators' answers for one text: most of them decide, and a tie gives no answer."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from planted.data.columns import ANNOTATOR_FILE, annotator_column
from planted.data.labels import is_marker, spell, written
from planted.data.sheet import Sheet
from planted.data.values import problem_of

Span = Sequence[int]  # its start and its end


def vote(answers: Sequence[Any]) -> Any:
    """Returns the commonest of some single answers, or None if there is none or two are as common."""
    by_name = defaultdict(list)
    for answer in answers:
        name = spell(answer)
        if name is not None and not is_marker(name):
            by_name[name.casefold()].append(answer)
    ranked = sorted(by_name.values(), key=len, reverse=True)
    if not ranked or (len(ranked) > 1 and len(ranked[0]) == len(ranked[1])):
        return None
    return ranked[0][0]


def vote_on_lists(answers: Sequence[Sequence[Any]]) -> list[Any] | None:
    """Returns the labels that most annotators gave, or None if they tie on one."""
    if answers and all(len(answer) == 1 for answer in answers):
        winner = vote([answer[0] for answer in answers])
        return None if winner is None else [winner]
    counts = Counter(chain.from_iterable(map(dict.fromkeys, answers)))
    if not answers or any(2 * count == len(answers) for count in counts.values()):
        return None
    return [label for label, count in counts.items() if 2 * count > len(answers)]


def vote_on_spans(answers: Sequence[Sequence[Span]]) -> list[list[int]]:
    """Returns the stretches that most annotators marked."""
    if len(answers) == 1:
        return [list(span) for span in answers[0]]
    all_spans = chain.from_iterable(answers)
    edges = sorted(set(chain.from_iterable(all_spans)))
    agreed: list[list[int]] = []
    for start, end in pairwise(edges):
        votes = sum(any(first <= start < last for first, last in spans) for spans in answers)
        if 2 * votes <= len(answers):
            continue
        if agreed and agreed[-1][1] == start:
            agreed[-1][1] = end
        else:
            agreed.append([start, end])
    return agreed


def with_votes(sheet: Sheet, text_columns: Sequence[str], label: str | None) -> Sheet:
    """Gives all copies of a text the label and the spans of most of its annotators, if the table names annotators.

    Every row stays in its place. An annotator's own file lists all texts, so an empty answer there is no vote.
    """
    annotator = annotator_column(sheet)
    if annotator is None or annotator == label:
        return sheet
    copies = defaultdict(list)
    for row, texts in enumerate(zip(*(sheet[name] for name in text_columns), strict=True)):
        copies[tuple(written(text).replace("\0", "") for text in texts)].append(row)
    annotators = [repr(cell) for cell in sheet[annotator]]
    groups = []  # the rows of each text that several have labelled
    for rows in copies.values():
        if len({annotators[row] for row in rows}) > 1:
            groups.append(rows)
    if not groups:
        return sheet
    skips_empty = annotator == ANNOTATOR_FILE
    note = f"{len(groups):,} text(s) have several annotators. Most of them decide, and a tie gives no label"
    voted = replace(sheet, notes=[*sheet.notes, note])
    if label is not None and problem_of(sheet[label]) != "regression":
        voted.put(label, _voted_labels(sheet[label], groups, skips_empty))
    if "spans" in sheet.names and all(map(_are_spans, sheet["spans"])):
        first_texts = sheet[text_columns[0]]
        spaced_alike = [rows for rows in groups if len({len(str(first_texts[row])) for row in rows}) == 1]
        voted.put("spans", _voted_spans(sheet["spans"], spaced_alike, skips_empty))
    return voted


def _voted_labels(cells: list[Any], groups: list[list[int]], skips_empty: bool) -> list[Any]:
    voted = list(cells)
    for rows in groups:
        answers = [cells[row] for row in rows if cells[row] is not None]
        if all(isinstance(answer, list) for answer in answers):
            winner = vote_on_lists([answer for answer in answers if answer or not skips_empty])
        else:
            winner = vote(answers)
        for row in rows:
            voted[row] = winner
    return voted


def _voted_spans(cells: list[Any], groups: list[list[int]], skips_empty: bool) -> list[Any]:
    voted = list(cells)
    for rows in groups:
        answers = [cells[row] or [] for row in rows if cells[row] or not skips_empty]
        agreed = vote_on_spans(answers)
        for row in rows:
            voted[row] = agreed
    return voted


def _are_spans(cell: Any) -> bool:
    return cell is None or (isinstance(cell, list) and all(isinstance(span, list) and len(span) == 2 for span in cell))
