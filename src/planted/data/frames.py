"""Tables that are already in memory."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from planted.data.arrows import from_arrow
from planted.data.columns import Sheet, text_columns
from planted.data.limits import MAX_CHARACTERS, too_long
from planted.data.rows import Row
from planted.errors import PlantedError, about

_BROKEN = re.compile("[\ud800-\udfff]")


def sheet_of(data: Any) -> Sheet | None:
    """Of a DataFrame, a `datasets.Dataset`, an Arrow table or a dict of columns. Iterating one gives no texts."""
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
        return Sheet(list(map(str, data.columns)), [_plain(column) for _, column in cells.items()])
    if hasattr(data, "columns") and hasattr(data, "to_arrow"):
        return from_arrow(data.to_arrow())
    if not isinstance(data, Mapping):
        return None
    columns = [[cells] if isinstance(cells, str) or not hasattr(cells, "__len__") else cells for cells in data.values()]
    if len(set(map(len, columns))) != 1:
        raise PlantedError("The data's columns differ in length, or there are none. Give a list of texts.")
    return Sheet(list(map(str, data)), list(map(_plain, columns)))


def rows_of(texts: Any) -> list[Row]:
    """The texts exactly as they are given: one, several, pairs, or a table's text columns."""
    if (sheet := sheet_of(texts)) is not None:
        with about("The table"):
            texts = zip(*(sheet[name] for name in text_columns(sheet, None)), strict=True)
    elif isinstance(texts, pa.Array | pa.ChunkedArray | np.ndarray):
        texts = texts.tolist() if isinstance(texts, np.ndarray) else texts.to_pylist()
    rows = []
    for index, text in enumerate(texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]):
        parts = tuple(text) if isinstance(text, list | tuple) else (text,)
        if len(parts) > 2 or not parts or not all(isinstance(part, str) for part in parts):
            raise PlantedError(f"Text {index} is {text!r:.60}. Give a string, or a pair of strings.")
        if (length := max(map(len, parts))) > MAX_CHARACTERS:
            raise too_long(f"Text {index}", length)
        if any(_BROKEN.search(part) for part in parts):
            raise PlantedError(f"Text {index} holds a broken character. Mend it.")
        rows.append(Row(tuple(map(str, parts))))
    return rows


def _plain(cells: Any) -> list[Any]:
    return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
