"""How much is read. docs/reference/data.md states these."""

from collections.abc import Iterable
from pathlib import Path

from planted.errors import PlantedError

MAX_CHARACTERS = 200_000
MAX_BYTES = 2**31


def check_size(size: int, verb: str = "unpacks to") -> None:
    if size > MAX_BYTES:
        raise PlantedError(f"it {verb} more than the limit of {MAX_BYTES / 2**30:g} GB. Give a sample of the rows.")


def check_files(files: Iterable[Path]) -> None:
    check_size(sum(file.stat().st_size for file in files), "holds")


def too_long(what: str, length: int | None = None) -> PlantedError:
    has = f"has {length:,} characters" if length else "is too long"
    return PlantedError(
        f"{what} {has}, and the limit is {MAX_CHARACTERS:,}. Shorten it, or look there for an unclosed quote."
    )
