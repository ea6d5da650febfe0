"""Labels that a file spells in another form than a name, or a list of names, for each row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from planted.data.columns import LABELS
from planted.data.labels import spell
from planted.data.sheet import Sheet, as_column, column_key
from planted.errors import PlantedError

_YES, _NO = ("1", "true"), ("0", "false")
_UNKNOWN = (None, "-1")
_APPLIES = 0.5  # the score from which a label does
_FEWEST_COLUMNS = 3  # for a guess. Of two such columns, one is more often the label and the other a property.


def read_label_forms(sheet: Sheet) -> None:
    """Turns spaCy's scores for each label, and doccano's labels that are joined by #, into names or lists."""
    for name in [name for name in sheet.names if column_key(name) in (*LABELS, "cats")]:
        cells = sheet[name]
        filled = [cell for cell in cells if cell is not None]
        if filled and all(map(_are_scores, filled)):
            sheet.put(name, _from_scores(cells))
            unknown = sum(bool(cell) and label is None for cell, label in zip(cells, sheet[name], strict=True))
            if unknown:
                sheet.warnings.append(
                    f"{unknown:,} row(s) of '{name}' do not score every label, and are read without labels. Write 0 "
                    "for a label that does not apply"
                )
            if name == "cats" and not sheet.matching("label"):
                sheet.answers = [name]
        elif _are_joined(filled, is_doccano="Comments" in sheet.names):
            sheet.put(name, [cell.split("#") if cell else None for cell in cells])


def _are_scores(cell: Any) -> bool:
    return isinstance(cell, dict) and all(isinstance(score, int | float | None) for score in cell.values())


def _from_scores(cells: list[Any]) -> list[Any]:
    """Gives each row the labels that score a half or more. A single label becomes two classes.

    As in spaCy, a label without a score is unknown, unless the row's class rules it out. In a file that scores only
    the labels that apply, it does not apply.
    """
    rows = [{label: score for label, score in (cell or {}).items() if score is not None} for cell in cells]
    names = {label for scores in rows for label in scores}
    given = [[label for label, score in scores.items() if score >= _APPLIES] for scores in rows]
    are_classes = all(len(labels) <= 1 for labels in given)
    omits_zeros = all(len(labels) == len(scores) for labels, scores in zip(given, rows, strict=True))
    lists: list[list[str] | None] = []
    for labels, scores in zip(given, rows, strict=True):
        is_known = len(scores) == len(names) or omits_zeros or (are_classes and labels)
        lists.append(labels if scores and is_known else None)
    if len(names) == 1:
        [name] = names
        lists = [[f"not {name}"] if labels == [] else labels for labels in lists]
    return _classes_if_single(lists)


def _classes_if_single(lists: list[list[str] | None]) -> list[Any]:
    if all(labels is None or len(labels) == 1 for labels in lists):
        return [labels and labels[0] for labels in lists]
    return lists


def _are_joined(cells: list[Any], is_doccano: bool) -> bool:
    """Says whether cells such as "a#b" are several labels: in doccano's file, or where each part also stands alone."""
    if not all(isinstance(cell, str) for cell in cells):
        return False
    names = set(cells)
    parts = {part for name in names if "#" in name for part in name.split("#")}
    return bool(parts) and "" not in parts and (is_doccano or parts <= names)


def indicator_columns(sheet: Sheet, given: str | None) -> list[str]:
    """Lists the columns that each say with 1 or 0 whether a row has one label, or none if the labels are not so.

    They are those that `given` names with commas between or, without it, all such columns if there are several.
    """
    if given is None:
        columns = [name for name in sheet.names if _is_indicator(sheet, name)]
        return columns if len(columns) >= _FEWEST_COLUMNS else []
    if sheet.matching(given) or "," not in given:
        return []
    columns = [sheet.find(name) for name in given.split(",")]
    for name in columns:
        if not _spellings(sheet[name]) <= {*_YES, *_NO, *_UNKNOWN}:
            raise PlantedError(f"'{name}' holds more than 1 and 0, and so cannot be one of several labels. Name one.")
    return columns


def with_joined_columns(sheet: Sheet, columns: Sequence[str]) -> tuple[Sheet, str]:
    """Returns the sheet with one more column, of each row's labels, and that column's name."""
    flags = [_flags(sheet[name]) for name in columns]
    lists: list[list[str] | None] = []
    for row_flags in zip(*flags, strict=True):
        given = [name for name, flag in zip(columns, row_flags, strict=True) if flag]
        lists.append(None if None in row_flags else given)
    label = ", ".join(columns)
    return replace(sheet, table=sheet.table.append_column(label, as_column(_classes_if_single(lists)))), label


def _flags(cells: list[Any]) -> list[bool | None]:
    """Reads a column of 1 and 0. An empty cell is unknown, unless the column leaves all of its zeros empty."""
    flag_of: dict[str | None, bool] = {name: name in _YES for name in (*_YES, *_NO)}
    if _spellings(cells).isdisjoint(_NO):
        flag_of[None] = False
    return [flag_of.get(_spelling(cell)) for cell in cells]


def _is_indicator(sheet: Sheet, name: str) -> bool:
    spellings = _spellings(sheet.spread(name)) - set(_UNKNOWN)
    return spellings <= {*_YES, *_NO} and not _spellings(sheet[name]).isdisjoint(_YES) and not spellings.isdisjoint(_NO)


def _spellings(cells: list[Any]) -> set[str | None]:
    return set(map(_spelling, {repr(cell) if isinstance(cell, list | dict) else cell for cell in cells}))


def _spelling(cell: Any) -> str | None:
    name = spell(cell)
    return name and name.casefold()
