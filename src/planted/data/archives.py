"""The files of a folder or an archive. Nothing is unpacked to disk, so no name or link can lead anywhere."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from planted.data.limits import check_files, check_size
from planted.errors import PlantedError


def is_archive(raw: bytes) -> bool:
    return raw.startswith(b"PK\x03\x04") or raw[257:265] in (b"ustar\x0000", b"ustar  \0")


def read_files(path: Path) -> dict[str, bytes]:
    """Each regular file's content, under its path inside the folder or archive."""
    if path.is_dir():
        return read_all({file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()})
    if not path.exists():
        raise PlantedError(f"there is no such folder or file. Paths start from {Path.cwd()}.")
    with path.open("rb") as file:
        return read_members(file)


def read_all(files: dict[str, Path]) -> dict[str, bytes]:
    check_files(files.values())
    return {name: file.read_bytes() for name, file in files.items()}


def read_members(archive: IO[bytes]) -> dict[str, bytes]:
    """All sizes are added up before anything is read."""
    members, total = {}, 0
    try:
        for name, size, opened in _members(archive):
            total += size
            check_size(total)
            members[PurePosixPath(name.replace("\\", "/")).as_posix()] = size, opened
        return {name: opened().read(size) for name, (size, opened) in members.items()}
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise PlantedError("it is not a whole tar or zip archive. Download it again, or give a folder.") from error


def _members(file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    is_zip = zipfile.is_zipfile(file)
    file.seek(0)
    if is_zip:
        zipped = zipfile.ZipFile(file)
        entries = (entry for entry in zipped.infolist() if not entry.is_dir())
        yield from ((entry.filename, entry.file_size, partial(zipped.open, entry)) for entry in entries)
    else:
        tar = tarfile.open(fileobj=file)  # noqa: SIM115 (the caller closes the file)
        yield from ((each.name, each.size, partial(tar.extractfile, each)) for each in tar if each.isfile())
