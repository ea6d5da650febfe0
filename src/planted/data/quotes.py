"""Rows that a stray quote has drawn into one text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from planted.data.headers import Line
from planted.errors import PlantedError

_SAMPLE = 2000
_SURE = 4  # lines. Fewer can look like rows by chance.


def quotes_are_text(lines: Iterable[Line]) -> bool:
    """Many TSV files know no quoting. Each line then is a whole row, and some quotes do not pair up."""
    width, stray = 0, False
    for _, cells in lines:
        if len(cells) < width:
            return False
        width = len(cells)
        stray = stray or any(cell.startswith('"') and not re.fullmatch(r'"(?:[^"]|"")*+"', cell) for cell in cells)
    return stray


def freed(lines: Iterable[Line], delimiter: str, warnings: list[str]) -> Iterator[Line]:
    """A quoted text is taken apart if its lines are rows: they have other rows' values in a column of classes."""
    sample = list(islice(rest := iter(lines), _SAMPLE))
    plain = [cells for _, cells in sample if not any("\n" in cell for cell in cells)]
    width = Counter(map(len, plain)).most_common(1)[0][0] if plain else 0
    columns = ([cells[at].strip() for cells in plain if len(cells) == width] for at in range(width))
    classes = {at: set(each) - {""} for at, each in enumerate(columns) if len(set(each)) <= len(each) / 2 + 1}
    quoting = any(delimiter in cell for cells in plain for cell in cells)  # whatever wrote the file knows quotes
    for number, cells in chain(sample, rest):
        if width < 2 and (count := sum(cell.count("\n") for cell in cells)) >= _SURE:
            warnings.append(_one_text(number, count))
        long = [at for at, cell in enumerate(cells) if "\n" in cell and delimiter in cell]
        if not long or width < 2:
            yield number, cells
            continue
        written = delimiter.join(f'"{cell}"' if at in long else cell for at, cell in enumerate(cells))
        rows = [line.split(delimiter) for line in written.replace("\r\n", "\n").split("\n")]
        whole = [False] * len(filled := [row for row in rows if any(row)])
        for at in (at for at in range(min(width, len(cells))) if at not in long):
            own = [row[at - width * (at > long[0])].strip() if len(row) >= width else "" for row in filled]
            repeated = {cell for cell, count in Counter(own).items() if cell and count > 1}
            known = classes.get(at, set()) | (repeated if cells[at].strip() in repeated else set())
            whole = [before or cell in known for before, cell in zip(whole, own, strict=True)]
        if sum(whole) < max(2, 0.75 * len(whole)):
            yield number, cells
        elif delimiter != "\t" and (len(whole) < _SURE or (quoting and len(whole) < 2 * _SURE)):
            warnings.append(_one_text(number, len(rows) - 1))
            yield number, cells
        elif max(map(len, rows)) > width:
            raise PlantedError(
                f"the row at line {number} has a stray quote, which takes in {len(rows) - 1} more. Put such a text in "
                'quotes, and write " as "".'
            )
        else:
            warnings.append(
                f"lines {number} to {number + len(rows) - 1} stand between quotes, and are read as the rows that they "
                "seem to be. If they are one text, save the table as JSON lines"
            )
            yield from enumerate(rows, number)


def _one_text(number: int, more: int) -> str:
    return f'lines {number} to {number + more} are read as one text. If they are rows, write their quotes as ""'
