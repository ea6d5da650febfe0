"""Reading a user's table whose rows have rationales as character spans."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from planted.config.parts import Dataset
from planted.data.columns import label_column, text_columns
from planted.data.corpus import VISIBLE, label_names
from planted.data.rationales import Document, Instance, runs_of
from planted.data.sources import about, read_sheets
from planted.data.words import word_spans
from planted.errors import PlantedError


def read_marked(dataset: Dataset, fetched: Path | None, dropped: Counter[str]) -> dict[str, list[Instance]]:
    """The texts stay exactly as they are in the table, since the spans count their characters."""
    splits: dict[str, list[Instance]] = {}
    for split, origin, sheet in read_sheets(dataset, fetched):
        with about(origin):
            marks = sheet.find(dataset.rationale or "")
            queries = [sheet.find(dataset.query)] if dataset.query else []
            others = sheet.without(marks, *queries)
            texts = text_columns(others, dataset.text)
            if len(texts + queries) > 2:
                raise PlantedError("a model reads two texts at most. Name one column as 'text', or leave out 'query'.")
            labels = label_names(sheet, label_column(others, dataset.label, texts, True), bool(dataset.hub), split)
            splits[split] = []
            columns = [sheet[name] for name in texts + queries]
            for number, (label, cell, *cells) in enumerate(zip(labels, sheet[marks], *columns, strict=True), start=1):
                row = tuple("" if text is None else str(text) for text in cells)
                if label is None or not all(map(VISIBLE.search, row)):
                    dropped["no label" if label is None else "no text"] += 1
                    continue
                name = f"{split}-{number}"
                with about(f"row {number}"):
                    splits[split].append(Instance(name, row, label, _documents(name, row[: len(texts)], _spans(cell))))
    return splits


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
        touched = [any(side == segment and a < end and b > start for a, b, side in spans) for start, end in words]
        documents.append(Document(f"{name}-{segment}", segment, words, [len(words)], runs_of(np.array(touched)), []))
    return documents
