"""Label columns that hold a list of labels or a quantity, rather than one class."""

import re
from collections import Counter
from typing import Any

from planted.data.labels import NUMBER, class_names, spell
from planted.data.rows import Problem
from planted.data.spellings import Spellings
from planted.errors import PlantedError

_MAX_FRACTIONAL_CLASSES = 20  # numbers with fractions that have more different values than this are no classes
_EMPTY_CELLS = (None, "")
_ITEM = r"""[\d.][\d.e+-]*+|'[^']*+'|"[^"]*+\""""  # a number, or a string in either kind of quotes
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[\s,]*+)*+\]")

Values = list[tuple[float, ...] | None]  # for each row a value for each output, or None if it has no label


def problem_of(cells: list[Any]) -> Problem:
    """Returns what a label column holds: `classes`, lists of labels (`multi_label`), or numbers (`regression`)."""
    # Lists cannot go into a set, so the cells are told apart by their repr.
    cell_of_repr = {repr(cell): cell for cell in cells if cell not in _EMPTY_CELLS}
    distinct = list(cell_of_repr.values())
    if _are_lists(distinct):
        return "multi_label"
    if len(distinct) > _MAX_FRACTIONAL_CLASSES and _are_quantities(distinct):
        return "regression"
    return "classes"


def _are_lists(cells: list[Any]) -> bool:
    """Says whether any cell is a list, or else whether all spell out lists and one of those has several items."""
    if any(isinstance(cell, list) for cell in cells):
        return True
    longest = 0
    for cell in cells:
        items = _parse_list(cell)
        if items is None:
            return False
        longest = max(longest, len(items))
    return longest > 1


def _are_quantities(cells: list[Any]) -> bool:
    """Says whether all cells that are not missing are numbers, some have fractions, and they are no codes."""
    spellings = Spellings(cells)
    has_fractions = False
    for cell in cells:
        name = spellings.name(cell)
        if not name:
            continue
        if not NUMBER.fullmatch(name):
            return False
        if "." in name:
            has_fractions = True
    return has_fractions and not spellings.has_codes


def read_values(
    cells: list[Any], problem: Problem, column: str, declared: list[str] | None, missing: list[str] | None
) -> tuple[list[str], Values]:
    """Reads a column of numbers or of lists. Returns the names of the outputs, and each row's values.

    A list of labels becomes 1 or 0 for each label. Equally long lists of 0 and 1 are such values already. `declared`
    holds the labels' names if the file states them, and `missing` the spellings that the user says mean no value.
    """
    if problem == "regression":
        return [column], _read_numbers(cells, missing)

    lists = _read_lists(cells)
    counts: Counter[str] = Counter()
    for items in lists:
        counts.update(items or ())
    for name in counts:
        if NUMBER.fullmatch(name) and "." in name:
            raise PlantedError(f"the lists in '{column}' hold fractions, such as {name}. Give labels, or 1 and 0.")
    if not counts:
        raise PlantedError(f"every list in '{column}' is empty. Name another column as 'label'.")

    lengths = {len(items) for items in lists if items is not None}
    are_indicators = set(counts) <= {"0", "1"} and len(lengths) == 1 and max(lengths) > 1
    if are_indicators:
        return declared or _numbered(max(lengths)), [_as_floats(items) for items in lists]
    if declared:  # the lists hold the indices of the declared labels
        indices = _numbered(len(declared))
        return declared, [_indicators(items, indices) for items in lists]
    names = class_names(counts, None)
    return names, [_indicators(items, names) for items in lists]


def _read_numbers(cells: list[Any], missing: list[str] | None) -> Values:
    """Returns each cell's number as a tuple of one value, or None if it holds no number."""
    name_of = spell if missing is None else Spellings(cells, missing).name
    values: Values = []
    for cell in cells:
        name = name_of(cell)
        if name and NUMBER.fullmatch(name):
            values.append((float(name),))
        else:
            values.append(None)
    return values


def _read_lists(cells: list[Any]) -> list[list[str] | None]:
    """Returns each cell's list of labels, or None if the cell is empty. Refuses a cell that holds anything else."""
    lists = []
    for number, cell in enumerate(cells, start=1):
        items = _parse_list(cell)
        if items is None and cell not in _EMPTY_CELLS:
            raise PlantedError(
                f"the label of row {number} is {cell!r:.60}, and others are lists. Make all of them lists."
            )
        lists.append(items)
    return lists


def _parse_list(cell: Any) -> list[str] | None:
    """Returns the labels in a list, or in a string as JSON, Python or NumPy write a list. Else it returns None."""
    if isinstance(cell, list):
        items = cell
    elif isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        items = [_unquoted(item) for item in re.findall(_ITEM, cell)]
    else:
        return None
    names = [spell(item) for item in items]
    return [name for name in names if name]


def _unquoted(item: str) -> str:
    """Returns a list's item without its quotes, or without the point that NumPy writes after a whole number."""
    if item[0] in "'\"":
        return item[1:-1]
    return item.removesuffix(".")


def _numbered(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def _as_floats(items: list[str] | None) -> tuple[float, ...] | None:
    if items is None:
        return None
    return tuple(float(item) for item in items)


def _indicators(items: list[str] | None, names: list[str]) -> tuple[float, ...] | None:
    """Returns 1 for each of the names that is among a row's items, in any case, and 0 for the others."""
    if items is None:
        return None
    present = {item.casefold() for item in items}
    return tuple(float(name.casefold() in present) for name in names)
