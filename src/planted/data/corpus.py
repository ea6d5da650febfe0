"""Turning tables into a clean corpus. Every row that is left out is counted."""

import hashlib
import json
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import regex

from planted.config.parts import Dataset
from planted.data.columns import Sheet
from planted.data.labels import class_names, is_empty
from planted.data.limits import MAX_CHARACTERS, TOO_LONG, is_too_long, too_long
from planted.data.rows import Problem, Row, Texts
from planted.data.sources import read_sheets
from planted.data.tables import Part, Tables, chosen_columns, label_names
from planted.data.values import problem_of, read_values
from planted.errors import PlantedError, about

VISIBLE = regex.compile(r"[^\p{C}\p{Z}\p{M}\ufffd]")  # a visible character. Tokenizers drop the others.
_MIN_ROWS_PER_NUMERIC_CLASS = 3
_FINGERPRINT_DIGITS = 16
_KEY_BYTES = 12

_LabelledTexts = list[tuple[Texts, Any]]  # each row's texts, and its label's name, its values or None


@dataclass
class Corpus:
    """A data set's clean rows, and an account of how its tables were read."""

    splits: dict[str, list[Row]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)
    label_column: str | None = None
    problem: Problem = "classes"
    dropped: Counter[str] = field(default_factory=Counter)  # the number of rows that were left out for each reason
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    encoding: str | None = None
    split_column: str | None = None  # a column that names splits, and is not followed
    by_place: dict[int, Row] = field(default_factory=dict)  # each usable row, repeats too, if that was asked for
    rows_read: int = 0
    places: list[int] = field(default_factory=list)  # of the usable rows among those read, from 0

    def summary(self) -> dict[str, Any]:
        """Returns what was understood of the data, in the form in which it is stored and shown."""
        rows = list(chain.from_iterable(self.splits.values()))
        return {
            "rows": len(rows),
            "text": self.text_columns[0] if len(self.text_columns) == 1 else self.text_columns,
            "label": self.label_column,
            "problem": self.problem,
            "labels": self._label_counts(rows),
            "fingerprint": self._fingerprint(rows),
            "dropped": {reason: count for reason, count in self.dropped.items() if count > 0},
            "encoding": self.encoding,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def _label_counts(self, rows: list[Row]) -> dict[str, int]:
        """Returns how many rows have each label. With a single output, every row that has a value counts."""
        counts = Counter(row.label for row in rows)
        for row in rows:
            for index, value in enumerate(row.values or ()):
                if value or len(self.labels) == 1:
                    counts[index] += 1
        return {name: counts[index] for index, name in enumerate(self.labels)}

    def _fingerprint(self, rows: list[Row]) -> str:
        """Returns a hash of the rows' texts and labels alone, whatever the format that they came in."""
        content = hashlib.sha256()
        for row in rows:
            label = None if row.label is None else self.labels[row.label].casefold()
            content.update(json.dumps([row.texts, row.values or label]).encode())
        return content.hexdigest()[:_FINGERPRINT_DIGITS]


def read_corpus(
    dataset: Dataset,
    fetched: Path | None = None,
    need_labels: bool | None = True,
    given: Sheet | None = None,
    by_place: bool = False,
) -> Corpus:
    """Reads the usable rows of each of a data set's splits. No text is there twice, within a split or across them.

    With `need_labels` None, rows need a label if the table has a column of them. `fetched` is the folder of a data set
    from the hub, and a `given` table takes the place of a file. With `by_place`, the corpus also keeps each row
    under its place in the file, counted from 0 and on through any further files.
    """
    sheets = read_sheets(dataset, fetched) if given is None else [("train", "The table", given)]
    tables = chosen_columns(dataset, sheets, bool(need_labels))
    train = tables.parts["train"]
    origin = train.origin
    declared_labels = train.sheet.class_names.get(train.label or "")
    corpus = Corpus(
        text_columns=train.texts,
        label_column=train.label,
        notes=tables.notes,
        warnings=tables.warnings,
        encoding=train.sheet.encoding,
        split_column=tables.split,
    )
    with about(origin):
        _settle_problem(corpus, train, need_labels)
        if corpus.problem != "classes":
            if dataset.test and not need_labels:
                raise PlantedError("a separate test file needs labels that are classes. Give one file.")
            _add_rows_with_values(corpus, train.sheet, declared_labels, dataset, by_place)
            return corpus
    del train  # so that the table's memory is freed as soon as its rows are read

    texts_by_split = _take_labelled_texts(tables, dataset, need_labels, corpus)
    with about(origin):
        if not texts_by_split["train"]:
            reasons = ", ".join(f"{count:,} with {reason}" for reason, count in corpus.dropped.items())
            raise PlantedError(f"it has no usable row ({reasons or 'only a header'}). Check 'text' and 'label'.")
        labelled_texts = chain.from_iterable(texts_by_split.values())
        corpus.labels = class_names(Counter(name for _, name in labelled_texts if name), declared_labels)
    if by_place:
        all_rows = _rows_with_classes(corpus, list(chain.from_iterable(texts_by_split.values())))
        corpus.by_place = dict(zip(corpus.places, all_rows, strict=True))
    _add_rows_with_classes(corpus, texts_by_split, dataset)
    return corpus


def _settle_problem(corpus: Corpus, train: Part, need_labels: bool | None) -> None:
    """Sets the corpus's kind of problem from the training table's label column.

    Where labels are needed, numbers that each occur several times are read as classes, with a warning.
    """
    if not train.label:
        return
    cells = train.sheet[train.label]
    corpus.problem = problem_of(cells)
    if corpus.problem == "regression" and need_labels:
        rarest_count = min(Counter(cells).values())
        if rarest_count >= _MIN_ROWS_PER_NUMERIC_CLASS:
            corpus.problem = "classes"
            corpus.warnings.append(f"each number in '{train.label}' is read as a class")


def _take_labelled_texts(
    tables: Tables, dataset: Dataset, need_labels: bool | None, corpus: Corpus
) -> dict[str, _LabelledTexts]:
    """Returns each split's usable texts with their labels' names. It removes each table from `tables` to free it."""
    texts_by_split = {}
    for split, names in label_names(tables, dataset).items():
        part = tables.parts.pop(split)
        needs_label = bool(part.label) if need_labels is None else need_labels
        with about(part.origin):
            texts_by_split[split] = _usable_texts(part.sheet, part.texts, names, needs_label, corpus)
    return texts_by_split


def _add_rows_with_classes(corpus: Corpus, texts_by_split: dict[str, _LabelledTexts], dataset: Dataset) -> None:
    """Fills the corpus's splits from texts with labels' names. It empties `texts_by_split` on the way, to free it."""
    held_out_keys: set[bytes] = set()
    for split in ("test", "validation", "train"):  # an overlap costs the training data a row, not the test data
        rows = _rows_with_classes(corpus, texts_by_split.pop(split, []))
        if rows:
            corpus.splits[split] = _deduplicate(rows, held_out_keys, corpus, bool(dataset.keep_variants))


def _rows_with_classes(corpus: Corpus, labelled_texts: _LabelledTexts) -> list[Row]:
    """Returns a row for each text, with the index of its label's name."""
    index_of_label = {name.casefold(): index for index, name in enumerate(corpus.labels)}
    rows = []
    for texts, name in labelled_texts:
        label = index_of_label[name.casefold()] if name else None
        rows.append(Row(texts, label))
    return rows


def _add_rows_with_values(
    corpus: Corpus, sheet: Sheet, declared_labels: list[str] | None, dataset: Dataset, by_place: bool
) -> None:
    """Fills the corpus's labels and training split from a table of numbers or of lists of labels.

    No study trains on such a table, so its other splits are not read.
    """
    column = str(corpus.label_column)
    corpus.labels, values = read_values(sheet[column], corpus.problem, column, declared_labels, dataset.missing)
    usable = _usable_texts(sheet, corpus.text_columns, values, needs_label=False, corpus=corpus)
    rows = [Row(texts, values=row_values) for texts, row_values in usable]
    if by_place:
        corpus.by_place = dict(zip(corpus.places, rows, strict=True))
    corpus.splits["train"] = _deduplicate(rows, set(), corpus, bool(dataset.keep_variants))


def _usable_texts(
    sheet: Sheet, text_columns: list[str], labels: list[Any], needs_label: bool, corpus: Corpus
) -> _LabelledTexts:
    """Returns each row's clean texts with its label. The corpus notes their places, and counts the other rows."""
    columns = [sheet[name] for name in text_columns]
    usable = []
    for number, (label, *cells) in enumerate(zip(labels, *columns, strict=True), start=1):
        if any(map(is_too_long, cells)):
            corpus.dropped[TOO_LONG] += 1
            continue
        texts = tuple(clean_text(cell, number) for cell in cells)
        if not all(VISIBLE.search(text) for text in texts):
            corpus.dropped["no text"] += 1
        elif label is None and needs_label:
            corpus.dropped["no label"] += 1
        else:
            usable.append((texts, label))
            corpus.places.append(corpus.rows_read + number - 1)
    corpus.rows_read += len(labels)
    return usable


def clean_text(cell: Any, number: int) -> str:
    """Returns a cell as a stripped string in Unicode's NFC form, with plain line ends and spaces.

    An empty cell gives "". `number` is the row's, for the message if the cell cannot be a text.
    """
    if is_empty(cell):
        return ""
    if isinstance(cell, list | dict):
        raise PlantedError(f"the text of row {number} is a {type(cell).__name__}. Join it into one string.")
    try:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        text.encode()  # fails on a lone surrogate
    except UnicodeError as error:
        raise PlantedError(f"the text of row {number} holds a broken character. Mend it.") from error
    if len(text) > MAX_CHARACTERS:
        raise too_long(f"the text of row {number}", len(text))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\0", "")
    return unicodedata.normalize("NFC", text).strip()


def _deduplicate(rows: list[Row], held_out_keys: set[bytes], corpus: Corpus, keep_variants: bool) -> list[Row]:
    """Returns the first labelled row with each text, unless the text has conflicting labels or is in a held-out split.

    Texts that differ only in case or spacing are one text, unless `keep_variants`. The dropped rows are counted in the
    corpus, and these rows' keys are added to `held_out_keys`, for the splits that follow.
    """
    keys = []  # for comparing within this split
    overlap_keys = []  # for comparing with other splits
    for row in rows:
        texts = row.texts if keep_variants else _normalised(row.texts)
        key = _hash(texts)
        keys.append(key)
        overlap_keys.append(key if keep_variants else _hash_without_spaces(texts))

    first_rows: dict[bytes, Row] = {}
    conflicting_keys = set()
    variant_count = 0
    for key, row in zip(keys, rows, strict=True):
        first_row = first_rows.setdefault(key, row)
        answer, first_answer = _answer(row, corpus), _answer(first_row, corpus)
        if first_answer is None and answer is not None:
            first_rows[key] = row
        elif answer is not None and answer != first_answer:
            conflicting_keys.add(key)
        if row.texts != first_row.texts:
            variant_count += 1
    if variant_count:
        corpus.notes.append(
            f"{variant_count:,} text(s) differ from another only in case or spacing, and count as that one. "
            "An audit keeps them, and so does 'keep_variants: true'"
        )

    kept = []
    for key, overlap_key, row in zip(keys, overlap_keys, rows, strict=True):
        if overlap_key in held_out_keys:
            corpus.dropped["also in a held-out split"] += 1
        elif key in conflicting_keys:
            corpus.dropped["same text, different labels"] += 1
        elif row is first_rows[key]:
            kept.append(row)
        else:
            corpus.dropped["duplicate"] += 1
    held_out_keys.update(overlap_keys)
    return kept


def _answer(row: Row, corpus: Corpus) -> object:
    """Returns what two copies of a text must agree on, or None without a label. Numbers need not be equal."""
    if corpus.problem == "regression":
        return None if row.values is None else "a number"
    return row.label if row.values is None else row.values


def text_key(texts: Texts) -> bytes:
    """Returns a hash that is the same for texts that differ only in case or spacing."""
    return _hash_without_spaces(_normalised(texts))


def _normalised(texts: Texts) -> Texts:
    """Returns the texts in Unicode's NFKC form, case-folded, and with single spaces."""
    normalised = []
    for text in texts:
        words = unicodedata.normalize("NFKC", text).casefold().split()
        normalised.append(" ".join(words))
    return tuple(normalised)


def _hash_without_spaces(texts: Texts) -> bytes:
    """Hashes texts without their spaces, so that a corpus that was split into tokens still matches its original."""
    return _hash(tuple(text.replace(" ", "") for text in texts))


def _hash(texts: Texts) -> bytes:
    return hashlib.blake2b("\0".join(texts).encode(), digest_size=_KEY_BYTES).digest()
