"""Reading a user's table whose rows have rationales as character spans."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from planted.annotations.offsets import TextsWithSpans, as_counted, counts_utf16, from_utf16
from planted.annotations.rationales import Document, Instance, Range, covered, runs_of
from planted.config.parts import Dataset
from planted.data.limits import TOO_LONG, is_too_long
from planted.data.rows import Texts
from planted.data.sheet import Sheet
from planted.data.sources import read_sheets
from planted.data.tables import chosen_columns, label_names
from planted.data.texts import VISIBLE, clean_text
from planted.data.words import word_spans
from planted.errors import PlantedError, about
from planted.progress import warn_of


class _Span(NamedTuple):
    """The characters from `start` up to `end` of a row's text number `segment`."""

    start: int
    end: int
    segment: int = 0


class _MarkedRow(NamedTuple):
    """A table's row: its texts, with the query last if it has one, and the spans of its rationale."""

    texts: Texts
    spans: list[_Span]

    def ranges_in(self, segment: int) -> list[Range]:
        """Returns the characters that are marked in one of the texts."""
        return [(span.start, span.end) for span in self.spans if span.segment == segment]


def read_marked(dataset: Dataset, fetched: Path | None, dropped: Counter[str]) -> dict[str, list[Instance]]:
    """Returns each split's instances, and counts the rows that it leaves out in `dropped`, by reason.

    The texts are not cleaned, since the spans count their characters.
    """
    tables = chosen_columns(dataset, read_sheets(dataset, fetched), required=True)
    splits = {}
    for split, labels in label_names(tables, dataset).items():
        part = tables.parts[split]
        with about(part.origin):
            rows = _read_rows(part.sheet, part.texts, dataset)
            instances = []
            for number, (label, row) in enumerate(zip(labels, rows, strict=True), start=1):
                if label is None:
                    dropped["no label"] += 1
                elif any(map(is_too_long, row.texts)):
                    dropped[TOO_LONG] += 1
                elif not all(VISIBLE.search(text) for text in row.texts):
                    dropped["no text"] += 1
                else:
                    instance_id = f"{split}-{number}"
                    with about(f"row {number}"):
                        documents = _documents(instance_id, row, len(part.texts))
                    instances.append(Instance(instance_id, row.texts, label, documents))
        splits[split] = instances
    warn_of(dataset.name, tables.warnings)
    return splits


def _read_rows(sheet: Sheet, text_columns: list[str], dataset: Dataset) -> list[_MarkedRow]:
    """Returns the texts, the query and the spans of each row of a sheet."""
    columns = list(text_columns)
    if dataset.query:
        columns.append(sheet.find(dataset.query))
    if len(columns) > 2:
        raise PlantedError("a model reads two texts at most. Name one column as 'text', or leave out 'query'.")

    rationale_cells = zip(*(sheet[sheet.find(name)] for name in dataset.rationale_columns), strict=True)
    cells_by_column = [sheet[column] for column in columns]
    rows = []
    for number, (marks, *cells) in enumerate(zip(rationale_cells, *cells_by_column, strict=True), start=1):
        texts = []
        for cell in cells:
            if not is_too_long(cell):
                clean_text(cell, number)  # called only to refuse what no model can read
            texts.append("" if cell is None else str(cell))
        with about(f"row {number}"):
            spans = _parse_spans(marks[0]) if len(marks) == 1 else _starred_spans(texts, marks)
        rows.append(_MarkedRow(tuple(texts), spans))
    if len(dataset.rationale_columns) > 1:  # their spans were counted in these very texts
        return rows
    if sheet.delimited:
        rows = _restore_texts(rows)
    is_doccano = "Comments" in sheet.names
    return list(map(_from_utf16, rows)) if counts_utf16(_texts_with_spans(rows), if_unclear=is_doccano) else rows


def _texts_with_spans(rows: list[_MarkedRow]) -> TextsWithSpans:
    return [(text, row.ranges_in(segment)) for row in rows for segment, text in enumerate(row.texts)]


def _from_utf16(row: _MarkedRow) -> _MarkedRow:
    spans = []
    for start, end, segment in row.spans:
        text = row.texts[segment] if 0 <= segment < len(row.texts) else ""
        spans.append(_Span(from_utf16(text, start), from_utf16(text, end), segment))
    return _MarkedRow(row.texts, spans)


def _restore_texts(rows: list[_MarkedRow]) -> list[_MarkedRow]:
    """Undoes what saving the rows as a CSV file did to their texts, so that the spans fit again."""
    restore = as_counted(_texts_with_spans(rows))

    restored_rows = []
    for row in rows:
        texts = tuple(restore(text) for text in row.texts)
        restored_rows.append(_MarkedRow(texts, row.spans))
    return restored_rows


def _parse_spans(cell: Any) -> list[_Span]:
    """Returns the spans in a rationale cell, which is empty, or holds a list of spans or that list as JSON."""
    try:
        entries = cell
        if isinstance(cell, str):
            entries = json.loads(cell.strip() or "[]")
        if not entries:
            return []
        if not isinstance(entries, list):
            raise TypeError("the spans are not in a list")
        return [_parse_span(entry) for entry in entries]
    except (ValueError, KeyError, TypeError):
        raise PlantedError(
            f"the rationale {cell!r:.60} is no list of character spans. Write it as [[0, 5], [12, 20]]."
        ) from None


def _starred_spans(texts: Sequence[str], starred_copies: Sequence[Any]) -> list[_Span]:
    """Returns the spans of the words that stand between stars in a copy of each text. An empty copy marks none."""
    spans = []
    for segment, (text, copy) in enumerate(zip(texts, starred_copies, strict=True)):
        words = list(re.finditer(r"\S+", text))
        copied_words = str(copy or text).split()
        if [word[0].strip("*") for word in words] != [word.strip("*") for word in copied_words]:
            raise PlantedError(f"{copy!r:.60} is not the text {text!r:.60} with stars around some words. Correct it.")
        for word, copied in zip(words, copied_words, strict=True):
            if copied == f"*{word[0]}*":
                spans.append(_Span(word.start(), word.end(), segment))
    return spans


def _parse_span(entry: Any) -> _Span:
    """Reads `[start, end]`, `[start, end, segment]` or an object with those keys. Raises TypeError or KeyError."""
    if isinstance(entry, dict):
        entry = (entry["start"], entry["end"], entry.get("segment") or 0)
    span = _Span(*entry)
    if not all(type(number) is int for number in span):
        raise TypeError("an offset is not a whole number")
    return span


def _documents(instance_id: str, row: _MarkedRow, text_count: int) -> list[Document]:
    """Returns a document for each of the row's first `text_count` texts, which leaves out its query.

    A word is in the rationale if a span touches it. A span that lies outside those texts is refused.
    """
    texts = row.texts[:text_count]
    for start, end, segment in row.spans:
        if not (0 <= segment < len(texts) and 0 <= start < end <= len(texts[segment])):
            raise PlantedError(
                f"the span {start} to {end} does not lie in text {segment}. Count characters from 0, without the end."
            )
    documents = []
    for segment, text in enumerate(texts):
        words = word_spans(text)
        marked_characters = covered(row.ranges_in(segment), len(text))
        marked_words = np.array([marked_characters[start:end].any() for start, end in words])
        document = Document(
            docid=f"{instance_id}-{segment}",
            segment=segment,
            words=words,
            sentences=[len(words)],
            evidence=runs_of(marked_words),
            evidence_sentences=[],
        )
        documents.append(document)
    return documents
