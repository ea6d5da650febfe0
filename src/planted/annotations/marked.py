"""Reading a user's table whose rows have rationales as character spans."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from planted.annotations.offsets import as_counted
from planted.annotations.rationales import Document, Instance, covered, runs_of
from planted.config.parts import Dataset
from planted.data.columns import Sheet
from planted.data.corpus import VISIBLE, clean_text
from planted.data.rows import Texts
from planted.data.sources import read_sheets
from planted.data.tables import chosen_columns, label_names
from planted.data.words import word_spans
from planted.errors import PlantedError, about
from planted.progress import warn_of


def read_marked(dataset: Dataset, fetched: Path | None, dropped: Counter[str]) -> dict[str, list[Instance]]:
    """The texts are not cleaned, since the spans count their characters."""
    splits: dict[str, list[Instance]] = {}
    tables = chosen_columns(dataset, read_sheets(dataset, fetched), required=True)
    for split, labels in label_names(tables, dataset).items():
        origin, sheet, texts, _ = tables.parts[split]
        with about(origin):
            queries = [sheet.find(dataset.query)] if dataset.query else []
            if len(texts + queries) > 2:
                raise PlantedError("a model reads two texts at most. Name one column as 'text', or leave out 'query'.")
            splits[split] = []
            for number, (label, (row, spans)) in enumerate(
                zip(labels, _rows(sheet, texts + queries, dataset), strict=True), start=1
            ):
                if label is None or not all(map(VISIBLE.search, row)):
                    dropped["no label" if label is None else "no text"] += 1
                    continue
                name = f"{split}-{number}"
                with about(f"row {number}"):
                    splits[split].append(Instance(name, row, label, _documents(name, row[: len(texts)], spans)))
    warn_of(dataset.name, tables.warnings)
    return splits


def _rows(sheet: Sheet, columns: list[str], dataset: Dataset) -> list[tuple[Texts, list[tuple[int, int, int]]]]:
    rows = []
    marks = sheet[sheet.find(dataset.rationale or "")]
    for number, (cell, *cells) in enumerate(zip(marks, *(sheet[name] for name in columns), strict=True), start=1):
        for each in cells:
            clean_text(each, number)  # it refuses what no model can read
        with about(f"row {number}"):
            rows.append((tuple("" if text is None else str(text) for text in cells), _spans(cell)))
    if not sheet.delimited:
        return rows
    restore = as_counted(
        [(text, [(a, b) for a, b, side in spans if side == at]) for row, spans in rows for at, text in enumerate(row)]
    )
    return [(tuple(map(restore, row)), spans) for row, spans in rows]


def _spans(cell: Any) -> list[tuple[int, int, int]]:
    """(start, end, segment), from lists of two or three numbers or from objects with those keys, or from their JSON."""
    try:
        given = (json.loads(cell.strip() or "[]") if isinstance(cell, str) else cell) or []
        spans: list[Any] = [
            (each["start"], each["end"], each.get("segment") or 0) if isinstance(each, dict) else (*each, 0)[:3]
            for each in given
        ]
        shaped = isinstance(given, list) and all(isinstance(each, dict) or len(each) in (2, 3) for each in given)
        if shaped and all(type(number) is int for span in spans for number in span):
            return spans
    except (ValueError, KeyError, TypeError):
        pass
    raise PlantedError(f"the rationale {cell!r:.60} is no list of character spans. Write it as [[0, 5], [12, 20]].")


def _documents(name: str, texts: tuple[str, ...], spans: list[tuple[int, int, int]]) -> list[Document]:
    """A word is in the rationale if a span touches it."""
    for start, end, segment in spans:
        if not (0 <= segment < len(texts) and 0 <= start < end <= len(texts[segment])):
            raise PlantedError(
                f"the span {start} to {end} does not lie in text {segment}. Count characters from 0, without the end."
            )
    documents = []
    for segment, text in enumerate(texts):
        words = word_spans(text)
        inside = covered([(a, b) for a, b, side in spans if side == segment], len(text))
        touched = [inside[start:end].any() for start, end in words]
        documents.append(Document(f"{name}-{segment}", segment, words, [len(words)], runs_of(np.array(touched)), []))
    return documents
