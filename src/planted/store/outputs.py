"""Writing among the user's own files. Nothing is replaced but what planted wrote and nobody has changed."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from planted.errors import PlantedError
from planted.progress import log
from planted.store.files import FORMAT, atomic, file_digest, read_table, record_of, remove, write_json, write_table
from planted.store.folders import files_under
from planted.store.unlisted import looks_like_ours

if TYPE_CHECKING:
    import pyarrow as pa

LEDGER = ".planted.json"
_PAGE_CHECKSUM = re.compile(rb"(.*)<!-- planted sha256:([0-9a-f]{64}) -->\n", re.DOTALL)
_REMEMBERED = 50  # versions of each file

Ledger = dict[str, dict[str, list[str]]]  # for each verb, each of its files with the checksums that it has had


class OutputFolder:
    """A verb's folder. Its ledger lists the checksums of what each verb has written there.

    A name is that of a file, or of a subfolder that is written as a whole.
    """

    def __init__(self, path: Path, verb: str, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are the files and folders that the work reads."""
        self.path, self._verb = path.expanduser(), verb
        self._inputs = [each.expanduser().resolve() for each in inputs]

    def check(self, names: Iterable[str]) -> list[str]:
        """Refuses if writing these names would lose anything. Returns those that must first be set aside."""
        _check_writable(self.path)
        ledger = self._ledger()
        return [name for name in names if not self._is_replaceable(name, ledger)]

    def prepare(self, names: Iterable[str]) -> None:
        """Checks these names, and moves into a subfolder what looks like planted's but is in no ledger."""
        unlisted = self.check(names)
        if unlisted:
            aside = _unused_path(self.path / "previous")
            aside.mkdir()
            for name in unlisted:
                (self.path / name).rename(aside / name)
            log.warning("moved the earlier %s to %s, since they may have been changed", ", ".join(unlisted), aside)

    def written(self) -> list[str]:
        """Lists the names that this verb has written here."""
        return sorted({name.partition("/")[0] for name in self._ledger().get(self._verb, {})})

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Yields a temporary path to fill, which then takes the place of `name`."""
        with atomic(self.path / name) as temporary:
            yield temporary
            self.prepare([name])
            ledger = self._ledger()
            own = ledger.setdefault(self._verb, {})
            for key, file in _files_by_key(temporary, name).items():
                checksum = file_digest(file)
                earlier = [each for each in own.get(key, []) if each != checksum]
                own[key] = [*earlier, checksum][-_REMEMBERED:]
            write_json(
                self.path / LEDGER, {"format": FORMAT, "verbs": ledger}
            )  # first, so that a crash orphans nothing

    def write_text(self, name: str, text: str) -> None:
        with self.write(name) as path:
            path.write_bytes(text.encode())

    def write_table(self, name: str, table: "pa.Table") -> None:
        with self.write(name) as path:
            write_table(path, table, record_of(table))

    def remove(self, name: str) -> None:
        """Deletes an earlier output that the latest work does not renew."""
        self.prepare([name])
        remove(self.path / name)

    def _is_replaceable(self, name: str, ledger: Ledger) -> bool:
        """Says whether all that is there is in the ledger. If it is not even planted's, it refuses."""
        path = self.path / name
        _refuse_input(path, self._inputs)
        own, listed = ledger.get(self._verb, {}), True
        for key, file in _files_by_key(path, name).items():
            if file.is_symlink() or path.is_symlink():
                raise _not_ours(file)
            if key in own and file_digest(file) not in own[key]:
                raise _changed(file)
            if key not in own:
                if any(key in files for files in ledger.values()) or not looks_like_ours(file):
                    raise _not_ours(file, self._verb)
                listed = False
        return listed

    def _ledger(self) -> Ledger:
        path = self.path / LEDGER
        try:
            return json.loads(path.read_bytes())["verbs"] if path.exists() else {}
        except (ValueError, KeyError, TypeError) as error:
            raise PlantedError(f"{path} is damaged. Delete it, or name another folder.") from error


def check_file(path: Path, inputs: Sequence[Path] = ()) -> bool:
    """Refuses if writing a lone page or table would lose anything. Says whether the file must first be set aside.

    Such a file holds its own checksum, so it needs no ledger beside it.
    """
    _check_writable(path.parent)
    _refuse_input(path, [each.expanduser().resolve() for each in inputs])
    if not os.path.lexists(path):
        return False
    if path.is_symlink() or path.is_dir() or not looks_like_ours(path):
        raise _not_ours(path)
    stated, actual = _checksums(path)
    if stated is not None and stated != actual:
        raise _changed(path)
    return stated is None


def save_page(path: Path, page: str) -> None:
    """Writes a lone HTML page."""
    content = page.encode()
    with _replacing(path) as temporary:
        temporary.write_bytes(content + f"<!-- planted sha256:{hashlib.sha256(content).hexdigest()} -->\n".encode())


def save_table(path: Path, table: "pa.Table") -> None:
    """Writes a lone Parquet file."""
    with _replacing(path) as temporary:
        write_table(temporary, table, record_of(table) | {"checksum": _table_checksum(table)})


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    try:
        if check_file(path):
            aside = path.rename(_unused_path(path.with_stem(f"{path.stem}-previous")))
            log.warning("moved the earlier %s to %s, since it may have been changed", path.name, aside)
        with atomic(path) as temporary:
            yield temporary
    except OSError as error:
        raise PlantedError(f"Cannot write {path}: {error.strerror}. Name another file.") from error


def _checksums(path: Path) -> tuple[str | None, str]:
    """Returns the checksum that a lone file states, if it does, and the one that its content has."""
    if path.suffix == ".parquet":
        table = read_table(path)
        return record_of(table).get("checksum"), _table_checksum(table)
    content = path.read_bytes()
    if b"<!-- planted sha256:" not in content:
        return None, ""
    match = _PAGE_CHECKSUM.fullmatch(content)
    return (match[2].decode(), hashlib.sha256(match[1]).hexdigest()) if match else ("", "something was appended")


def _table_checksum(table: "pa.Table") -> str:
    checksum = hashlib.sha256()
    for batch in table.to_batches(max_chunksize=100):
        for row in batch.to_pylist():
            checksum.update(repr(row).encode())
    return checksum.hexdigest()


def _files_by_key(path: Path, name: str) -> dict[str, Path]:
    """Returns the file, or the folder's files, under the keys that they have in a ledger as `name`."""
    if not path.is_dir() or path.is_symlink():
        return {name: path} if os.path.lexists(path) else {}
    links = [each for each in path.rglob("*") if each.is_symlink()]
    files = links or files_under(path)
    return {f"{name}/{file.relative_to(path).as_posix()}": file for file in files}


def _refuse_input(path: Path, inputs: Sequence[Path]) -> None:
    for source in inputs:
        if source.is_relative_to(path.resolve()):
            raise PlantedError(f"Writing {path} would replace {source}, which this work reads. Name another place.")
        if path.resolve().is_relative_to(source):
            raise PlantedError(f"{path} would be written into the original, {source}. Name a folder elsewhere.")


def _check_writable(folder: Path) -> None:
    nearest = next(each for each in [folder, *folder.absolute().parents] if each.exists())
    if not nearest.is_dir():
        raise PlantedError(f"Cannot write to {folder}, since {nearest} is a file. Name a folder.")
    if not os.access(nearest, os.W_OK):
        raise PlantedError(f"Cannot write to {folder}, since {nearest} is read-only. Name another place.")


def _unused_path(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in numbered if not os.path.lexists(each)) if os.path.lexists(path) else path


def _not_ours(file: Path, verb: str = "") -> PlantedError:
    writer = f"`planted {verb}`" if verb else "planted"
    return PlantedError(f"{file} would be lost, and {writer} did not write it. Move it away, or name another place.")


def _changed(file: Path) -> PlantedError:
    return PlantedError(f"{file} has changed since planted wrote it. Move it away, or name another place.")
