"""Excel's workbooks."""

import io
import re
from collections.abc import Iterable
from itertools import islice, zip_longest
from typing import Any

from planted.data.grids import HEAD, Grid, Reading, table_in
from planted.data.headers import first_of_table, holds, named
from planted.data.sheet import Sheet, column_key
from planted.errors import PlantedError


def read_workbook(raw: bytes, how: Reading) -> Sheet:
    """Reads the sheet that the user named, or else the one that holds a table."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise PlantedError(f"it is no readable xlsx workbook ({error}). Save it as xlsx or CSV.") from error
    title = _chosen_title(book, how)
    rows = list(_rows(book[title]))
    texts = [_as_texts(row) for row in rows]
    grid = Grid.of([texts], max(map(len, rows)), counts_line_ends=False)
    sheet = table_in(grid, how, typed_columns=list(zip_longest(*rows)))
    sheet.notes.insert(0, f"read the sheet '{title}'")
    return sheet


def _chosen_title(book: Any, how: Reading) -> str:
    heads = {}
    for worksheet in book.worksheets:
        filled = (line for line in enumerate(_rows(worksheet), start=1) if any(map(holds, line[1])))
        if head := list(islice(filled, HEAD)):
            heads[worksheet.title] = head
    if how.sheet is not None:
        chosen = [title for title in heads if column_key(title) == column_key(how.sheet)]
    else:
        headers = {title: head[first_of_table(list(head), how.names)][1] for title, head in heads.items()}
        chosen = [title for title, header in headers.items() if named(header, how.names)] or list(heads)
    if len(chosen) != 1:
        raise PlantedError(f"its sheets with content are: {', '.join(heads) or 'none'}. Name one as 'sheet'.")
    return chosen[0]


def _rows(worksheet: Any) -> Iterable[list[Any]]:
    worksheet.reset_dimensions()  # some programs store a wrong size, which would cut the rows short
    for cells in worksheet.iter_rows(values_only=True):
        yield [_unescaped(cell) if isinstance(cell, str) else cell for cell in cells]


def _as_texts(cells: list[Any]) -> list[str | None]:
    return [None if cell is None else str(cell) for cell in cells]


def _unescaped(text: str) -> str:
    """Excel writes a control character as in `_x000D_`."""
    return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)
