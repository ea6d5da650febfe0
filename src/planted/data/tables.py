"""A data set's tables, with the columns and labels that were chosen once for all of its splits."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planted.config.parts import Dataset
from planted.data.columns import SPLITS, label_column, other_label_column, split_column, split_named, text_columns
from planted.data.label_forms import indicator_columns, with_joined_columns
from planted.data.labels import spell
from planted.data.sheet import Sheet
from planted.data.spellings import Spellings
from planted.data.votes import with_votes
from planted.errors import PlantedError, about


class Part(NamedTuple):
    origin: str
    sheet: Sheet
    texts: list[str]
    label: str | None


@dataclass
class Tables:
    parts: dict[str, Part] = field(default_factory=dict)  # by split, the training one first
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    split: str | None = None  # a column that names splits, and is not followed


def chosen_columns(dataset: Dataset, sheets: Iterable[tuple[str, str, Sheet]], required: bool) -> Tables:
    """The training table decides. Another may spell a column differently, but lends no other as its label."""
    tables, aside = Tables(), [name for name in (*dataset.rationale_columns, dataset.query, dataset.split) if name]
    label: str | None
    indicators: list[str] = []  # the columns that each stand for one label
    for split, origin, sheet in sheets:
        with about(origin):
            free = sheet.without(*(sheet.find(name) for name in aside))
            if first := tables.parts.get("train"):
                texts = text_columns(free, first.texts if all(map(free.matching, first.texts)) else dataset.text)
                if indicators and all(map(free.matching, indicators)):
                    sheet, label = with_joined_columns(sheet, [sheet.find(name) for name in indicators])
                else:
                    label = first.label and _same_label(first, free.without(*texts))
                if len(texts) != len(first.texts):
                    raise PlantedError("some splits hold sentence pairs and others do not. Name the columns as 'text'.")
                tables.warnings += [f"the {split} file has no column '{first.label}', and so no labels"] * bool(
                    first.label and not label
                )
            else:
                texts = text_columns(free, dataset.text)
                indicators = _indicators(free, dataset.label, texts, tables.warnings)
                if indicators:
                    sheet, label = with_joined_columns(sheet, indicators)
                else:
                    label = _one_label_column(free, dataset.label, texts, required, tables.warnings)
                tables.split = None if dataset.split or dataset.train else split_column(free)
            sheet = with_votes(sheet, texts, label)
            tables.parts |= _parted(dataset, split, Part(origin, sheet, texts, label))
        for mine, theirs in (tables.notes, sheet.notes), (tables.warnings, sheet.warnings):
            mine += [each if split == "train" else f"{split}: {each}" for each in theirs]
    if tables.split and len(tables.parts) == 1:
        tables.notes.append(
            f"the column '{tables.split}' names splits. For a study to follow it, set 'split: {tables.split}'"
        )
    return tables


def _indicators(sheet: Sheet, given: str | None, texts: list[str], warnings: list[str]) -> list[str]:
    """Lists the columns that each stand for one label. They are guessed only where no one column is the label."""
    if given is None and label_column(sheet, None, texts, required=False):
        return []
    columns = indicator_columns(sheet.without(*texts), given)
    if columns and given is None:
        warnings.append(f"each of the columns {', '.join(columns):.200} is read as a label. Name others as 'label'")
    return columns


def _one_label_column(
    sheet: Sheet, given: str | None, texts: list[str], required: bool, warnings: list[str]
) -> str | None:
    label = label_column(sheet, given, texts, required)
    other = other_label_column(sheet.without(*texts), label) if label and not given else None
    if other:
        warnings.append(f"the label is '{label}', and not '{other}'. To change that, name it as 'label'")
    return label


def _same_label(first: Part, sheet: Sheet) -> str | None:
    if sheet.matching(str(first.label)) and not sheet.headless:
        return sheet.find(str(first.label))
    own = sheet.without(*(name for name in sheet.names if first.sheet.matching(name)))
    found = first.label if first.label in sheet.names else label_column(own, None, [], False, by_content=False)
    if not found:
        return None
    known, given = (
        {str(cell).strip().casefold() for cell in each} for each in (first.sheet[str(first.label)], sheet[found])
    )
    return found if len(given & known) > len(given) / 2 else None


def _parted(dataset: Dataset, split: str, part: Part) -> dict[str, Part]:
    if not dataset.split or split != "train":
        return {split: part}
    cells = part.sheet[part.sheet.find(dataset.split)]
    names = [split_named(str(cell)) for cell in cells]
    if None in names or "train" not in names:
        fault = f"row {names.index(None) + 1} has the split {cells[names.index(None)]!r:.40}" if None in names else ""
        raise PlantedError(
            f"{fault or 'no row is for training'}. Write train, validation or test in '{dataset.split}'."
        )
    masks = {name: [own == name for own in names] for name in SPLITS if name in names}
    return {name: part._replace(sheet=part.sheet.rows_where(mask)) for name, mask in masks.items()}


def label_names(tables: Tables, dataset: Dataset) -> dict[str, list[str | None]]:
    """Each row's class by split, or None. What was decided is added to the notes and warnings."""
    cells: dict[str, list[Any]] = {}
    for split, (origin, sheet, _, label) in tables.parts.items():
        with about(origin):
            cells[split] = _cells(sheet, label, split, dataset)
    with about(next(iter(tables.parts.values())).origin):
        found = Spellings((cell for each in cells.values() for cell in each), dataset.missing, bool(dataset.hub))
    tables.notes += found.notes
    tables.warnings += found.warnings
    return {split: list(map(found.name, each)) for split, each in cells.items()}


def _cells(sheet: Sheet, label: str | None, split: str, dataset: Dataset) -> list[Any]:
    if label is None:
        return [None] * len(sheet)
    if declared := sheet.class_names.get(label):
        numbered = dict(enumerate(declared))
        return [numbered.get(cell) for cell in sheet[label]]
    # Test files that were copied from the hub withhold their labels in this way.
    withheld = (
        split != "train" and dataset.missing is None and all(spell(cell) in ("-1", None) for cell in sheet[label])
    )
    return [None] * len(sheet) if withheld else sheet[label]
