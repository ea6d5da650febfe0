"""The table within a grid of cells, such as a CSV file or a worksheet: its header, and the rows that hold data."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.data.headers import Line, find_header, first_of_table, is_sentence, named
from planted.data.sheet import Sheet, as_column
from planted.errors import PlantedError

HEAD = 200  # rows, from which the header is found
_ROWS = pa.list_(pa.string())
_RULE = re.compile(r"\s*-{2,}\s*")  # SQL clients draw one below the header


class Reading(NamedTuple):
    """How to read a file."""

    names: Collection[str]  # column keys that mark a header
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None  # its line's number, or 0 for none
    exact: bool = False  # keeps a cell's first spaces and line ends
    marks: str | None = None  # the column of spans that the user named


@dataclass(frozen=True)
class Grid:
    """Rows of any widths, as a column of texts for each place in a row. A place that a row lacks is null."""

    columns: list[pa.ChunkedArray]
    widths: np.ndarray
    lines: np.ndarray  # the line of the file on which each row starts

    @classmethod
    def of(cls, batches: Iterable[Sequence[Sequence[str | None]]], most_columns: int, counts_line_ends: bool) -> "Grid":
        """Takes the rows a batch at a time. With `counts_line_ends`, a row has a further line for each in its cells.

        A row's cells beyond `most_columns` are joined into one, so that one broken line cannot take all memory.
        """
        tables, widths = [], [np.zeros(0, dtype=int)]
        for batch in batches:
            rows = pa.array(batch, _ROWS)
            starts, lengths = rows.offsets.to_numpy()[:-1], rows.value_lengths().to_numpy()
            cells = {}
            for place in range(np.clip(lengths.max(), 1, most_columns)):
                cells[str(place)] = rows.values.take(pa.array(starts + place, mask=lengths <= place))
            if lengths.max() > most_columns:
                cells["rest"] = pc.binary_join(pc.list_slice(rows, most_columns), "")
            tables.append(pa.table(cells))
            widths.append(lengths)
        columns = pa.concat_tables(tables, promote_options="default").columns if tables else []
        heights = np.ones(sum(map(len, widths)), dtype=int)
        for column in columns if counts_line_ends else ():
            heights += pc.count_substring(column, "\n").fill_null(0).to_numpy()
        return cls(columns, np.concatenate(widths), np.cumsum(heights) - heights + 1)

    @cached_property
    def is_filled(self) -> np.ndarray:
        """Says for each row whether it holds anything."""
        return reduce(np.logical_or, map(_hold, self.columns), np.zeros(len(self.widths), dtype=bool))

    def cells(self, row: int) -> list[Any]:
        return [column[row].as_py() for column in self.columns[: self.widths[row]]]

    def head(self, first_line: int | None = None) -> list[Line]:
        """Returns the first rows that hold anything, each after its line's number."""
        rows = np.flatnonzero(self.is_filled & (self.lines >= (first_line or 0)))
        return [(int(self.lines[row]), self.cells(row)) for row in rows[:HEAD].tolist()]


def table_in(grid: Grid, how: Reading, typed_columns: Sequence[Sequence[Any]] = ()) -> Sheet:
    """Returns the rows below the header, without blank ones and repeats of it.

    `typed_columns` has the grid's cells as they were before they became texts, if they had types.
    """
    head = grid.head(how.header)
    if not head:
        raise PlantedError("it is empty. It needs a header and a row for each text.")
    at, has_header = find_header(head, how.names) if how.header is None else (0, how.header > 0)
    first_line, first_cells = head[at]
    if has_header:
        header = [" ".join((cell or "").lstrip("\ufeff").split()) for cell in first_cells]
    else:
        header = [""] * (max(len(cells) for _, cells in head) if how.header == 0 else len(first_cells))

    is_data = grid.is_filled & (grid.lines >= first_line + has_header)
    _refuse_wide_rows(grid, is_data, len(header), "header" if has_header else "first row")
    is_repeat = is_data & _repeats(grid, header) if has_header else np.zeros_like(is_data)
    is_data &= ~is_repeat
    for row in np.flatnonzero(is_data & (grid.lines <= first_line + 1)).tolist():
        is_data[row] = not all(_RULE.fullmatch(cell or "") for cell in grid.cells(row))

    names, columns = [], []
    for place, name in enumerate(header):
        if name or not has_header or _hold(grid.columns[place])[is_data].any():
            names.append(name or f"column {place + 1}")
            columns.append(_kept_cells(grid.columns[place], typed_columns[place] if typed_columns else None, is_data))
    sheet = Sheet(pa.table(columns, names), headless=not has_header)
    if at:
        sheet.notes.append(f"passed over {at} line(s) above the {'header' if has_header else 'rows'}")
    if is_repeat.any():
        sheet.notes.append(f"passed over {is_repeat.sum()} repeat(s) of the header")
    if how.header is None:
        sheet.warnings += _doubts_about_header(head, at, header if has_header else None, how.names)
    return sheet


def _kept_cells(texts: pa.ChunkedArray, typed: Sequence[Any] | None, is_kept: np.ndarray) -> pa.ChunkedArray:
    """Returns some of a column's cells. If they lie together, as they mostly do, none is copied."""
    rows = np.flatnonzero(is_kept)
    if typed is not None:
        return as_column([typed[row] for row in rows.tolist()])
    if len(rows) and rows[-1] - rows[0] < len(rows):
        return texts.slice(rows[0], len(rows))
    return texts.filter(is_kept)


def _hold(column: pa.ChunkedArray) -> np.ndarray:
    """Says for each cell whether it holds more than spaces, or the mark with which old programs end a file."""
    return pc.match_substring_regex(column, r"[^\s\pZ\x1a]").fill_null(False).to_numpy()


def _repeats(grid: Grid, header: list[str]) -> np.ndarray:
    """Says for each row whether it is the header again, as where files were joined."""
    is_header = np.ones(len(grid.widths), dtype=bool)
    for place, name in enumerate(header):
        rows = np.flatnonzero(is_header & (grid.widths > place))
        chunks = grid.columns[place].chunks
        is_name = np.concatenate([pc.equal(pc.utf8_trim(chunk.fill_null(""), "\ufeff "), name) for chunk in chunks])
        is_header[rows] = is_name[rows]
    return is_header


def _refuse_wide_rows(grid: Grid, is_data: np.ndarray, width: int, measure: str) -> None:
    """Refuses a row that holds something beyond the table's width. `measure` names the row that set that."""
    overflows = reduce(np.logical_or, map(_hold, grid.columns[width:]), np.zeros_like(is_data))
    for row in np.flatnonzero(is_data & overflows):
        raise PlantedError(
            f"line {grid.lines[row]} has {grid.widths[row]} cells, but the {measure} has {width}. Name every column, "
            "and put a text that holds the delimiter in quotes."
        )


def _doubts_about_header(head: list[Line], at: int, header: list[str] | None, names: Collection[str]) -> list[str]:
    """Returns a warning if the table's first line, `head[at]`, may have been misjudged."""
    line, _ = head[at]
    if header is None or at > first_of_table(head, names):
        taken = "looks like data, and is read as a row" if header is None else "is taken for the header"
        return [f"line {line} {taken}. Give the header's line as 'header' (--header), or 0 for none"]
    if not named(header, names) and any(map(is_sentence, header)):
        return [f"line {line} is taken for the header. If it is a row, set 'header' (--header) to 0"]
    return []
