"""Tables that are already in memory."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.parts import Dataset
from planted.data.arrows import from_arrow
from planted.data.columns import label_column, text_columns
from planted.data.exports import understood
from planted.data.labels import is_marker, spell
from planted.data.limits import MAX_CHARACTERS, TOO_LONG, is_too_long, too_long
from planted.data.rows import Row
from planted.data.sheet import Sheet, column_key
from planted.data.sources import read_sheets
from planted.errors import PlantedError, about
from planted.progress import warn_of, warn_of_dropped

_BROKEN = re.compile("[\ud800-\udfff]")


def sheet_of(data: Any) -> Sheet | None:
    """Reads a DataFrame, a `datasets.Dataset`, an Arrow table or a dict of columns. Anything else gives None."""
    sheet = _cells_of(data)
    return None if sheet is None else understood(sheet)


def _cells_of(data: Any) -> Sheet | None:
    if hasattr(data, "with_format") and isinstance(data, Mapping):
        raise PlantedError(f"The data has the splits {', '.join(data)}. Give one of them.")
    if hasattr(data, "with_format") and hasattr(data, "num_rows"):
        sheet = from_arrow(data.with_format("arrow")[:])
        sheet.class_names |= {name: kind.names for name, kind in data.features.items() if hasattr(kind, "names")}
        return sheet
    if isinstance(data, pa.Table):
        return from_arrow(data)
    if hasattr(data, "iloc") and data.ndim == 2:
        cells = data.astype(object).where(data.notna(), None)
        return Sheet.of(list(map(str, data.columns)), [_plain(column) for _, column in cells.items()])
    if hasattr(data, "columns") and hasattr(data, "to_arrow"):
        return from_arrow(data.to_arrow())
    if not isinstance(data, Mapping):
        return None
    columns = [[cells] if isinstance(cells, str) or not hasattr(cells, "__len__") else cells for cells in data.values()]
    if len(set(map(len, columns))) != 1:
        raise PlantedError("The data's columns differ in length, or there are none. Give a list of texts.")
    return Sheet.of(list(map(str, data)), list(map(_plain, columns)))


@dataclass(frozen=True)
class TextTables:
    """Tables whose every row is to be read as it is."""

    sheets: list[tuple[str, Sheet]]  # each after the name of its origin
    columns: list[str] | None = None  # that the user named

    def rows(self, model_columns: list[str] | None = None) -> dict[int, Row]:
        """Returns the texts by their places, without any that is too long.

        `model_columns` are those of a model that reads a table by name.
        """
        texts: list[tuple[Any, ...]] = []
        for origin, sheet in self.sheets:
            with about(origin):
                names = text_columns(sheet, columns_for_model(sheet, self.columns, model_columns))
                texts += zip(*(sheet[name] for name in names), strict=True)
            warn_of(origin, sheet.warnings)
        if not texts:
            raise PlantedError("There is nothing to do: the table has no rows. Give at least one text.")
        rows = {place: _row(place, row) for place, row in enumerate(texts) if not any(map(is_too_long, row))}
        if not rows:
            raise too_long("Every text")
        warn_of_dropped({TOO_LONG: len(texts) - len(rows)})
        return rows

    def label_names(self, column: str | None, model_columns: list[str] | None = None) -> list[str | None]:
        """Returns each row's class, or None. Without a `column`, only one whose name says that it has labels counts."""
        names: list[str | None] = []
        for origin, sheet in self.sheets:
            with about(origin):
                texts = text_columns(sheet, columns_for_model(sheet, self.columns, model_columns))
                try:
                    found = label_column(sheet, column, texts, required=False, by_content=False)
                    names += _class_names(sheet, found) if found else [None] * len(sheet)
                except PlantedError:
                    if column:
                        raise
                    names += [None] * len(sheet)  # texts can be explained whatever their other columns hold
        return names


def _class_names(sheet: Sheet, column: str) -> list[str | None]:
    """Returns each cell of a column as a class's name, or None if it is empty or marks a missing value."""
    by_number = {str(number): name for number, name in enumerate(sheet.class_names.get(column, ()))}
    names = []
    for name in map(spell, sheet[column]):
        if by_number:
            name = by_number.get(name or "")
        names.append(None if name is None or is_marker(name) else name)
    return names


def tables_of(data: Any) -> TextTables | None:
    """Returns None if the data is no table."""
    if isinstance(data, TextTables):
        return data
    sheet = sheet_of(data)
    return None if sheet is None else TextTables([("The table", sheet)])


def read_text_tables(dataset: Dataset) -> TextTables:
    return TextTables([(origin, sheet) for _, origin, sheet in read_sheets(dataset)], dataset.text)


def columns_for_model(sheet: Sheet, named: list[str] | None, model_columns: list[str] | None) -> list[str] | None:
    """Returns the columns that the model reads, in its order, if the table has them and the user named no others."""
    if not model_columns or not all(map(sheet.matching, model_columns)):
        return named
    if named and set(map(column_key, named)) != set(map(column_key, model_columns)):
        return named
    return model_columns


def rows_of(texts: Any) -> list[Row]:
    """Returns the texts exactly as they are given: one, several, or pairs."""
    if isinstance(texts, pa.Array | pa.ChunkedArray | np.ndarray):
        texts = texts.tolist() if isinstance(texts, np.ndarray) else texts.to_pylist()
    several = texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
    return [_row(index, text) for index, text in enumerate(several)]


def _row(index: int, text: Any) -> Row:
    parts = tuple(text) if isinstance(text, list | tuple) else (text,)
    if len(parts) > 2 or not parts or not all(isinstance(part, str) for part in parts):
        raise PlantedError(f"Text {index} is {text!r:.60}. Give a string, or a pair of strings.")
    if (length := max(map(len, parts))) > MAX_CHARACTERS:
        raise too_long(f"Text {index}", length)
    if any(_BROKEN.search(part) for part in parts):
        raise PlantedError(f"Text {index} holds a broken character. Mend it.")
    return Row(tuple(map(str, parts)))


def _plain(cells: Any) -> list[Any]:
    return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
