"""The tables that a path names: a file, a folder, or a pattern such as `data/*.csv`."""

import os
import re
from collections.abc import Iterable
from glob import glob, has_magic
from pathlib import Path, PurePosixPath

_BESIDE = re.compile(  # what Spark, `datasets`, the hub and people keep beside their tables
    r"[._].*|~\$.*|(readme|licen[cs]e)(\..*)?|citation\.(cff|bib)|.*\.(md|py|ya?ml|pdf|html|png|crc|lock)"
    r"|(state|dataset_infos?|dataset_dict)\.json|cache-.*\.arrow",
    re.IGNORECASE,
)


def files_at(name: str) -> dict[str, Path]:
    """The files of a folder or a pattern, under their paths from there. A single file is under its name."""
    path = Path(name).expanduser()
    if path.is_file():
        return {path.name: path}
    if path.is_dir():
        root, found = path, path.rglob("*")
    else:
        root = next(each for each in path.parents if not has_magic(str(each))) if path.parents else path
        found = (each for match in glob(str(path), recursive=True) for each in [Path(match), *Path(match).rglob("*")])
    files = {each.relative_to(root).as_posix(): each for each in sorted(found) if each.is_file()}
    return {each: files[each] for each in tables_among(files)}


def files_under(folder: Path) -> list[Path]:
    """Lists the files of a folder and of its subfolders, also of those that are links."""
    files, visited = [], set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link leads back to it
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        files += [Path(parent, name) for name in names]
    return sorted(file for file in files if file.is_file())


def tables_among(names: Iterable[str]) -> list[str]:
    kept = (name for name in names if not any(map(_BESIDE.fullmatch, PurePosixPath(name).parts)))
    return sorted(kept, key=lambda name: [part.zfill(20) for part in re.split(r"(\d+)", name)])
