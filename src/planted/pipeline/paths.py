"""The user's files, folders and functions, which a plan knows by a hash of their content."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from planted.config.parts import Dataset
from planted.data.limits import check_files
from planted.errors import PlantedError, about
from planted.store.files import digest, file_digest, write_text
from planted.store.folders import files_at, files_under
from planted.store.user_code import UserCode

# What counts of a name: all files under it, its tables, its model files, the code and files of a `module:function`,
# the names in a folder, or only whether it exists.
Kind = Literal["data", "tables", "model", "function", "listing", "presence"]
UNTRACKED = "(untracked)"  # among what a job has seen: something whose content cannot be known

_DATA_SUFFIXES = (".txt", ".gz", ".vec", ".parquet", ".csv", ".jsonl")
_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".codes", ".jinja", ".spm", ".tiktoken", ".vocab")
_MODEL_CONFIGS = ("config.json", "lstm.json", "adapter_config.json")
_LARGE_BYTES = 128 * 2**20
_DIGEST_CACHE = Path(".snakemake", "planted", "digests")


class FileState(NamedTuple):
    """What changes with any write to a file, also with one that is taken back."""

    inode: int
    size: int
    modified_ns: int


def is_hub_name(name: str) -> bool:
    """Says whether a name has the form `model` or `owner/model`, and is not that of a data file."""
    has_hub_form = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) is not None
    return has_hub_form and not name.endswith(_DATA_SUFFIXES)


def remembered_digest(path: Path) -> str:
    """Returns a file's checksum. That of a large file is cached under its ctime, which any write changes."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return file_digest(path)
    key = f"{digest(str(path.resolve()))}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    with suppress(OSError):
        return (_DIGEST_CACHE / key).read_text()
    checksum = file_digest(path)
    with suppress(OSError):
        write_text(_DIGEST_CACHE / key, checksum)
    return checksum


def files_of(kind: Kind, name: str) -> list[Path]:
    """Returns the files whose content `name` stands for."""
    if kind == "function":
        code = UserCode(name)
        return [*code.sources, *code.files.values()]
    if kind == "tables":
        return list(files_at(name).values())
    path = Path(name).expanduser()
    if not path.is_dir():
        return [path]
    if kind == "data":
        return files_under(path)
    return sorted(file for file in path.iterdir() if file.suffix in _MODEL_FILES and file.is_file())


def content(kind: Kind, name: str) -> str:
    """Returns a hash of the content that `name` stands for. It does not depend on where that lies."""
    if kind == "function":
        code = UserCode(name)
        return digest([code.outline(), _checksums(code.files)])
    path = Path(name).expanduser()
    if kind == "tables" and not path.is_file():
        return digest(_checksums(files_at(name)))
    if not path.is_dir():
        return remembered_digest(path)
    files = {file.relative_to(path).as_posix(): file for file in files_of(kind, name)}
    return digest(_checksums(files))


def _checksums(files: dict[str, Path]) -> dict[str, str]:
    return {key: remembered_digest(file) for key, file in files.items()}


def seen_content(kind: Kind, name: str) -> str:
    """Returns what a job learns of a path: its content, the names in it, or only whether it exists."""
    if kind == "presence":
        if os.path.isfile(name):
            return "file"
        return "folder" if os.path.isdir(name) else "absent"
    if kind == "listing":
        return digest(sorted(os.listdir(name))) if os.path.isdir(name) else "absent"
    return content(kind, name)


def any_changed(seen: dict[str, Any]) -> bool:
    """Says whether anything that a job saw may have changed. `seen` has each path's kind and content, by its name."""
    if UNTRACKED in seen:
        return True
    try:
        return any(seen_content(kind, name) != before for name, (kind, before) in seen.items())
    except OSError:
        return True


def file_states(files: Iterable[Path]) -> dict[Path, FileState]:
    """Returns the present state of each file."""
    states = {}
    for file in files:
        status = file.stat()
        states[file] = FileState(status.st_ino, status.st_size, status.st_mtime_ns)
    return states


def existing(name: str, owner: str, folder: bool = False) -> Path:
    """Returns the path of a file of the data set `owner`, which must exist. With `folder`, a folder will do too."""
    path = Path(name).expanduser()
    if path.is_file() or (folder and path.is_dir()):
        return path
    raise PlantedError(f"There is no file {name} for data set '{owner}'. Paths start from {Path.cwd()}.")


def check_tables(name: str, owner: str) -> None:
    """Raises an error unless a file, folder or pattern of the data set `owner` names tables within the size limits."""
    files = files_at(name)
    if not files:
        existing(name, owner)
    with about(name):
        check_files(files.values())


def check_model_folder(name: str) -> None:
    """Raises an error unless the folder holds a model's config."""
    folder = Path(name).expanduser()
    if not any((folder / config).exists() for config in _MODEL_CONFIGS):
        raise PlantedError(f"The folder {name} has no config.json. Write the model there with save_pretrained.")


def size_of(dataset: Dataset) -> int:
    """Returns the size in bytes of a data set's local files."""
    files = []
    for name in dataset.files.values():
        files += files_of("tables", name)
    if dataset.eraser:
        files += files_of("data", dataset.eraser)
    return sum(file.stat().st_size for file in files if file.is_file())
