"""Rows that a stray quote has drawn into one text."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from planted.data.grids import Grid

_SAMPLE = 2000  # rows, whose cells show the columns of classes
_LIKE_ROWS = 0.75  # of a text's lines
_MANY_LINES = 5  # for a text in a file of one column, where nothing else can tell


def swallowed_rows(grid: Grid, delimiter: str, width: int) -> Iterator[tuple[int, int]]:
    """Yields the first line and the number of lines of each quoted text whose lines look like rows of the table.

    They do if they have other rows' values where a column of classes would be.
    """
    classes = _classes(grid, width)
    for place, column in enumerate(grid.columns):
        is_suspect = pc.match_substring(column, "\n")
        if width > 1 and pc.any(is_suspect).as_py():
            is_suspect = pc.and_(is_suspect, pc.match_substring(column, delimiter))
        for row in np.flatnonzero(is_suspect.fill_null(False).to_numpy()).tolist():
            cells = grid.cells(row)
            lines = delimiter.join(cells).replace("\r\n", "\n").split("\n")
            parted = [line.split(delimiter) for line in lines if line.strip(delimiter)]
            if len(lines) >= _MANY_LINES if width < 2 else _are_rows(parted, cells, place, classes, width):
                yield int(grid.lines[row]), len(lines)


def _classes(grid: Grid, width: int) -> dict[int, set[str]]:
    """Returns the values of each column that has few, by its place."""
    classes = {}
    for place, column in enumerate(grid.columns[:width]):
        cells = [cell.strip() for cell in column[:_SAMPLE].to_pylist() if cell is not None and "\n" not in cell]
        if len(set(cells)) <= len(cells) / 2 + 1:
            classes[place] = set(cells) - {""}
    return classes


def _are_rows(
    lines: list[list[str]], cells: list[str], text_place: int, classes: dict[int, set[str]], width: int
) -> bool:
    """Says whether most of a row's lines have a known class. Places after the text count from a line's end."""
    has_class = np.zeros(len(lines), dtype=bool)
    for place in set(range(min(width, len(cells)))) - {text_place}:
        index = place if place < text_place else place - width
        values = [line[index].strip() if len(line) >= width else "" for line in lines]
        known = classes.get(place, set())
        repeated = {value for value, count in Counter(values).items() if value and count > 1}
        if cells[place].strip() in repeated:
            known = known | repeated
        has_class |= [value in known for value in values]
    return bool(has_class.sum() >= max(2, _LIKE_ROWS * len(lines)))
