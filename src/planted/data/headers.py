"""Which line of a grid is its header, if any is."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from planted.data.columns import USUAL_NAMES
from planted.data.labels import NUMBER, is_marker, spell
from planted.data.sheet import column_key

Line = tuple[int, Sequence[Any]]  # the line's number, and its cells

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
    first, plain = rows[0], [row for row in rows[1:] if row != rows[0]]

    def unique(row: list[str | None]) -> list[str | None]:
        """A word that recurs in its column is a label, whatever it says."""
        return [
            cell
            for place, cell in enumerate(row)
            if not any(each[place : place + 1] == [cell] for each in plain if each != row)
        ]

    if (
        named(first, set(names) - USUAL_NAMES)
        or named(unique(first), names)
        or first == list(map(str, range(len(first))))
    ):  # pandas numbers its columns
        return at, True
    for place, row in enumerate(rows[: _TITLES + 1]):
        if (
            len(rows) > 2 * _TITLES
            and len(row) > 1
            and named(unique(row), names)
            and _could_name(row)
            and len(unique(row)) > 1
        ):
            return at + place, True
    tests = _regular(rows[1:])
    fitting = all(place < len(first) and fits(first[place]) for place, fits in tests.items())
    if (
        fitting
        and not _usual(unique(first))
        and (tests or any(is_sentence(cell) and str(cell)[-1] not in "?:" for cell in first))
    ):
        return at, False
    tests = _regular(rows[_TITLES + 1 :])
    odd = [all(place >= len(row) or not fits(row[place]) for place, fits in tests.items()) for row in rows]
    last = next((place for place, each in enumerate(odd[: _TITLES + 2]) if not each), 0) - 1
    return at + last * (last > 0 and _could_name(rows[last])), True


def is_sentence(cell: str | None) -> bool:
    return len((cell or "").split()) > 4


def _usual(cells: list[str | None]) -> bool:
    return any(cell and len(cell.split()) < 3 and _NAMES.fullmatch(column_key(cell)) for cell in cells)


def _could_name(cells: list[str | None]) -> bool:
    return all(cell and len(cell.split()) < 4 and not (NUMBER.fullmatch(cell) or is_marker(cell)) for cell in cells)


def _regular(rows: list[list[str | None]]) -> dict[int, Callable[[str | None], bool]]:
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
