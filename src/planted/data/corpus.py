"""Turning tables into a clean corpus. Every row that is left out is counted."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.config.parts import Dataset
from planted.data.duplicates import NO_ANSWER, find_repeats
from planted.data.labels import class_names
from planted.data.limits import TOO_LONG
from planted.data.rows import Problem, Row, Texts
from planted.data.sheet import Sheet, collector_paused
from planted.data.sources import read_sheets
from planted.data.tables import Part, Tables, chosen_columns, label_names
from planted.data.texts import clean_column
from planted.data.values import problem_of, read_values
from planted.errors import PlantedError, about

_MIN_ROWS_PER_NUMERIC_CLASS = 3
_FINGERPRINT_DIGITS = 16


class _UsableRows(NamedTuple):
    """The rows of a table that have a text and, if one is needed, a label."""

    texts: list[pa.ChunkedArray]  # a column of clean texts, or two for pairs
    labels: list[Any]  # each row's label's name, its values or None
    places: np.ndarray  # among all rows that were read, from 0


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


@collector_paused()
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

    usable = _take_usable_rows(tables, dataset, need_labels, corpus)
    with about(origin):
        if not usable["train"].labels:
            reasons = ", ".join(f"{count:,} with {reason}" for reason, count in corpus.dropped.items())
            raise PlantedError(f"it has no usable row ({reasons or 'only a header'}). Check 'text' and 'label'.")
        spellings = Counter(filter(None, chain.from_iterable(rows.labels for rows in usable.values())))
        corpus.labels = class_names(spellings, declared_labels)
    index_of_key = {name.casefold(): index for index, name in enumerate(corpus.labels)}
    index_of_name = {name: index_of_key[name.casefold()] for name in spellings}
    _add_rows_with_classes(corpus, usable, index_of_name, dataset, by_place)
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


def _take_usable_rows(
    tables: Tables, dataset: Dataset, need_labels: bool | None, corpus: Corpus
) -> dict[str, _UsableRows]:
    """Returns each split's usable texts with their labels' names. It removes each table from `tables` to free it."""
    usable = {}
    for split, names in label_names(tables, dataset).items():
        part = tables.parts.pop(split)
        needs_label = bool(part.label) if need_labels is None else need_labels
        with about(part.origin):
            usable[split] = _usable_rows(part.sheet, part.texts, names, needs_label, corpus)
    return usable


def _add_rows_with_classes(
    corpus: Corpus, usable: dict[str, _UsableRows], index_of_name: dict[str, int], dataset: Dataset, by_place: bool
) -> None:
    """Fills the corpus's splits from texts with labels' names."""
    held_out: list[list[pa.ChunkedArray]] = []
    by_place_of_split: dict[str, dict[int, Row]] = {}
    for split in ("test", "validation", "train"):  # an overlap costs the training data a row, not the test data
        if split not in usable or not usable[split].labels:
            continue
        texts, names, places = usable[split]
        labels = list(map(index_of_name.get, names))
        answers = np.array([NO_ANSWER if label is None else label for label in labels])
        is_kept = _rows_to_keep(corpus, texts, answers, held_out, dataset)
        held_out.append(texts)
        rows = list(map(Row, _tuples(texts), labels))
        corpus.splits[split] = list(compress(rows, is_kept))
        if by_place:
            by_place_of_split[split] = dict(zip(places.tolist(), rows, strict=True))
    for split in usable:
        corpus.by_place |= by_place_of_split.get(split, {})


def _add_rows_with_values(
    corpus: Corpus, sheet: Sheet, declared_labels: list[str] | None, dataset: Dataset, by_place: bool
) -> None:
    """Fills the corpus's labels and training split from a table of numbers or of lists of labels.

    No study trains on such a table, so its other splits are not read. Two copies of a text must agree on their lists,
    and need not agree on their numbers.
    """
    column = str(corpus.label_column)
    corpus.labels, all_values = read_values(sheet[column], corpus.problem, column, declared_labels, dataset.missing)
    texts, values, places = _usable_rows(sheet, corpus.text_columns, all_values, needs_label=False, corpus=corpus)
    rows = [Row(row_texts, values=row_values) for row_texts, row_values in zip(_tuples(texts), values, strict=True)]
    if by_place:
        corpus.by_place = dict(zip(places.tolist(), rows, strict=True))
    numbers = {each: 0 if corpus.problem == "regression" else number for number, each in enumerate(set(values))}
    answers = np.array([NO_ANSWER if each is None else numbers[each] for each in values], dtype=int)
    corpus.splits["train"] = list(compress(rows, _rows_to_keep(corpus, texts, answers, [], dataset)))


def _usable_rows(
    sheet: Sheet, text_columns: list[str], labels: list[Any], needs_label: bool, corpus: Corpus
) -> _UsableRows:
    """Returns the rows that can be used, with clean texts. The corpus counts the others."""
    texts = [clean_column(sheet.column(name)) for name in text_columns]
    has_long_text = np.any([column.is_null().to_numpy() for column in texts], axis=0)
    has_empty_text = np.any([pc.equal(column, "").fill_null(False).to_numpy() for column in texts], axis=0)
    is_unlabelled = np.array([label is None for label in labels], dtype=bool)
    faults = {TOO_LONG: has_long_text, "no text": has_empty_text, "no label": is_unlabelled & needs_label}
    is_usable = np.ones(len(labels), dtype=bool)
    for reason, is_faulty in faults.items():
        if count := int((is_usable & is_faulty).sum()):
            corpus.dropped[reason] += count
        is_usable &= ~is_faulty
    places = corpus.rows_read + np.flatnonzero(is_usable)
    corpus.rows_read += len(labels)
    if is_usable.all():
        return _UsableRows(texts, labels, places)
    return _UsableRows([column.filter(is_usable) for column in texts], list(compress(labels, is_usable)), places)


def _rows_to_keep(
    corpus: Corpus,
    texts: list[pa.ChunkedArray],
    answers: np.ndarray,
    held_out: list[list[pa.ChunkedArray]],
    dataset: Dataset,
) -> np.ndarray:
    """Says for each row whether it stays. The corpus counts the repeats that do not."""
    repeats = find_repeats(texts, answers, held_out, exact=bool(dataset.keep_variants))
    corpus.dropped.update(repeats.dropped)
    if repeats.variants:
        corpus.notes.append(
            f"{repeats.variants:,} text(s) differ from another only in case or spacing, and count as that one. "
            "An audit keeps them, and so does 'keep_variants: true'"
        )
    return repeats.is_kept


def _tuples(texts: list[pa.ChunkedArray]) -> Iterator[Texts]:
    return zip(*(column.to_pylist() for column in texts), strict=True)
