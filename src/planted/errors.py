"""The one exception that users are meant to read."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from planted.escaping import printable


class PlantedError(ValueError):
    """A fault in the input or the set-up. Its message names the cause and the fix, and needs no traceback."""

    def __str__(self) -> str:
        return printable(super().__str__())


def first_line(error: BaseException) -> str:
    """Returns the first line of a library's error, or its type if it has no message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest valid choice, or with all of them when none is near."""
    valid = list(choices)
    near = get_close_matches(word.lower(), valid, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(valid)}."


@contextmanager
def about(origin: str) -> Iterator[None]:
    """Readers say what is wrong; this adds where."""
    try:
        yield
    except PlantedError as error:
        raise PlantedError(f"{origin}: {error}") from error


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the program with the message alone, where there would be a traceback."""
    try:
        yield
    except PlantedError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
