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
from planted.data.columns import Sheet, label_column, text_columns
from planted.data.labels import class_names, missing_numbers, spell
from planted.data.rows import Problem, Row, Texts
from planted.data.sources import about, read_sheets
from planted.data.values import problem_of, read_values
from planted.errors import PlantedError

MAX_CHARACTERS = 200_000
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
            "notes": self.notes,
        }


def read_corpus(
    dataset: Dataset, fetched: Path | None = None, need_labels: bool | None = True, given: Sheet | None = None
) -> Corpus:
    """The usable rows of each given split. No text is there twice, within a split or across them.

    With `need_labels` None, rows need a label if the table has a column of them. `given` takes the place of a file.
    """
    corpus = Corpus()
    named: dict[str, list[tuple[Texts, str | None]]] = {}
    declared = None
    for split, origin, sheet in [("train", "The table", given)] if given else read_sheets(dataset, fetched):
        with about(origin):
            texts = text_columns(sheet, dataset.text)
            label = label_column(sheet, dataset.label, texts, bool(need_labels))
            if split == "train":
                corpus.text_columns, corpus.label_column, declared = texts, label, sheet.class_names.get(label or "")
                corpus.problem = problem_of(sheet[label]) if label else "classes"
                if corpus.problem != "classes" and dataset.test and not need_labels:
                    raise PlantedError("a separate test file needs labels that are classes. Give one file.")
                if corpus.problem != "classes":
                    return _with_values(corpus, sheet, declared)
            names = label_names(sheet, label, bool(dataset.hub), split)
            named[split] = _usable(sheet, texts, names, bool(label) and need_labels is not False, corpus.dropped)
        corpus.notes += [note if split == "train" else f"{split}: {note}" for note in sheet.notes]
        del sheet, names

    with about(dataset.hub or dataset.files.get("train", dataset.name)):
        if not named["train"]:
            reasons = ", ".join(f"{count:,} with {reason}" for reason, count in corpus.dropped.items())
            raise PlantedError(f"it has no usable row ({reasons or 'only a header'}). Check 'text' and 'label'.")
        if len({len(rows[0][0]) for rows in named.values() if rows}) > 1:
            raise PlantedError("some splits hold sentence pairs and others do not. Name the columns as 'text'.")
        corpus.labels = class_names(Counter(name for rows in named.values() for _, name in rows if name), declared)
        _refuse_data_as_header(corpus)
    index = {name.casefold(): number for number, name in enumerate(corpus.labels)}
    seen: set[bytes] = set()
    for split in ("test", "validation", "train"):  # an overlap costs the training data a row, not the test data
        rows = [Row(texts, index[name.casefold()] if name else None) for texts, name in named.pop(split, [])]
        if rows:
            corpus.splits[split] = _distinct(rows, seen, corpus.dropped)
    return corpus


def _with_values(corpus: Corpus, sheet: Sheet, declared: list[str] | None) -> Corpus:
    """No study trains on such a table, so its other splits are not read."""
    column = str(corpus.label_column)
    corpus.labels, values = read_values(sheet[column], corpus.problem, column, declared)
    rows = [
        Row(texts, values=each) for texts, each in _usable(sheet, corpus.text_columns, values, False, corpus.dropped)
    ]
    corpus.splits["train"], corpus.notes = _distinct(rows, set(), corpus.dropped), sheet.notes
    return corpus


def label_names(sheet: Sheet, column: str | None, from_hub: bool, split: str) -> list[str | None]:
    if column is None:
        return [None] * len(sheet.columns[0])
    spelt: dict[str, str | None] = {}
    names = [spelt.get(repr(cell)) or spelt.setdefault(repr(cell), spell(cell)) for cell in sheet[column]]
    if declared := sheet.class_names.get(column):
        numbered = {str(number): spell(name) for number, name in enumerate(declared)}
        return [numbered.get(name or "") for name in names]
    missing = missing_numbers(set(names))
    # On the hub, and in test files copied from it, -1 stands for a withheld label. Elsewhere it is a class.
    if from_hub or (split != "train" and set(names) == {"-1"}):
        missing.add("-1")
    return [None if name in missing else name for name in names]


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
        raise PlantedError(
            f"the text of row {number} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it, "
            "or look there for a quote that is never closed."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\0", "")
    return unicodedata.normalize("NFC", text).strip()


def _refuse_data_as_header(corpus: Corpus) -> None:
    """A column may be called `toxic` and hold that label, but then the text column's name is no sentence."""
    header = (spell(corpus.label_column) or "").casefold()
    if header in {name.casefold() for name in corpus.labels} and (
        not header.isalpha() or len(corpus.text_columns[0].split()) > 1 or len(corpus.text_columns[0]) > 20
    ):
        raise PlantedError("its first row looks like data. Add a header, such as: text,label")


def _distinct(rows: list[Row], seen: set[bytes], dropped: Counter[str]) -> list[Row]:
    """Texts that differ only in case or spacing are the same text. Adds these rows' texts to `seen`."""
    keys = [text_key(row.texts) for row in rows]
    first: dict[bytes, int | None] = {}
    conflicts = {key for key, row in zip(keys, rows, strict=True) if first.setdefault(key, row.label) != row.label}
    kept = []
    for key, row in zip(keys, rows, strict=True):
        if key in seen:
            dropped["also in a held-out split"] += 1
        elif key in conflicts:
            dropped["same text, different labels"] += 1
        elif key in first:
            del first[key]
            kept.append(row)
        else:
            dropped["duplicate"] += 1
    seen.update(keys)
    return kept


def text_key(texts: Texts) -> bytes:
    plain = "\n".join("".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts)
    return hashlib.blake2b(plain.encode(), digest_size=12).digest()
