"""Delimited text and worksheets: finding the delimiter, the header and the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from planted.data.columns import Sheet, column_key
from planted.errors import PlantedError

_HEAD = 200
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}

Line = tuple[int, Sequence[Any]]  # the line's number, and its cells


def read_delimited(raw: bytes, encoding: str, names: Collection[str], exact: bool = False) -> Sheet:
    """`names` are column names whose presence marks the header. `exact` keeps a cell's first spaces and line ends."""
    csv.field_size_limit(2**31 - 1)

    def lines(delimiter: str, strict: bool = True, **options: Any) -> Iterator[Line]:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="" if exact else None)
        kept = (line for line in text if line != "\x1a")  # the end-of-file mark of old Windows programs
        reader = csv.reader(kept, delimiter=delimiter, strict=strict, skipinitialspace=not exact, **options)
        number = 1
        try:
            for cells in reader:
                if not (number == 1 and re.fullmatch("sep=.", delimiter.join(cells))):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise PlantedError(
                f'the row at line {number} has a stray quote ({error}). Put such a text in quotes, and write " as "".'
            ) from error

    def fit(delimiter: str) -> tuple[bool, bool, int, int]:
        head = list(islice(_filled(lines(delimiter, strict=False)), _HEAD))
        if not head:
            return False, False, 0, 0
        at = _find_header(head, names)
        header = head[at][1]
        agreeing = sum(len(cells) == len(header) for _, cells in head[at:])
        return _named(header, names) > 0, len(header) > 1, -at, agreeing

    delimiter = max(_DELIMITERS, key=fit)
    options: dict[str, Any] = {}
    if delimiter == "\t" and _quotes_are_text(_filled(lines("\t", quoting=csv.QUOTE_NONE))):
        options = {"quoting": csv.QUOTE_NONE}
    sheet = from_grid(lines(delimiter, **options), names)
    sheet.notes.insert(0, f"read as {encoding}, with {_DELIMITERS[delimiter]} between the cells")
    return sheet


def _quotes_are_text(lines: Iterable[Line]) -> bool:
    """Many TSV files know no quoting. Each line then is a whole row, and some quotes do not pair up."""
    width, stray = 0, False
    for _, cells in lines:
        if len(cells) < width:
            return False
        width = len(cells)
        stray = stray or any(cell.startswith('"') and not re.fullmatch(r'"(?:[^"]|"")*"', cell) for cell in cells)
    return stray


def read_workbook(raw: bytes, sheet_name: str | None, names: Collection[str]) -> Sheet:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise PlantedError(
            f"it is no readable xlsx workbook ({error}). Unzip it, or save it as xlsx or CSV."
        ) from error

    def lines(title: str) -> Iterator[Line]:
        book[title].reset_dimensions()  # some programs store a wrong size, which would cut the rows short
        for number, cells in enumerate(book[title].iter_rows(values_only=True), start=1):
            yield number, [_unescape(cell) if isinstance(cell, str) else cell for cell in cells]

    heads = {sheet.title: list(islice(_filled(lines(sheet.title)), _HEAD)) for sheet in book.worksheets}
    titles = [title for title, head in heads.items() if head]
    if sheet_name is not None:
        chosen = [title for title in titles if column_key(title) == column_key(sheet_name)]
    else:
        tables = [title for title in titles if _named(heads[title][_find_header(heads[title], names)][1], names)]
        chosen = tables or titles
    if len(chosen) != 1:
        raise PlantedError(f"its sheets with content are: {', '.join(titles) or 'none'}. Name one as 'sheet'.")
    sheet = from_grid(lines(chosen[0]), names)
    sheet.notes.insert(0, f"read the sheet '{chosen[0]}'")
    return sheet


def _unescape(text: str) -> str:
    return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)


def from_grid(lines: Iterable[Line], names: Collection[str]) -> Sheet:
    rows = _filled(lines)
    head = list(islice(rows, _HEAD))
    if not head:
        raise PlantedError("it is empty. It needs a header and a row for each text.")
    at = _find_header(head, names)
    header = ["" if cell is None else " ".join(str(cell).lstrip("\ufeff").split()) for cell in head[at][1]]
    notes = [f"passed over {at} line(s) above the header"] if at else []
    columns: list[list[Any]] = [[] for _ in header]
    repeats = 0
    for number, cells in chain(head[at + 1 :], rows):
        if any(map(_holds, cells[len(header) :])):
            raise PlantedError(
                f"line {number} has {len(cells)} cells, but the header has {len(header)}. Name every column, and put "
                "a text that holds the delimiter in quotes."
            )
        if all(str(cell or "").strip("\ufeff ") == name for cell, name in zip(cells, header, strict=False)):
            repeats += 1
            continue
        for column, cell in zip_longest(columns, cells[: len(header)]):
            column.append(cell)
    if repeats:
        notes.append(f"passed over {repeats} repeat(s) of the header")
    kept = [index for index, name in enumerate(header) if name or any(map(_holds, columns[index]))]
    return Sheet([header[index] or f"column {index + 1}" for index in kept], [columns[index] for index in kept], notes)


def _holds(cell: Any) -> bool:
    return cell is not None and str(cell).strip() != ""


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if any(map(_holds, line[1])))


def _named(cells: Sequence[Any], names: Collection[str]) -> int:
    return sum(column_key(str(cell)) in names for cell in cells if cell is not None)


def _find_header(head: list[Line], names: Collection[str]) -> int:
    """The first line that is as wide as most rows are, unless a title of that width stands above a known header."""
    widths = [sum(map(_holds, cells)) for _, cells in head]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    known = [_named(cells, names) for _, cells in head[:20]]
    wide = next(at for at, width in enumerate(widths) if width >= usual)
    if max(known) >= 2:
        return next(at for at, count in enumerate(known) if count >= 2)
    # One known word proves less: in a later line it may be a text or a label.
    return next((at for at, count in enumerate(known[: wide + 1]) if count and widths[at] >= usual - 1), wide)
