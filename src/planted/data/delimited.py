"""CSV and TSV files.

Python's own reader parses them, since it refuses a stray quote. Those of pandas and Arrow drop it without a word, and
DuckDB's may skip the lines that do not fit its guess.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from planted.data.grids import HEAD, Grid, Reading, table_in
from planted.data.headers import Line, first_of_table, holds, named
from planted.data.limits import too_long
from planted.data.quotes import swallowed_rows
from planted.data.sheet import Sheet
from planted.errors import PlantedError

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_LONGEST_CELL = 2**24  # characters. Only the columns that are read as texts have a lower limit.
_BATCH = 2**13  # rows
_SPARE_COLUMNS = 100  # beyond the first row's
_SURE = 4  # lines. Fewer can look like rows by chance.
_PUT_IN_QUOTES = 'Put such a text in quotes, and write " as "".'


@dataclass(frozen=True)
class _Text:
    """A file, and one way to read it."""

    raw: bytes
    encoding: str
    how: Reading
    delimiter: str = ","
    skips_spaces: bool = True  # after a delimiter
    has_quotes: bool = True

    def reader(self, strict: bool) -> Any:
        lines = io.TextIOWrapper(io.BytesIO(self.raw), self.encoding, newline="" if self.how.exact else None)
        quoting: Any = csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.skips_spaces, quoting=quoting, strict=strict
        )

    def has(self, part: str) -> bool:
        return part[0].encode() in self.raw and part in self.raw.decode(self.encoding)


def read_delimited(raw: bytes, encoding: str, how: Reading) -> Sheet:
    """Reads a file whose quotes are doubled or, as Spark and MySQL write them, have a backslash before them."""
    csv.field_size_limit(_LONGEST_CELL)
    text = _Text(raw, encoding, how, skips_spaces=not how.exact)
    try:
        return _read(text)
    except PlantedError:
        if text.has('\\"'):
            doubled = re.sub(r'\\(["\\\n])', lambda found: found[1].replace('"', '""'), raw.decode(encoding))
            with suppress(PlantedError):
                return _read(replace(text, raw=doubled.encode(encoding)))
        raise


def _read(text: _Text) -> Sheet:
    text = max((replace(text, delimiter=delimiter) for delimiter in _DELIMITERS), key=_fit)
    _, header, _ = _start(text)
    if all(cell.startswith(" ") for cell in header[1:]):
        text = replace(text, skips_spaces=True)
    width = len(header)

    unquoted = _grid(replace(text, has_quotes=False), width) if text.delimiter == "\t" and text.has('"') else None
    grid = unquoted if unquoted and _quotes_are_text(unquoted) else _grid(text, width)
    warnings = []
    for first_line, lines in swallowed_rows(grid, text.delimiter, width):
        last_line = first_line + lines - 1
        if unquoted:
            grid = unquoted
            warnings.append(
                f"lines {first_line} to {last_line} stand between quotes and look like rows, so all quotes are read as "
                "text. If they are one text, save the table as JSON lines"
            )
        elif lines >= _SURE and width > 1:
            raise PlantedError(
                f"the row at line {first_line} has a stray quote, which takes in {lines - 1} more. {_PUT_IN_QUOTES} "
                "If they are one text, save the table as JSON lines."
            )
        else:
            warnings.append(
                f'lines {first_line} to {last_line} are read as one text. If they are rows, write their quotes as ""'
            )

    sheet = table_in(grid, text.how)
    sheet.notes.insert(0, f"read as {text.encoding}, with {_DELIMITERS[text.delimiter]} between the cells")
    sheet.warnings += warnings[:5]
    sheet.delimited = True
    return sheet


def _start(text: _Text) -> tuple[int, list[str], list[Line]]:
    """Returns the number of title rows, the table's first row, and the rows from there on among the file's first."""
    reader = text.reader(strict=False)
    head: list[Line] = []
    line = 1
    with suppress(csv.Error):  # the whole reading names the line
        for cells in _without_hint(reader, text.delimiter):
            if line >= (text.how.header or 0) and any(map(holds, cells)):
                head.append((line, cells))
            line = reader.line_num + 1
            if len(head) == HEAD:
                break
    if not head:
        return 0, [], []
    titles = 0 if text.how.header else first_of_table(head, text.how.names)
    return titles, list(head[titles][1]), head[titles:]


def _fit(text: _Text) -> tuple[bool, bool, int, int]:
    """Rates a delimiter by the header that it gives, and then by how many rows are as wide as that."""
    titles, header, rows = _start(text)
    as_wide = sum(len(cells) == len(header) for _, cells in rows)
    return named(header, text.how.names) > 0, len(header) > 1, -titles, as_wide


def _without_hint(rows: Iterator[list[str]], delimiter: str) -> Iterator[list[str]]:
    """Blanks a first line such as `sep=;`, which is meant for Excel."""
    for first in islice(rows, 1):
        yield [] if re.fullmatch("sep=.", delimiter.join(first)) else first
    yield from rows


def _grid(text: _Text, width: int) -> Grid:
    rows = _without_hint(text.reader(strict=True), text.delimiter)
    if width > 1 and (text.has("\\\n") or text.has("\\\r")):
        rows = _rejoined(rows, width)
    try:
        batches = iter(lambda: list(islice(rows, _BATCH)), [])
        return Grid.of(batches, width + _SPARE_COLUMNS, counts_line_ends=True)
    except csv.Error as error:
        line = _line_of_fault(text)
        if "field limit" in str(error):
            raise too_long(f"the text at line {line}") from error
        raise PlantedError(f"the row at line {line} has a stray quote ({error}). {_PUT_IN_QUOTES}") from error


def _line_of_fault(text: _Text) -> int:
    """Returns the line on which the first row that cannot be read starts."""
    reader = text.reader(strict=True)
    line = 1
    with suppress(csv.Error):
        for _ in reader:
            line = reader.line_num + 1
    return line


def _rejoined(rows: Iterable[list[str]], width: int) -> Iterator[list[str]]:
    """Joins the parts of a row that MySQL has written with a backslash before each line end in its text."""
    waiting: list[str] = []
    for cells in rows:
        rest, *later = cells or [""]
        if waiting and len(waiting) + len(later) <= width:
            cells = [*waiting[:-1], f"{waiting[-1][:-1]}\n{rest}", *later]
        elif waiting:
            yield waiting
        waiting = cells if cells and cells[-1].endswith("\\") else []
        if not waiting:
            yield cells
    if waiting:
        yield waiting


def _quotes_are_text(unquoted: Grid) -> bool:
    """Many TSV files know no quoting. No line then is narrower than the one before, and some quotes do not pair up."""
    widths = unquoted.widths[unquoted.is_filled]
    if (widths[1:] < widths[:-1]).any():
        return False
    for column in unquoted.columns:
        opened = column.filter(pc.starts_with(column, '"'))
        if pc.any(pc.invert(pc.match_substring_regex(opened, '^"([^"]|"")*"$'))).as_py():
            return True
    return False
