"""The user's files, folders and functions, which a plan knows by their content."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from planted.config.parts import Dataset
from planted.errors import PlantedError
from planted.store.files import digest, file_digest, write_text
from planted.store.folders import files_at, files_under
from planted.store.user_code import UserCode

Kind = Literal["data", "tables", "model", "function", "listing", "presence"]
UNTRACKED = "(untracked)"  # among what a job has seen: something whose content cannot be known

_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".codes", ".jinja", ".spm", ".tiktoken", ".vocab")
_LARGE = 2**27
_NOTES = Path(".snakemake", "planted", "digests")


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)) and not name.endswith(
        (".txt", ".gz", ".vec", ".parquet", ".csv", ".jsonl")
    )


def remembered_digest(path: Path) -> str:
    """Spares each run and each job the reading of a large file. Any write changes a file's ctime."""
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


def files_of(kind: Kind, name: str) -> list[Path]:
    if kind == "function":
        code = UserCode(name)
        return [*code.sources, *code.files.values()]
    path = Path(name).expanduser()
    if kind == "tables":
        return list(files_at(name).values())
    if not path.is_dir():
        return [path]
    found = files_under(path) if kind == "data" else (file for file in path.iterdir() if file.suffix in _MODEL_FILES)
    return sorted(file for file in found if file.is_file())


def content(kind: Kind, name: str) -> str:
    if kind == "function":
        code = UserCode(name)
        return digest([code.outline(), {key: remembered_digest(file) for key, file in code.files.items()}])
    path = Path(name).expanduser()
    if kind == "tables" and not path.is_file():
        return digest({each: remembered_digest(file) for each, file in files_at(name).items()})
    if not path.is_dir():
        return remembered_digest(path)
    return digest({file.relative_to(path).as_posix(): remembered_digest(file) for file in files_of(kind, name)})


def seen_content(kind: Kind, name: str) -> str:
    """Returns what a job learns of a path: its content, the names in it, or only whether it exists."""
    if kind == "presence":
        return "file" if os.path.isfile(name) else "folder" if os.path.isdir(name) else "absent"
    if kind == "listing":
        return digest(sorted(os.listdir(name))) if os.path.isdir(name) else "absent"
    return content(kind, name)


def any_changed(seen: dict[str, Any]) -> bool:
    """Says whether anything that a job saw may have changed. `seen` has each path's kind and content, by its name."""
    try:
        return UNTRACKED in seen or any(seen_content(kind, name) != before for name, (kind, before) in seen.items())
    except OSError:
        return True


def state(files: list[Path]) -> list[tuple[int, int, int]]:
    """It changes with any write, also one that is taken back."""
    return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in map(Path.stat, files)]


def existing(name: str, owner: str, folder: bool = False) -> Path:
    path = Path(name).expanduser()
    if not (path.is_file() or (folder and path.is_dir())):
        raise PlantedError(f"There is no file {name} for data set '{owner}'. Paths start from {Path.cwd()}.")
    return path


def size_of(dataset: Dataset) -> int:
    files = [file for path in dataset.files.values() for file in files_of("tables", path)]
    files += files_of("data", dataset.eraser) if dataset.eraser else []
    return sum(file.stat().st_size for file in files if file.is_file())
