"""JSON and JSON lines."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from planted.data.decoding import find_encoding
from planted.data.exports import flattened, with_paragraphs_as_rows
from planted.data.shards import split_of
from planted.data.sheet import Sheet, column_key
from planted.errors import PlantedError
from planted.store.runs import group_by

JSON_SPLIT = "split in the file"  # the column that says under which key a row stood
_NESTED = {list, dict}


def read_json(raw: bytes, encoding: str, marks: str | None) -> Sheet:
    """JSON lines, a list of objects, such a list under one key, or an object of columns."""
    lines = _json_lines(io.TextIOWrapper(io.BytesIO(raw), encoding))
    try:
        whole = json.loads(raw.decode(encoding))
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and error.lineno > 1:
            raise PlantedError(f"line {error.lineno} is not valid JSON ({error.msg}). Mend it.") from None
        whole = lines
    except RecursionError:
        raise PlantedError("it is nested too deeply to be a table. Write one object on each line.") from None
    if isinstance(whole, dict) and flattened(whole, None) is not whole:
        whole = [whole]
    if isinstance(whole, dict) and _holds_splits(whole):
        whole = [_as_record(row) | {JSON_SPLIT: split_of(key)} for key in whole if split_of(key) for row in whole[key]]
    if isinstance(whole, dict):
        tables = [value for value in whole.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(tables) > 1:
            raise PlantedError(f"it holds several tables, under {', '.join(whole)}. Save each as a file of its own.")
        whole = tables[0] if tables else _from_columns(whole)
    if not isinstance(whole, list | Iterator):
        raise PlantedError("it holds no table. Give a list of objects, or one object on each line.")
    return _from_records(with_paragraphs_as_rows(whole) if isinstance(whole, list) else whole, marks)


def _holds_splits(content: dict[str, Any]) -> bool:
    """Says whether an object has lists of rows under names such as `train` and `test`."""
    lists = {key: rows for key, rows in content.items() if split_of(key)}
    are_rows = all(
        isinstance(rows, list) and all(isinstance(row, list | dict) for row in rows) for rows in lists.values()
    )
    return are_rows and len(lists) > 1 and any(split_of(key) == "train" and rows for key, rows in lists.items())


def _as_record(row: Any) -> Any:
    """Reads a row that is a text and its label, or as spaCy has it, a text and its annotations."""
    match row:
        case [str(text), dict(annotations)]:
            return {"text": text} | annotations
        case [str(text), label]:
            return {"text": text, "label": label}
        case list():
            raise PlantedError(f'the row {row!r:.60} is no object. Write each row as {{"text": ..., "label": ...}}.')
    return row


def with_json_cells(sheet: Sheet, marks: str | None) -> Sheet:
    """Label Studio's CSV has spans and several choices as JSON in its cells."""
    if "annotation_id" not in sheet.names or not len(sheet):
        return sheet

    def parsed(cell: str | None) -> Any:
        with suppress(ValueError):
            return json.loads(cell) if cell and cell.startswith(('[{"', '{"choices"')) else cell or None
        return cell

    rows = (dict(zip(sheet.names, map(parsed, cells), strict=True)) for cells in zip(*sheet.columns, strict=True))
    found = _from_records(rows, marks)
    return replace(sheet, table=found.table, of_records=True)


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


def _from_records(records: Iterable[Any], marks: str | None) -> Sheet:
    """Makes a column of each key. Keys that differ only in case or spacing are one column."""
    rows = []
    for number, record in enumerate(records, start=1):
        record = record if isinstance(record, dict) else _as_record(record)
        if not isinstance(record, dict):
            raise PlantedError(f'row {number} is not an object. Write each row as {{"text": ..., "label": ...}}.')
        is_flat = _NESTED.isdisjoint(map(type, record.values()))
        rows.append(record if is_flat else flattened(record, marks))
    spellings = list(group_by(dict.fromkeys(chain.from_iterable(rows)), column_key).values())
    if not spellings:
        raise PlantedError("it is empty. It needs a row for each text.")
    names = [first.strip() for first, *_ in spellings]
    return Sheet.of(names, (_column(rows, keys) for keys in spellings), of_records=True)


def _column(rows: list[dict[str, Any]], keys: list[str]) -> list[Any]:
    """Returns what each row has under any of the keys."""
    first, *others = keys
    cells = [row.get(first) for row in rows]
    for index, row in enumerate(rows if others else ()):
        own_keys = [key for key in keys if key in row]
        if len(own_keys) > 1:
            raise PlantedError(f"row {index + 1} has two keys called '{first.strip()}'. Rename one.")
        cells[index] = row[own_keys[0]] if own_keys else None
    return cells
