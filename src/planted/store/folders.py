"""The tables that a path names: a file, a folder, or a pattern such as `data/*.csv`."""

import os
import re
from collections.abc import Iterable
from glob import glob, has_magic
from pathlib import Path, PurePosixPath

_NOT_A_TABLE = re.compile(  # what Spark, `datasets`, the hub and people keep beside their tables
    r"[._].*|~\$.*|(readme|licen[cs]e)(\..*)?|citation\.(cff|bib)|.*\.(md|py|ya?ml|pdf|html|png|crc|lock)"
    r"|(state|dataset_infos?|dataset_dict)\.json|cache-.*\.arrow",
    re.IGNORECASE,
)
_MAX_DIGITS = 20  # of a number in a file's name


def files_at(name: str) -> dict[str, Path]:
    """Returns the tables in a folder or a pattern, under their paths from there. A single file is under its name."""
    path = Path(name).expanduser()
    if path.is_file():
        return {path.name: path}
    if path.is_dir():
        root = path
        candidates = list(path.rglob("*"))
    else:
        root = _folder_before_wildcards(path)
        candidates = []
        for match in glob(str(path), recursive=True):
            candidates += [Path(match), *Path(match).rglob("*")]
    files = {}
    for file in sorted(candidates):
        if file.is_file():
            files[file.relative_to(root).as_posix()] = file
    return {relative_path: files[relative_path] for relative_path in tables_among(files)}


def _folder_before_wildcards(pattern: Path) -> Path:
    """Returns the innermost folder of a pattern that has no wildcard in its path."""
    for folder in pattern.parents:
        if not has_magic(str(folder)):
            return folder
    return pattern


def files_under(folder: Path) -> list[Path]:
    """Lists the files of a folder and of its subfolders, also of those that are links."""
    files = []
    visited = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited:  # a link leads back to it
            subfolders.clear()
            continue
        visited.add(real_path)
        subfolders.sort()
        for name in names:
            files.append(Path(parent, name))
    return sorted(file for file in files if file.is_file())


def tables_among(names: Iterable[str]) -> list[str]:
    """Returns those of these relative paths that may be tables, sorted so that `part-2` comes before `part-10`."""
    tables = []
    for name in names:
        if not any(_NOT_A_TABLE.fullmatch(part) for part in PurePosixPath(name).parts):
            tables.append(name)
    return sorted(tables, key=_natural_sort_key)


def _natural_sort_key(name: str) -> list[str]:
    return [piece.zfill(_MAX_DIGITS) for piece in re.split(r"(\d+)", name)]
