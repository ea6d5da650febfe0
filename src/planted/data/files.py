"""Reading a table from a file of any supported kind."""

import io
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from planted.data.columns import LABELS, USUAL_NAMES, Sheet, column_key
from planted.data.decoding import find_encoding, read_bytes
from planted.data.grids import read_delimited, read_workbook
from planted.errors import PlantedError


def read_file(
    path: Path, names: Collection[str], encoding: str | None = None, sheet: str | None = None, exact: bool = False
) -> Sheet:
    """The content decides the kind, not the file's name. `names` are column keys that mark a header."""
    raw = read_bytes(path)
    if raw.startswith(b"PAR1"):
        try:
            return from_arrow(pq.ParquetFile(pa.BufferReader(raw)).read(), names)
        except (pa.ArrowException, OSError) as error:
            raise PlantedError(f"it is a damaged Parquet file ({error}). Copy or write it again.") from error
    if raw.startswith(b"PK\x03\x04"):
        return read_workbook(raw, sheet, names)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise PlantedError("it is an old or password-protected Excel file. Save it as plain xlsx, or as CSV.")
    encoding = find_encoding(raw, encoding)
    start = raw[:4000].decode(encoding, errors="ignore").lstrip()
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]} or start[:2] in ('{"', "[{"):
        return _read_json(raw, encoding)
    if sum(character < "\t" for character in start) > len(start) / 50:
        raise PlantedError("it is not text. Give a CSV, TSV, JSON, JSONL, Parquet or xlsx file.")
    return read_delimited(raw, encoding, names, exact)


def from_arrow(table: pa.Table, names: Collection[str] = ()) -> Sheet:
    """Keeps the class names that `datasets` stores. Of nested columns it keeps labels, and the user's `names`."""
    wanted = set(names) - USUAL_NAMES | set(LABELS)
    plain = [each.name for each in table.schema if not pa.types.is_nested(each.type) or column_key(each.name) in wanted]
    sheet = Sheet(plain, [table[name].to_pylist() for name in plain])
    if b"huggingface" in (table.schema.metadata or {}):
        from datasets import ClassLabel, Features

        features = Features.from_arrow_schema(table.schema)
        kinds = {name: getattr(kind, "feature", kind) for name, kind in features.items()}  # also of lists of labels
        sheet.class_names = {name: kind.names for name, kind in kinds.items() if isinstance(kind, ClassLabel)}
    return sheet


def _read_json(raw: bytes, encoding: str) -> Sheet:
    """JSON lines, a list of objects, such a list under one key, or an object of columns."""
    lines = _json_lines(io.TextIOWrapper(io.BytesIO(raw), encoding))
    try:
        whole = json.loads(raw.decode(encoding))
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and error.lineno > 1:
            raise PlantedError(f"line {error.lineno} is not valid JSON ({error.msg}). Mend it.") from None
        whole = lines
    if isinstance(whole, dict):
        tables = [value for value in whole.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(tables) > 1:
            raise PlantedError(f"it holds several tables, under {', '.join(whole)}. Save each as a file of its own.")
        whole = tables[0] if tables else _from_columns(whole)
    if not isinstance(whole, list | Iterator):
        raise PlantedError("it holds no table. Give a list of objects, or one object on each line.")
    return _from_records(whole)


def json_records(raw: bytes) -> list[dict[str, Any]]:
    """The objects of a JSON lines file, which may be nested."""
    records = list(_json_lines(io.TextIOWrapper(io.BytesIO(raw), find_encoding(raw, None))))
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise PlantedError(f"record {number} is not an object. Write one object on each line.")
    return records


def _json_lines(lines: Iterable[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, start=1):
        try:
            if line := line.strip("\ufeff\x1a \t\r\n"):
                yield json.loads(line)
        except json.JSONDecodeError as error:
            raise PlantedError(f"line {number} is not valid JSON ({error.msg}). Mend or remove it.") from None


def _from_columns(columns: dict[str, Any]) -> list[dict[str, Any]]:
    if not all(isinstance(column, list | dict) for column in columns.values()):
        return [columns]
    indexed = {name: dict(enumerate(cells)) if isinstance(cells, list) else cells for name, cells in columns.items()}
    if len({frozenset(cells) for cells in indexed.values()}) != 1:
        raise PlantedError("its columns differ in length. Give a list of objects, or one object on each line.")
    return [{name: cells[row] for name, cells in indexed.items()} for row in next(iter(indexed.values()))]


def _from_records(records: Iterable[Any]) -> Sheet:
    spelling: dict[str, str] = {}
    keys: dict[str, str] = {}
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise PlantedError(f'row {row + 1} is not an object. Write each row as {{"text": ..., "label": ...}}.')
        for name, value in record.items():
            key = keys.get(name) or keys.setdefault(name, column_key(name))
            if key not in columns:
                spelling[key], columns[key] = name.strip(), [None] * row
            if len(columns[key]) > row:
                raise PlantedError(f"row {row + 1} has two keys called '{spelling[key]}'. Rename one.")
            columns[key].append(value)
        for column in columns.values():
            if len(column) == row:
                column.append(None)
    if not columns:
        raise PlantedError("it is empty. It needs a row for each text.")
    return Sheet(list(spelling.values()), list(columns.values()))
