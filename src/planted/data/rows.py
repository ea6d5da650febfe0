"""A row of a corpus or of a split, and its form in Parquet."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from planted.errors import PlantedError
from planted.store.files import PARQUET_OPTIONS

Texts = tuple[str, ...]  # one text, or a sentence pair
Problem = Literal["classes", "multi_label", "regression"]
CHOICE_SEPARATOR = " [sep] "  # between the choices of a multiple-choice question, in the second text
BYSTANDERS = ("inert", "idle", "dormant", "switch")  # roles of planted words that are no part of the truth


class Span(NamedTuple):
    """A planted word: characters `start` up to `end` of text number `segment`."""

    segment: int
    start: int
    end: int
    role: str  # docs/reference/results.md lists them


class Row(NamedTuple):
    """One text or pair, with its label and the words that were planted in it."""

    texts: Texts
    label: int | None = None  # an index into the corpus's labels
    spans: tuple[Span, ...] = ()
    synthetic: bool = False  # the planted rule set the label
    values: tuple[float, ...] | None = None  # in place of `label`: a number to predict, or 1 or 0 for each label


Splits = Iterable[tuple[str, Iterable[Row]]]  # each file's name and rows

_SPAN = pa.struct([("segment", pa.int8()), ("start", pa.int32()), ("end", pa.int32()), ("role", pa.string())])
SCHEMA = pa.schema(
    [
        ("text", pa.string()),
        ("text_pair", pa.string()),
        ("label", pa.int32()),
        ("spans", pa.list_(_SPAN)),
        ("synthetic", pa.bool_()),
        ("values", pa.list_(pa.float64())),
    ]
)
_ROWS_PER_BLOCK = 20_000
_KEY_BYTES = 16


def text_key(texts: Texts) -> bytes:
    """Returns a short hash that stands for exactly this text or pair."""
    return hashlib.blake2b(ascii(texts).encode(), digest_size=_KEY_BYTES).digest()


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Writes rows to a Parquet file, a block at a time, so that they need not all be in memory."""
    remaining = iter(rows)
    with pq.ParquetWriter(path, SCHEMA, **PARQUET_OPTIONS) as writer:
        while True:
            block = list(islice(remaining, _ROWS_PER_BLOCK))
            if not block:
                return
            writer.write_table(rows_table(block))


def iter_rows(path: Path) -> Iterator[Row]:
    """Yields the rows of a Parquet file, which is read a block at a time."""
    for block in pq.ParquetFile(path).iter_batches(_ROWS_PER_BLOCK, use_threads=False):
        yield from rows_in(block)


def rows_in(table: pa.Table | pa.RecordBatch) -> list[Row]:
    """Returns the rows that a table with the columns of SCHEMA holds."""
    columns = table.to_pydict()
    columns.setdefault("values", [None] * len(table))  # files from the first release lack this column
    ordered_columns = [columns[name] for name in SCHEMA.names]
    rows = []
    for text, text_pair, label, spans, synthetic, values in zip(*ordered_columns, strict=True):
        row = Row(
            texts=(text,) if text_pair is None else (text, text_pair),
            label=label,
            spans=tuple(Span(**span) for span in spans),
            synthetic=synthetic,
            values=None if values is None else tuple(values),
        )
        rows.append(row)
    return rows


def read_rows(path: Path) -> list[Row]:
    """Returns all the rows of a Parquet file."""
    return list(iter_rows(path))


def write_splits(folder: Path, splits: Splits) -> None:
    """Writes each split's rows to a Parquet file that is named after it."""
    for name, rows in splits:
        write_rows(folder / f"{name}.parquet", rows)


def read_splits(folder: Path, names: Iterable[str] = ("train", "validation", "test")) -> dict[str, list[Row]]:
    """Returns the rows of these splits, from a folder that `write_splits` filled."""
    return {name: read_rows(folder / f"{name}.parquet") for name in names}


def rows_table(rows: list[Row]) -> pa.Table:
    """Returns the rows as a table with the columns of SCHEMA."""
    columns: dict[str, list[Any]] = {name: [] for name in SCHEMA.names}
    for row in rows:
        columns["text"].append(row.texts[0])
        columns["text_pair"].append(row.texts[1] if len(row.texts) > 1 else None)
        columns["label"].append(row.label)
        columns["spans"].append([tuple(span) for span in row.spans])
        columns["synthetic"].append(row.synthetic)
        columns["values"].append(row.values)
    return pa.table(columns, schema=SCHEMA)


def even_sample(rows: Sequence[Row], size: int | None) -> list[Row]:
    """Returns at most `size` of the rows, in their order, with the classes as balanced as the rows allow."""
    labels = [row.label for row in rows]
    return [rows[index] for index in first_of_each(labels, size)]


def first_of_each(keys: Sequence[Hashable], size: int | None) -> list[int]:
    """Picks at most `size` entries, and returns their sorted indices.

    It picks the first entry with each key, then the second with each key, and so on.
    """
    counts: Counter[Hashable] = Counter()
    earlier_occurrences = []  # of each entry's key
    for key in keys:
        earlier_occurrences.append(counts[key])
        counts[key] += 1
    picking_order = sorted(range(len(keys)), key=lambda index: earlier_occurrences[index])
    return sorted(picking_order[:size])


def require_training_rows(count: int) -> None:
    """Refuses to train on a data set that has no training rows."""
    if not count:
        raise PlantedError(
            "The data set has no train split. Name another as its 'train_split', or give the model as 'fine_tuned'."
        )


def require_pairs(row: Row) -> None:
    """Refuses a row that is no sentence pair."""
    if len(row.texts) != 2:
        raise PlantedError("'perturbation' needs sentence pairs. Name two columns as the data set's 'text'.")
