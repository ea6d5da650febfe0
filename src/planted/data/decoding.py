"""From a file's bytes to its text."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa

from planted.data.limits import check_files, check_size, too_long
from planted.errors import PlantedError

_PACKED: dict[bytes, tuple[str, Callable[[Any], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    **{b"BZh%d1AY&SY" % level: ("bzip2", bz2.open) for level in range(1, 10)},
    b"\xfd7zXZ": ("xz", lzma.open),
    b"\x28\xb5\x2f\xfd": ("zstd", partial(pa.input_stream, compression="zstd")),
}
_BLOCK = 2**25
_FEW = 3  # so few accents show no language, and are taken for Western ones
# What Windows and Excel write. With all that chardet knows, short Western files are often taken for something rare.
_UNICODE = ("utf-8-sig", "utf-16", "utf-32")
_WESTERN = ["ascii", "utf-8", *_UNICODE, "utf-16-le", "utf-16-be", "cp1252"]
_ENCODINGS = _WESTERN + [f"cp{page}" for page in (1250, 1251, 1253, 1254, 1255, 1256)]
_ENCODINGS += ["cp874", "cp932", "cp949", "gb18030", "big5", "koi8-r", "euc-jp"]


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is compressed."""
    try:
        check_files([path])
        return unpacked(path.read_bytes())
    except OSError as error:
        raise PlantedError(f"it cannot be read ({error.strerror}). Check the path.") from error


def unpacked(raw: bytes) -> bytes:
    """It is measured before it is kept, so that a file past the limits takes no memory."""
    kind, opened = next((each for mark, each in _PACKED.items() if raw.startswith(mark)), ("", None))
    if not opened:
        return raw
    try:
        size = 0
        for block in iter(partial(opened(io.BytesIO(raw)).read, _BLOCK), b""):
            size += len(block)
            check_size(size)
            if len(block) == _BLOCK and not any(mark in block for mark in b'\n\r"\0'):
                raise too_long("a text")
        return opened(io.BytesIO(raw)).read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise PlantedError(f"it is a damaged {kind} file ({error}). Copy or compress it again.") from error


def find_encoding(raw: bytes, given: str | None) -> str:
    """An encoding in which all of `raw` decodes. A byte order mark outranks the `given` one."""
    guess = _guessed_encoding(raw)
    encoding = guess if guess in _UNICODE else given or guess
    try:
        raw.decode(encoding)
    except LookupError as error:
        raise PlantedError(f"'{encoding}' is no encoding. Use a name such as utf-8, cp1251 or shift_jis.") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise PlantedError(
            f"line {line} is not valid {encoding.upper()}. Save the file as UTF-8, or name its 'encoding'."
        ) from error
    return encoding


def _guessed_encoding(raw: bytes) -> str:
    telling_lines = [line for line in io.BytesIO(raw) if not line.isascii()]  # chardet weighs only its input's start
    sample = raw if b"\0" in raw[:4000] else b"".join(telling_lines)
    if not sample:
        return "utf-8"
    accents = len(sample.translate(None, bytes(range(1, 128))))
    candidates = _ENCODINGS if accents > _FEW else _WESTERN
    detected = chardet.detect(sample, max_bytes=len(sample), include_encodings=candidates)["encoding"]
    guess = (detected or "ascii").lower()
    if guess == "ascii" or (not guess.startswith("utf") and _partly_utf8(telling_lines)):
        return "utf-8"
    return guess


def _partly_utf8(lines: list[bytes]) -> bool:
    """A file that was joined from two encodings has none that is right, and any guess would garble it."""
    valid = [line.decode(errors="ignore").encode() == line for line in lines]
    return sum(valid) > len(valid) / 20
