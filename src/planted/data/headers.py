"""Which line of a grid is its header, if any is."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from planted.data.columns import USUAL_NAMES
from planted.data.labels import NUMBER, is_marker, spell
from planted.data.sheet import column_key

Line = tuple[int, Sequence[Any]]  # the line's number, and its cells
Cells = list[str | None]

_TITLES = 4  # the most lines of a table's own width that are looked for above its header
_NAMES = re.compile(  # they mark a header, and choose no column
    "id|index|title|post|feedback|description|question|answer|utterance|phrase|headline|document|input|prompt|response"
    "|rating|score|stars|topic|intent|emotion|polarity|source|split|(.*(text|label).*)"
)


def holds(cell: Any) -> bool:
    return cell is not None and str(cell).strip() != ""


def named(cells: Sequence[Any], names: Collection[str]) -> int:
    return sum(column_key(str(cell)[:200]) in names for cell in cells if cell is not None)


def first_of_table(head: list[Line], names: Collection[str]) -> int:
    """The first line that is as wide as most rows are, unless a title of that width stands above a known header."""
    widths = [sum(map(holds, cells)) for _, cells in head]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    known = [named(cells, names) for _, cells in head[:20]]
    wide = next(at for at, width in enumerate(widths) if width >= usual)
    if max(known) >= 2:
        return next(at for at, count in enumerate(known) if count >= 2)
    # One known word proves less: in a later line it may be a text or a label.
    return next((at for at, count in enumerate(known[: wide + 1]) if count and widths[at] >= usual - 1), wide)


def find_header(head: list[Line], names: Collection[str]) -> tuple[int, bool]:
    """The place of the table's first line, and whether that is a header.

    Without a known name, the columns of numbers and of classes tell: a header does not fit into them, and data does.
    """
    at = first_of_table(head, names)
    rows = [[spell(str(cell)[:200]) if holds(cell) else None for cell in cells] for _, cells in head[at:]]
    if _starts_with_known_header(rows, names):
        return at, True
    below_titles = _known_header_below_titles(rows, names)
    if below_titles is not None:
        return at + below_titles, True
    if _starts_with_data(rows):
        return at, False
    return at + _last_line_above_data(rows), True


def _starts_with_known_header(rows: list[Cells], names: Collection[str]) -> bool:
    first = rows[0]
    has_users_name = named(first, set(names) - USUAL_NAMES) > 0
    has_usual_name = named(_unique_cells(first, rows), names) > 0
    is_numbered_by_pandas = first == [str(place) for place in range(len(first))]
    return has_users_name or has_usual_name or is_numbered_by_pandas


def _known_header_below_titles(rows: list[Cells], names: Collection[str]) -> int | None:
    if len(rows) <= 2 * _TITLES:
        return None
    for place, row in enumerate(rows[: _TITLES + 1]):
        unique = _unique_cells(row, rows)
        if len(unique) > 1 and named(unique, names) and _could_name(row):
            return place
    return None


def _starts_with_data(rows: list[Cells]) -> bool:
    first, tests = rows[0], _regular(rows[1:])
    if _has_common_name(_unique_cells(first, rows)):
        return False
    if tests:
        return all(place < len(first) and fits(first[place]) for place, fits in tests.items())
    return any(is_sentence(cell) and str(cell)[-1] not in "?:" for cell in first)


def _last_line_above_data(rows: list[Cells]) -> int:
    """Returns the place of the line above the first that fits a column, if it could be a header, and else 0."""
    tests = _regular(rows[_TITLES + 1 :])
    for place, row in enumerate(rows[: _TITLES + 2]):
        if any(column < len(row) and fits(row[column]) for column, fits in tests.items()):
            return place - 1 if place and _could_name(rows[place - 1]) else 0
    return 0


def _unique_cells(row: Cells, rows: list[Cells]) -> Cells:
    """A word that recurs in its column is a label, whatever it says. Repeats of the first row do not count."""
    others = [other for other in rows if other not in (rows[0], row)]
    return [cell for place, cell in enumerate(row) if all(other[place : place + 1] != [cell] for other in others)]


def is_sentence(cell: str | None) -> bool:
    return len((cell or "").split()) > 4


def _has_common_name(cells: Cells) -> bool:
    return any(cell and len(cell.split()) < 3 and _NAMES.fullmatch(column_key(cell)) for cell in cells)


def _could_name(cells: Cells) -> bool:
    return all(cell and len(cell.split()) < 4 and not (NUMBER.fullmatch(cell) or is_marker(cell)) for cell in cells)


def _regular(rows: list[Cells]) -> dict[int, Callable[[str | None], bool]]:
    """For each column of numbers or of a few classes, a test of whether a cell could stand in it."""
    tests: dict[int, Callable[[str | None], bool]] = {}
    for place in range(max(map(len, rows), default=0)):
        cells = (row[place] for row in rows if place < len(row))
        counts = Counter(cell.casefold() for cell in cells if cell and not is_marker(cell))
        if counts.total() < max(len(rows) / 2, 2):
            continue
        if all(map(NUMBER.fullmatch, counts)):
            tests[place] = lambda cell: not cell or is_marker(cell) or bool(NUMBER.fullmatch(cell))
        elif len(counts) <= counts.total() / 2 and sum(count == 1 for count in counts.values()) <= 1:
            tests[place] = _among(counts)
    return tests


def _among(known: Collection[str]) -> Callable[[str | None], bool]:
    return lambda cell: not cell or is_marker(cell) or cell.casefold() in known
