"""The user's files and folders, which a plan knows by their content."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from planted.config.parts import Dataset
from planted.errors import PlantedError
from planted.store.files import digest, file_digest, write_text

_LARGE = 2**27
_NOTES = Path(".snakemake", "planted", "digests")


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)) and not name.endswith(
        (".txt", ".gz", ".vec", ".parquet", ".csv", ".jsonl")
    )


def remembered_digest(path: Path) -> str:
    """Each cluster job plans anew, and is spared the reading of a large file. Any write changes a file's ctime."""
    status = path.stat()
    if status.st_size < _LARGE:
        return file_digest(path)
    note = _NOTES / f"{digest(str(path.resolve()))}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    with suppress(OSError):
        return note.read_text()
    found = file_digest(path)
    with suppress(OSError):
        write_text(note, found)
    return found


def content_digest(name: str, owner: str) -> str:
    """Of a file, or of all that a folder holds."""
    path = Path(name).expanduser()
    return folder_digest(path.rglob("*"), path) if path.is_dir() else remembered_digest(existing(name, owner))


def existing(name: str, owner: str) -> Path:
    path = Path(name).expanduser()
    if not path.is_file():
        raise PlantedError(f"There is no file {name} for data set '{owner}'. Paths start from {Path.cwd()}.")
    return path


def folder_digest(files: Iterable[Path], root: Path) -> str:
    return digest({file.relative_to(root).as_posix(): remembered_digest(file) for file in files if file.is_file()})


def size_of(dataset: Dataset) -> int:
    paths = [Path(path).expanduser() for path in [*dataset.files.values(), dataset.eraser] if path]
    files = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    return sum(file.stat().st_size for file in files)
