"""Label columns that hold a list of labels or a quantity, rather than one class."""

import re
from collections import Counter
from typing import Any

from planted.data.labels import NUMBER, class_names, spell
from planted.data.rows import Problem
from planted.data.spellings import Spellings
from planted.errors import PlantedError

_MANY = 20  # numbers with fractions that have more different values than this are no classes
_ITEM = r"""[\d.][\d.e+-]*+|'[^']*+'|"[^"]*+\""""
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[\s,]*+)*+\]")

Values = list[tuple[float, ...] | None]


def problem_of(cells: list[Any]) -> Problem:
    distinct = {repr(cell): cell for cell in cells if cell not in (None, "")}.values()
    lists = list(map(_listed, distinct))
    if any(isinstance(cell, list) for cell in distinct) or (
        None not in lists and any(len(each or "") > 1 for each in lists)
    ):
        return "multi_label"
    if len(distinct) <= _MANY:
        return "classes"
    found = Spellings(distinct)
    numbers = list(filter(None, map(found.name, distinct)))
    fractions = all(map(NUMBER.fullmatch, numbers)) and any("." in name for name in numbers)
    return "regression" if fractions and not found.has_codes else "classes"


def read_values(
    cells: list[Any], problem: Problem, column: str, declared: list[str] | None, missing: list[str] | None
) -> tuple[list[str], Values]:
    """The names of the outputs, and each row's values. Equally long lists of 0 and 1 are values already."""
    if problem == "regression":
        numbers = map(spell if missing is None else Spellings(cells, missing).name, cells)
        return [column], [(float(name),) if name and NUMBER.fullmatch(name) else None for name in numbers]
    lists = [None if cell in (None, "") else _listed(cell) for cell in cells]
    for number, (cell, each) in enumerate(zip(cells, lists, strict=True), start=1):
        if each is None and cell not in (None, ""):
            raise PlantedError(
                f"the label of row {number} is {cell!r:.60}, and others are lists. Make all of them lists."
            )
    counts = Counter(name for each in lists for name in each or ())
    if soft := [name for name in counts if NUMBER.fullmatch(name) and "." in name]:
        raise PlantedError(f"the lists in '{column}' hold fractions, such as {soft[0]}. Give labels, or 1 and 0.")
    sizes = {len(each) for each in lists if each is not None}
    if set(counts) <= {"0", "1"} and len(sizes) == 1 and (size := sizes.pop()) > 1:
        return declared or list(map(str, range(size))), [(each and tuple(map(float, each))) or None for each in lists]
    if not counts:
        raise PlantedError(f"every list in '{column}' is empty. Name another column as 'label'.")
    names = list(map(str, range(len(declared)))) if declared else class_names(counts, None)
    held = [None if each is None else {name.casefold() for name in each} for each in lists]
    return declared or names, [
        None if has is None else tuple(float(n.casefold() in has) for n in names) for has in held
    ]


def _listed(cell: Any) -> list[str] | None:
    """A list, also as JSON, Python or NumPy would write it into a CSV file."""
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        cell = [each[1:-1] if each[0] in "'\"" else each.removesuffix(".") for each in re.findall(_ITEM, cell)]
    return list(filter(None, map(spell, cell))) if isinstance(cell, list) else None
