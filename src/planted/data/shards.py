"""A table in several files."""

import re
from collections.abc import Callable, Mapping
from itertools import product
from urllib.parse import unquote

import pyarrow as pa

from planted.data.columns import ANNOTATOR_FILE, SPLITS, split_named
from planted.data.sheet import Sheet, column_key, stacked
from planted.errors import PlantedError, about


def split_of(name: str) -> str | None:
    """By the last part of a path that names just one."""
    said = [set(filter(None, map(split_named, re.split("[^a-z]+", part)))) for part in name.lower().split("/")]
    return next((each.pop() for each in reversed(said) if len(each) == 1), None)


def by_split(names: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The files of each split, and those of none. Unless a file's path says `train` and another's more, all are one."""
    found: dict[str | None, list[str]] = {}
    for name in names:
        found.setdefault(split_of(name), []).append(name)
    splits = {split: found[split] for split in SPLITS if split in found}
    return (splits, found.get(None, [])) if "train" in splits and len(splits) > 1 else ({"train": names}, [])


def _are_annotators_files(sheets: list[Sheet]) -> bool:
    """Says whether the files list the same texts under the same ids, as doccano's for each annotator do."""
    if len(sheets) < 2 or not all({"id", "text"} <= set(sheet.names) for sheet in sheets):
        return False
    rows = [set(map(repr, zip(sheet["id"], sheet["text"], strict=True))) for sheet in sheets]
    return len(set.union(*rows)) < sum(map(len, rows))


def joined(sizes: Mapping[str, int], read: Callable[[str, bool], Sheet]) -> Sheet:
    """`read` is told if the files have no header. The largest decides that, since a few rows may not show it."""
    largest_first = sorted((name for name in sizes if sizes[name]), key=lambda name: -sizes[name])
    if not largest_first:
        raise PlantedError("it holds no table. Give a file, or a folder or an archive of them.")
    largest = largest_first[0]
    sheets: dict[str, Sheet] = {}
    for name in largest_first:
        with about(name):
            sheets[name] = read(name, largest in sheets and sheets[largest].headless)
        _add_partition_columns(sheets[name], name)
    _add_missing_keys(list(sheets.values()))
    if _are_annotators_files(list(sheets.values())):
        for name, sheet in sheets.items():
            sheet.add(ANNOTATOR_FILE, name)
    return _one_below_the_other({name: sheets[name] for name in sizes if name in sheets}, largest)


def _add_partition_columns(sheet: Sheet, path: str) -> None:
    """A partitioned table keeps some columns in its paths, as folders named key=value."""
    for key, value in re.findall(r"([^/=]+)=([^/]*)/", path):
        if not sheet.matching(key):
            sheet.add(key, None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))


def _add_missing_keys(sheets: list[Sheet]) -> None:
    """Files of records that have a key in common are one table, even if some lack other keys."""
    if not all(sheet.of_records for sheet in sheets):
        return
    names = dict.fromkeys(name for sheet in sheets for name in sheet.names)
    if any(all(sheet.matching(name) for sheet in sheets) for name in names):
        for sheet, name in product(sheets, names):
            if not sheet.matching(name):
                sheet.add(name, None)


def _one_below_the_other(sheets: Mapping[str, Sheet], largest: str) -> Sheet:
    """Joins the sheets under the column names of the `largest`."""
    names = sheets[largest].names
    parts: list[list[pa.ChunkedArray]] = []  # each file's columns
    for name, sheet in sheets.items():
        if sorted(map(column_key, sheet.names)) != sorted(map(column_key, names)):
            raise PlantedError(
                f"{name} has the columns {', '.join(sheet.names):.99}, and {largest} has {', '.join(names):.99}. "
                "Give one file, or a pattern such as 'part-*.csv'."
            )
        if sheet.class_names != sheets[largest].class_names:
            raise PlantedError(f"{name} and {largest} name their classes differently. Give one of them.")
        if sheet.names == names:
            parts.append(sheet.table.columns)
        else:
            parts.append([sheet.column(sheet.find(column)) for column in names])
    columns = [stacked(pieces) for pieces in zip(*parts, strict=True)]
    whole = sheets[largest].part(pa.table(columns, names))
    whole.warnings = [f"{name}: {warning}" for name, sheet in sheets.items() for warning in sheet.warnings]
    whole.notes = list(dict.fromkeys(note for sheet in sheets.values() for note in sheet.notes))
    if len(sheets) > 1:
        whole.notes.append(f"joined {len(sheets):,} files")
    return whole
