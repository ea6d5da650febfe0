"""Delimited text and worksheets: finding the delimiter and the rows."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from planted.data.columns import Sheet, column_key
from planted.data.headers import Line, find_header, first_of_table, holds, is_sentence, named
from planted.data.limits import too_long
from planted.data.quotes import freed, quotes_are_text
from planted.errors import PlantedError

_HEAD = 200
_CELL = 2**24  # characters. Only the columns that are read as texts have a lower limit.
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


class Reading(NamedTuple):
    names: Collection[str]  # column keys that mark a header
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None  # its line's number, or 0 for none
    exact: bool = False  # keeps a cell's first spaces and line ends
    marks: str | None = None  # the column of spans that the user named


def read_delimited(raw: bytes, encoding: str, how: Reading) -> Sheet:
    try:
        return _delimited(raw, encoding, how)
    except PlantedError:
        with suppress(PlantedError):  # Spark and MySQL write a quote as \\"
            if (text := raw.decode(encoding)).count('\\"'):
                mended = re.sub(r'\\(["\\\n])', lambda found: found[1].replace('"', '""'), text)
                return _delimited(mended.encode(encoding), encoding, how)
        raise


def _delimited(raw: bytes, encoding: str, how: Reading) -> Sheet:
    csv.field_size_limit(_CELL)

    def lines(delimiter: str, strict: bool = True, skip: bool = True, **options: Any) -> Iterator[Line]:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="" if how.exact else None)
        kept = (line for line in text if line != "\x1a")  # the end-of-file mark of old Windows programs
        reader = csv.reader(kept, delimiter=delimiter, strict=strict, skipinitialspace=skip, **options)
        number = 1
        try:
            for cells in reader:
                if not (number == 1 and re.fullmatch("sep=.", delimiter.join(cells))):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_long(f"the text at line {number}") from error
            raise PlantedError(
                f'the row at line {number} has a stray quote ({error}). Put such a text in quotes, and write " as "".'
            ) from error

    def start(delimiter: str) -> tuple[list[Line], int]:
        found = _filled(lines(delimiter, strict=False, skip=not how.exact))
        head = list(islice((line for line in found if line[0] >= (how.header or 0)), _HEAD))
        return head, first_of_table(head, how.names) if head and not how.header else 0

    def fit(delimiter: str) -> tuple[bool, bool, int, int]:
        head, at = start(delimiter)
        header = head[at][1] if head else ()
        return named(header, how.names) > 0, len(header) > 1, -at, sum(len(c) == len(header) for _, c in head[at:])

    delimiter, warnings = max(_DELIMITERS, key=fit), list[str]()
    head, at = start(delimiter)
    skip = not how.exact or all(cell.startswith(" ") for _, cells in head[at : at + 1] for cell in cells[1:])
    width = len(head[at][1]) if head else 0
    if delimiter == "\t" and quotes_are_text(_filled(_rejoined(lines("\t", quoting=csv.QUOTE_NONE), width))):
        sheet = from_grid(_rejoined(lines(delimiter, skip=skip, quoting=csv.QUOTE_NONE), width), how)
    else:
        sheet = from_grid(_rejoined(freed(lines(delimiter, skip=skip), delimiter, warnings), width), how)
    sheet.notes.insert(0, f"read as {encoding}, with {_DELIMITERS[delimiter]} between the cells")
    sheet.warnings, sheet.delimited = sheet.warnings + warnings[:5], True
    return sheet


def _rejoined(lines: Iterable[Line], width: int) -> Iterator[Line]:
    """Joins the parts of a row that MySQL has written with a backslash before each line end in its text."""
    waiting: Line | None = None
    for number, cells in lines:
        if waiting:
            first_number, (*earlier, broken) = waiting
            rest, *later = cells or [""]
            if len(earlier) + 1 + len(later) <= width and width > 1:
                number, cells = first_number, [*earlier, f"{broken[:-1]}\n{rest}", *later]
            else:
                yield waiting
        waiting = (number, cells) if cells and cells[-1].endswith("\\") else None
        if not waiting:
            yield number, cells
    if waiting:
        yield waiting


def read_workbook(raw: bytes, how: Reading) -> Sheet:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise PlantedError(f"it is no readable xlsx workbook ({error}). Save it as xlsx or CSV.") from error

    def lines(title: str) -> Iterator[Line]:
        book[title].reset_dimensions()  # some programs store a wrong size, which would cut the rows short
        for number, cells in enumerate(book[title].iter_rows(values_only=True), start=1):
            yield number, [_unescape(cell) if isinstance(cell, str) else cell for cell in cells]

    heads = {sheet.title: list(islice(_filled(lines(sheet.title)), _HEAD)) for sheet in book.worksheets}
    titles = [title for title, head in heads.items() if head]
    if how.sheet is not None:
        chosen = [title for title in titles if column_key(title) == column_key(how.sheet)]
    else:
        tables = [
            title for title in titles if named(heads[title][first_of_table(heads[title], how.names)][1], how.names)
        ]
        chosen = tables or titles
    if len(chosen) != 1:
        raise PlantedError(f"its sheets with content are: {', '.join(titles) or 'none'}. Name one as 'sheet'.")
    sheet = from_grid(lines(chosen[0]), how)
    sheet.notes.insert(0, f"read the sheet '{chosen[0]}'")
    return sheet


def _unescape(text: str) -> str:
    return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)


def from_grid(lines: Iterable[Line], how: Reading) -> Sheet:
    rows = (line for line in _filled(lines) if line[0] >= (how.header or 0))
    head = list(islice(rows, _HEAD))
    if not head:
        raise PlantedError("it is empty. It needs a header and a row for each text.")
    at, has_header = find_header(head, how.names) if how.header is None else (0, how.header > 0)
    header = ["" if cell is None else " ".join(str(cell).lstrip("\ufeff").split()) for cell in head[at][1]]
    header = (
        header if has_header else [""] * max(len(cells) for _, cells in head[at : at + 1 + _HEAD * (how.header == 0)])
    )
    sheet, repeats = Sheet([], [[] for _ in header], headless=not has_header), 0
    sheet.notes += [f"passed over {at} line(s) above the {'header' if has_header else 'rows'}"] * bool(at)
    if how.header is None and (not has_header or at > first_of_table(head, how.names)):
        taken = "is taken for the header" if has_header else "looks like data, and is read as a row"
        sheet.warnings.append(
            f"line {head[at][0]} {taken}. Give the header's line as 'header' (--header), or 0 for none"
        )
    elif how.header is None and not named(header, how.names) and any(map(is_sentence, header)):
        sheet.warnings.append(
            f"line {head[at][0]} is taken for the header. If it is a row, set 'header' (--header) to 0"
        )
    for number, cells in chain(head[at + has_header :], rows):
        if any(map(holds, cells[len(header) :])):
            raise PlantedError(
                f"line {number} has {len(cells)} cells, but the {'header' if has_header else 'first row'} has "
                f"{len(header)}. Name every column, and put a text that holds the delimiter in quotes."
            )
        if has_header and all(
            str(cell or "").strip("\ufeff ") == name for cell, name in zip(cells, header, strict=False)
        ):
            repeats += 1
        elif number > head[at][0] + 1 or not all(
            re.fullmatch(r"\s*-{2,}\s*", str(cell)) for cell in cells
        ):  # SQL's rule
            for column, cell in zip_longest(sheet.columns, cells[: len(header)]):
                column.append(cell)
    sheet.notes += [f"passed over {repeats} repeat(s) of the header"] * bool(repeats)
    kept = [at for at, name in enumerate(header) if name or not has_header or any(map(holds, sheet.columns[at]))]
    sheet.names, sheet.columns = [header[at] or f"column {at + 1}" for at in kept], [sheet.columns[at] for at in kept]
    return sheet


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if any(map(holds, line[1])))
