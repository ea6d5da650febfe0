"""A row of a corpus or of a split, and its form in Parquet."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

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
    texts: Texts
    label: int | None = None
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
_BLOCK = 20_000


def text_key(texts: Texts) -> bytes:
    """Returns a short hash that stands for a text or a pair."""
    return hashlib.blake2b(ascii(texts).encode(), digest_size=16).digest()


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    with pq.ParquetWriter(path, SCHEMA, **PARQUET_OPTIONS) as writer:
        remaining = iter(rows)
        while block := list(islice(remaining, _BLOCK)):
            writer.write_table(rows_table(block))


def iter_rows(path: Path) -> Iterator[Row]:
    for block in pq.ParquetFile(path).iter_batches(_BLOCK, use_threads=False):
        yield from rows_in(block)


def rows_in(table: pa.Table | pa.RecordBatch) -> list[Row]:
    columns = {"values": [None] * len(table)} | table.to_pydict()  # the first files had none
    return [
        Row(
            (text,) if pair is None else (text, pair),
            label,
            tuple(Span(**span) for span in spans),
            made,
            values and tuple(values),
        )
        for text, pair, label, spans, made, values in zip(*map(columns.get, SCHEMA.names), strict=True)
    ]


def read_rows(path: Path) -> list[Row]:
    return list(iter_rows(path))


def write_splits(folder: Path, splits: Splits) -> None:
    for name, rows in splits:
        write_rows(folder / f"{name}.parquet", rows)


def read_splits(folder: Path, names: Iterable[str] = ("train", "validation", "test")) -> dict[str, list[Row]]:
    return {name: read_rows(folder / f"{name}.parquet") for name in names}


def rows_table(rows: list[Row]) -> pa.Table:
    columns = {
        "text": [row.texts[0] for row in rows],
        "text_pair": [row.texts[1] if len(row.texts) > 1 else None for row in rows],
        "label": [row.label for row in rows],
        "spans": [[tuple(span) for span in row.spans] for row in rows],
        "synthetic": [row.synthetic for row in rows],
        "values": [row.values for row in rows],
    }
    return pa.table(columns, schema=SCHEMA)


def even_sample(rows: Sequence[Row], size: int | None) -> list[Row]:
    """At most `size` rows, in their order, of which a rare class has as many as it can."""
    return [rows[index] for index in first_of_each([row.label for row in rows], size)]


def first_of_each(keys: Sequence[Hashable], size: int | None) -> list[int]:
    """The sorted places of at most `size` entries: each key's first, then each key's second, and so on."""
    seen: Counter[Hashable] = Counter()
    turns = []
    for index, key in enumerate(keys):
        turns.append((seen[key], index))
        seen[key] += 1
    return sorted(index for _, index in sorted(turns)[:size])


def require_training_rows(count: int) -> None:
    if not count:
        raise PlantedError(
            "The data set has no train split. Name another as its 'train_split', or give the model as 'fine_tuned'."
        )


def require_pairs(row: Row) -> None:
    if len(row.texts) != 2:
        raise PlantedError("'perturbation' needs sentence pairs. Name two columns as the data set's 'text'.")
