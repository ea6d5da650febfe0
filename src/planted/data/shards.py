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
    sheets: dict[str, Sheet] = {}
    for name in sorted(filter(sizes.get, sizes), key=lambda name: -sizes[name]):
        with about(name):
            sheets[name] = read(name, any(sheet.headless for sheet in list(sheets.values())[:1]))
        for key, value in re.findall(r"([^/=]+)=([^/]*)/", name):  # a partitioned table keeps a column in its paths
            if not sheets[name].matching(key):
                sheets[name].add(key, None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
    if not sheets:
        raise PlantedError("it holds no table. Give a file, or a folder or an archive of them.")
    if all(sheet.of_records for sheet in sheets.values()):
        every = dict.fromkeys(name for sheet in sheets.values() for name in sheet.names)
        shared = any(all(sheet.matching(name) for sheet in sheets.values()) for name in every)
        for sheet, name in product(sheets.values(), every if shared else ()):
            if not sheet.matching(name):
                sheet.add(name, None)
    if _are_annotators_files(list(sheets.values())):
        for name, sheet in sheets.items():
            sheet.add(ANNOTATOR_FILE, name)
    (first, model), *_ = sheets.items()
    parts: list[list[pa.ChunkedArray]] = []  # each file's columns
    warnings = []
    for name, sheet in ((name, sheets[name]) for name in sizes if name in sheets):
        if sorted(map(column_key, sheet.names)) != sorted(map(column_key, model.names)):
            raise PlantedError(
                f"{name} has the columns {', '.join(sheet.names):.99}, and {first} has {', '.join(model.names):.99}. "
                "Give one file, or a pattern such as 'part-*.csv'."
            )
        if sheet.class_names != model.class_names:
            raise PlantedError(f"{name} and {first} name their classes differently. Give one of them.")
        if sheet.names == model.names:
            parts.append(sheet.table.columns)
        else:
            parts.append([sheet.column(sheet.find(each)) for each in model.names])
        warnings += [f"{name}: {warning}" for warning in sheet.warnings]
    whole = model.part(pa.table(list(map(stacked, zip(*parts, strict=True))), model.names))
    whole.warnings = warnings
    whole.notes = list(dict.fromkeys(note for sheet in sheets.values() for note in sheet.notes))
    whole.notes += [f"joined {len(sheets):,} files"] * (len(sheets) > 1)
    return whole
