"""From a file's bytes to its text."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from planted.errors import PlantedError

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def read_bytes(path: Path) -> bytes:
    """The file's content, unzipped if it is gzipped."""
    try:
        raw = path.read_bytes()
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise PlantedError(f"it is a damaged gzip file ({error}). Copy or compress it again.") from error
    except OSError as error:
        raise PlantedError(f"it cannot be read ({error.strerror}). Check the path.") from error


def find_encoding(raw: bytes, given: str | None) -> str:
    """An encoding in which all of `raw` decodes. Raises where a guess could garble the text."""
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), given)
    if encoding is None and raw[:4000].count(0) > len(raw[:4000]) // 8:
        encoding = "utf-16-le" if raw[1:4000:2].count(0) > raw[:4000:2].count(0) else "utf-16-be"
    try:
        raw.decode(encoding or "utf-8")
    except LookupError as error:
        raise PlantedError(f"'{encoding}' is no encoding. Use a name such as utf-8, cp1251 or shift_jis.") from error
    except UnicodeDecodeError as error:
        if encoding is None and _looks_western(raw):
            return "cp1252"
        line = raw.count(b"\n", 0, error.start) + 1
        raise PlantedError(
            f"line {line} is not valid {encoding or 'UTF-8'}. Save the file as UTF-8, or name its 'encoding'."
        ) from error
    return encoding or "utf-8"


def _looks_western(raw: bytes) -> bool:
    """In cp1252, accents and quotes stand alone among ASCII letters. Other scripts give runs of high bytes."""
    if re.search(rb"[\x81\x8d\x8f\x90\x9d]", raw):
        return False
    high = sum(map(len, re.findall(rb"[\x80-\xff]+", raw)))
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", raw)))
    return in_runs <= high / 4 and len(_UTF8_CHARACTER.findall(raw)) <= high / 20
