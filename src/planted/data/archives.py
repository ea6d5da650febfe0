"""The files of a folder or an archive. Nothing is unpacked to disk, so no name or link can lead anywhere."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from planted.errors import PlantedError

MAX_BYTES = 2**32


def read_files(path: Path) -> dict[str, bytes]:
    """Each regular file's content, under its path inside the folder or archive."""
    if path.is_dir():
        return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}
    files, total = {}, 0
    try:
        for name, size, file in _members(path):
            total += size
            if total > MAX_BYTES:
                raise PlantedError(f"it unpacks to more than {MAX_BYTES // 2**30} GB. Give the folder that is needed.")
            files[PurePosixPath(name.replace("\\", "/")).as_posix()] = file.read(size)
    except FileNotFoundError as error:
        raise PlantedError(f"there is no such folder or file. Paths start from {Path.cwd()}.") from error
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise PlantedError("it is not a whole tar or zip archive. Download it again, or give a folder.") from error
    return files


def _members(path: Path) -> Iterator[tuple[str, int, io.BufferedIOBase]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)  # type: ignore[misc]
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, member.size, archive.extractfile(member)  # type: ignore[misc]
