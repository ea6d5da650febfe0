"""From tables to a clean corpus. Every row that is left out is counted."""

import hashlib
import json
import math
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import regex

from planted.config.parts import Dataset
from planted.data.columns import Sheet
from planted.data.labels import class_names
from planted.data.limits import MAX_CHARACTERS, too_long
from planted.data.rows import Problem, Row, Texts
from planted.data.sources import read_sheets
from planted.data.tables import chosen_columns, label_names
from planted.data.values import problem_of, read_values
from planted.errors import PlantedError, about

VISIBLE = regex.compile(r"[^\p{C}\p{Z}\p{M}\ufffd]")  # tokenizers drop the rest


@dataclass
class Corpus:
    splits: dict[str, list[Row]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)
    label_column: str | None = None
    problem: Problem = "classes"
    dropped: Counter[str] = field(default_factory=Counter)  # reason: rows
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    encoding: str | None = None
    split_column: str | None = None  # one that is not followed

    def summary(self) -> dict[str, Any]:
        """What was understood. The fingerprint covers the rows alone, whatever the format that they came in."""
        every = [row for rows in self.splits.values() for row in rows]
        counts = Counter(row.label for row in every)
        counts.update(
            at for row in every for at, value in enumerate(row.values or ()) if value or len(self.labels) == 1
        )
        fingerprint = hashlib.sha256()
        for rows in self.splits.values():
            for row in rows:
                label = None if row.label is None else self.labels[row.label].casefold()
                fingerprint.update(json.dumps([row.texts, row.values or label]).encode())
        return {
            "rows": len(every),
            "text": self.text_columns[0] if len(self.text_columns) == 1 else self.text_columns,
            "label": self.label_column,
            "problem": self.problem,
            "labels": {name: counts[index] for index, name in enumerate(self.labels)},
            "fingerprint": fingerprint.hexdigest()[:16],
            "dropped": dict(+self.dropped),
            "encoding": self.encoding,
            "notes": self.notes,
            "warnings": self.warnings,
        }


def read_corpus(
    dataset: Dataset, fetched: Path | None = None, need_labels: bool | None = True, given: Sheet | None = None
) -> Corpus:
    """The usable rows of each given split. No text is there twice, within a split or across them.

    With `need_labels` None, rows need a label if the table has a column of them. `given` takes the place of a file.
    """
    sheets = read_sheets(dataset, fetched) if given is None else [("train", "The table", given)]
    tables = chosen_columns(dataset, sheets, bool(need_labels))
    origin, sheet, columns, label = tables.parts["train"]
    corpus = Corpus(text_columns=columns, label_column=label, notes=tables.notes, warnings=tables.warnings)
    corpus.encoding, corpus.split_column, declared = sheet.encoding, tables.split, sheet.class_names.get(label or "")
    with about(origin):
        corpus.problem = problem_of(sheet[label]) if label else "classes"
        if corpus.problem == "regression" and need_labels and min(Counter(sheet[str(label)]).values()) >= 3:
            corpus.problem = "classes"
            corpus.warnings.append(f"each number in '{label}' is read as a class")
        if corpus.problem != "classes" and dataset.test and not need_labels:
            raise PlantedError("a separate test file needs labels that are classes. Give one file.")
        if corpus.problem != "classes":
            return _with_values(corpus, sheet, declared, dataset)
    del sheet
    named: dict[str, list[tuple[Texts, str | None]]] = {}
    for split, names in label_names(tables, dataset).items():
        part = tables.parts.pop(split)
        with about(part.origin):
            needed = bool(need_labels or (need_labels is None and part.label))
            named[split] = _usable(part.sheet, part.texts, names, needed, corpus.dropped)
        del part

    with about(origin):
        if not named["train"]:
            reasons = ", ".join(f"{count:,} with {reason}" for reason, count in corpus.dropped.items())
            raise PlantedError(f"it has no usable row ({reasons or 'only a header'}). Check 'text' and 'label'.")
        corpus.labels = class_names(Counter(name for rows in named.values() for _, name in rows if name), declared)
    index = {name.casefold(): number for number, name in enumerate(corpus.labels)}
    seen: set[bytes] = set()
    for split in ("test", "validation", "train"):  # an overlap costs the training data a row, not the test data
        rows = [Row(texts, index[name.casefold()] if name else None) for texts, name in named.pop(split, [])]
        if rows:
            corpus.splits[split] = _distinct(rows, seen, corpus, bool(dataset.keep_variants))
    return corpus


def _with_values(corpus: Corpus, sheet: Sheet, declared: list[str] | None, dataset: Dataset) -> Corpus:
    """No study trains on such a table, so its other splits are not read."""
    column = str(corpus.label_column)
    corpus.labels, values = read_values(sheet[column], corpus.problem, column, declared, dataset.missing)
    rows = [
        Row(texts, values=each) for texts, each in _usable(sheet, corpus.text_columns, values, False, corpus.dropped)
    ]
    corpus.splits["train"] = _distinct(rows, set(), corpus, bool(dataset.keep_variants))
    return corpus


def _usable(
    sheet: Sheet, columns: list[str], names: list[Any], need_labels: bool, dropped: Counter[str]
) -> list[tuple[Texts, Any]]:
    rows = []
    for number, (name, *cells) in enumerate(zip(names, *(sheet[column] for column in columns), strict=True), start=1):
        texts = tuple(clean_text(cell, number) for cell in cells)
        if not all(map(VISIBLE.search, texts)):
            dropped["no text"] += 1
        elif name is None and need_labels:
            dropped["no label"] += 1
        else:
            rows.append((texts, name))
    return rows


def clean_text(cell: Any, number: int) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | dict):
        raise PlantedError(f"the text of row {number} is a {type(cell).__name__}. Join it into one string.")
    try:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        text.encode()
    except UnicodeError as error:
        raise PlantedError(f"the text of row {number} holds a broken character. Mend it.") from error
    if len(text) > MAX_CHARACTERS:
        raise too_long(f"the text of row {number}", len(text))
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\0", "")
    return unicodedata.normalize("NFC", text).strip()


def _distinct(rows: list[Row], seen: set[bytes], corpus: Corpus, exact: bool) -> list[Row]:
    """Unless `exact`, texts with the same words in any case are one text. Adds these rows' texts to `seen`."""
    keys, held = list[bytes](), list[bytes]()
    for row in rows:
        texts = row.texts if exact else _plain(row.texts)
        keys.append(_hashed(texts))
        held.append(keys[-1] if exact else _unspaced(texts))
    first: dict[bytes, Row] = {}
    conflicts = {key for key, row in zip(keys, rows, strict=True) if first.setdefault(key, row).label != row.label}
    variants = sum(first[key].texts != row.texts for key, row in zip(keys, rows, strict=True))
    if variants:
        corpus.notes.append(
            f"{variants:,} text(s) differ from another only in case or spacing, and count as that one. "
            "An audit keeps them, and so does 'keep_variants: true'"
        )
    kept = []
    for key, loose, row in zip(keys, held, rows, strict=True):
        if loose in seen:
            corpus.dropped["also in a held-out split"] += 1
        elif key in conflicts:
            corpus.dropped["same text, different labels"] += 1
        elif first.pop(key, None):
            kept.append(row)
        else:
            corpus.dropped["duplicate"] += 1
    seen.update(held)
    return kept


def text_key(texts: Texts) -> bytes:
    return _unspaced(_plain(texts))


def _plain(texts: Texts) -> Texts:
    return tuple(" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts)


def _unspaced(plain: Texts) -> bytes:
    """So that a corpus that was split into tokens still meets its original."""
    return _hashed(tuple(text.replace(" ", "") for text in plain))


def _hashed(texts: Texts) -> bytes:
    return hashlib.blake2b("\0".join(texts).encode(), digest_size=12).digest()
