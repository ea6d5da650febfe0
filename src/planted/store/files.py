"""Artifacts on disk: written whole or not at all, and checked when they are read.

An artifact is a Parquet file or a folder. Its *record* says how it was made, and lies in the Parquet metadata or in the
folder's `artifact.json`.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planted.errors import PlantedError
from planted.store.folders import files_under

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = 1  # of what is stored. A reader refuses a later one.
RECORD = "artifact.json"
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
DIGEST_LENGTH = 10

Record = dict[str, Any]


def digest(value: Any) -> str:
    """Returns a short hash of plain data, whatever the order of its keys."""
    as_json = json.dumps(value, sort_keys=True)
    return hashlib.sha256(as_json.encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    """Returns the SHA-256 checksum of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove(path: Path) -> None:
    """Removes a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary name for a file or folder, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        written = files_under(temporary) if temporary.is_dir() else [temporary]
        for file in written:
            with file.open("rb") as handle:
                os.fsync(handle.fileno())
        if path.is_dir() and temporary.is_dir():
            remove(path)
        temporary.replace(path)
    finally:
        remove(temporary)


def write_text(path: Path, text: str) -> None:
    """Writes a file in UTF-8, whole or not at all."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode())


def write_json(path: Path, value: Any) -> None:
    """Writes a JSON file, whole or not at all."""
    write_text(path, json.dumps(value, indent=1) + "\n")


@contextmanager
def write_folder(path: Path, record: Record) -> Iterator[Path]:
    """Yields an empty folder to fill, which then becomes the artifact at `path`.

    `record` is stored last, with the files' checksums, so the block may still add to it.
    """
    with atomic(path) as folder:
        folder.mkdir()
        yield folder
        checksums = {file.name: file_digest(file) for file in sorted(folder.iterdir())}
        write_json(folder / RECORD, {"format": FORMAT, **record, "files": checksums})


def with_record(table: "pa.Table", record: Record) -> "pa.Table":
    """Returns the table with this record as its only metadata."""
    return table.replace_schema_metadata({"planted": json.dumps({"format": FORMAT, **record})})


def record_of(table: "pa.Table") -> Record:
    """Returns the record in a table's metadata."""
    return json.loads(table.schema.metadata[b"planted"])


def write_table(path: Path, table: "pa.Table", record: Record) -> None:
    """Writes a table with its record as a Parquet file, whole or not at all."""
    import pyarrow.parquet as pq

    with atomic(path) as temporary:
        pq.write_table(with_record(table, record), temporary, **PARQUET_OPTIONS)


def read_table(path: Path, columns: list[str] | None = None) -> "pa.Table":
    """Reads a stored table, or some of its columns. Damage or a later format is an error."""
    import pyarrow.parquet as pq

    with _reading(path):
        table = pq.ParquetFile(path, page_checksum_verification=True).read(columns, use_threads=False)
        record = record_of(table)
    _check_format(path, record)
    return table


def read_record(path: Path) -> Record:
    """Reads the record of a stored table or folder, and none of its data."""
    if not path.is_dir():
        return record_of(read_table(path, columns=[]))
    with _reading(path):
        record = json.loads((path / RECORD).read_bytes())
    _check_format(path, record)
    return record


def check_folder(path: Path) -> Record:
    """Returns a stored folder's record, after checking its files against their checksums."""
    record = read_record(path)
    with _reading(path):
        for name, expected in record["files"].items():
            if file_digest(path / name) != expected:
                raise ValueError(f"{name} has changed since it was written")
    return record


class Artifact:
    """A stored artifact as plain functions see it: a record and tables, and no path."""

    def __init__(self, path: Path, name: str = "") -> None:
        self._path = path
        self.name = name

    @cached_property
    def record(self) -> Record:
        return read_record(self._path)

    def table(self, columns: list[str] | None = None) -> "pa.Table":
        return read_table(self._path, columns)

    def part(self, name: str) -> "pa.Table":
        """Reads one of a folder's Parquet files. `name` has no suffix."""
        import pyarrow.parquet as pq

        with _reading(self._path):
            return pq.ParquetFile(self._path / f"{name}.parquet").read(use_threads=False)


class Unstored:
    """Stands in for an artifact where nothing is cached."""

    def __init__(self, record: Record, table: "pa.Table | None" = None) -> None:
        self.record = record
        self._table = table

    def table(self, columns: list[str] | None = None) -> "pa.Table":
        assert self._table is not None
        return self._table.select(columns) if columns else self._table


def _check_format(path: Path, record: Record) -> None:
    """Raises an error if a later release wrote this record."""
    if record["format"] > FORMAT:
        raise PlantedError(f"{path} has format {record['format']}, from a later release. Upgrade planted to read it.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns a failure to read an artifact into an error that says what to delete."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlantedError(f"{path} is damaged ({error}). Delete it and run again: it will be rebuilt.") from error
