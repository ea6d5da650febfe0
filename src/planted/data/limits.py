"""Limits on how much data is read. docs/reference/data.md states them."""

from collections.abc import Iterable
from pathlib import Path

from planted.errors import PlantedError

MAX_CHARACTERS = 200_000  # in one text
MAX_BYTES = 2**31  # of a table, packed or unpacked
TOO_LONG = f"too long a text (the limit is {MAX_CHARACTERS:,} characters)"  # why a row is left out
_BYTES_PER_GB = 2**30


def check_size(size: int, verb: str = "unpacks to") -> None:
    """Refuses a table of more than MAX_BYTES. The message says that it `verb` more than the limit."""
    if size > MAX_BYTES:
        limit = MAX_BYTES / _BYTES_PER_GB
        raise PlantedError(f"it {verb} more than the limit of {limit:g} GB. Give a sample of the rows.")


def check_files(files: Iterable[Path]) -> None:
    """Refuses files that together hold more than MAX_BYTES."""
    total_size = sum(file.stat().st_size for file in files)
    check_size(total_size, "holds")


def is_too_long(cell: object) -> bool:
    return isinstance(cell, str | bytes) and len(cell) > MAX_CHARACTERS


def too_long(what: str, length: int | None = None) -> PlantedError:
    """Returns the error for a text of more than MAX_CHARACTERS. `what` names the text."""
    fault = f"has {length:,} characters" if length else "is too long"
    return PlantedError(
        f"{what} {fault}, and the limit is {MAX_CHARACTERS:,}. Shorten it, or look there for an unclosed quote."
    )
