"""Parquet, Arrow and Feather."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from planted.data.columns import LABELS, USUAL_NAMES
from planted.data.limits import check_size
from planted.data.sheet import Sheet, column_key
from planted.errors import PlantedError

MARKS = (b"PAR1", b"ARROW1", b"FEA1", b"\xff\xff\xff\xff")


def read_arrow(raw: bytes, names: Collection[str]) -> Sheet:
    kind = "Parquet" if raw.startswith(MARKS[0]) else "Arrow"
    try:
        return from_arrow((_parquet if kind == "Parquet" else _batches)(pa.py_buffer(raw)), names)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise PlantedError(f"it is a damaged {kind} file ({error}). Copy or write it again.") from error


def _parquet(raw: pa.Buffer) -> pa.Table:
    """Strings stay in their dictionaries until they are measured, since one may stand for any number of rows."""
    facts = pq.read_metadata(raw)
    check_size(sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)))
    check_size(facts.num_rows * facts.num_columns * 8)
    strings = [each.path for each in facts.schema if each.physical_type == "BYTE_ARRAY" and "." not in each.path]
    return pq.ParquetFile(raw, read_dictionary=strings).read()


def _batches(raw: pa.Buffer) -> pa.Table:
    if raw[:4].to_pybytes() == MARKS[2]:
        from pyarrow import feather

        return feather.read_table(raw)
    reader: Any = pa.ipc.open_stream(raw[8:] if raw[:6].to_pybytes() == MARKS[1] else raw)  # a file wraps a stream
    batches, size = [], 0
    for batch in reader:
        size += batch.nbytes
        check_size(size)
        batches.append(batch)
    return pa.Table.from_batches(batches, reader.schema)


def from_arrow(table: pa.Table, names: Collection[str] = ()) -> Sheet:
    """Keeps the class names that `datasets` stores. Of nested columns it keeps labels, and the user's `names`."""
    wanted = set(names) - USUAL_NAMES | {*LABELS, "cats", "accept"}
    plain = [
        at
        for at, each in enumerate(table.schema)
        if not pa.types.is_nested(each.type) or column_key(each.name) in wanted
    ]
    sheet = Sheet(pa.table([_decoded(table.column(at)) for at in plain], [table.column_names[at] for at in plain]))
    if b"huggingface" in (table.schema.metadata or {}):
        from datasets import ClassLabel, Features

        stored = [each.with_type(each.type.value_type) if _is_coded(each) else each for each in table.schema]
        features = Features.from_arrow_schema(pa.schema(stored, table.schema.metadata))
        kinds = {name: getattr(kind, "feature", kind) for name, kind in features.items()}  # also of lists of labels
        sheet.class_names = {name: kind.names for name, kind in kinds.items() if isinstance(kind, ClassLabel)}
    return sheet


def _is_coded(column: Any) -> bool:
    return pa.types.is_dictionary(column.type)


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Returns a column without a dictionary, all of whose cells Python can hold."""
    column.validate(full=True)
    if pa.types.is_temporal(column.type):
        with suppress(OverflowError, ValueError):  # Python's years end at 9999
            column.to_pylist()
            return column
        return column.cast(pa.string())
    if not _is_coded(column):
        return column
    if column.type.value_type in (pa.string(), pa.large_string(), pa.binary()):
        lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
        check_size(sum(pc.sum(each).as_py() or 0 for each in lengths))
    return column.cast(column.type.value_type)
