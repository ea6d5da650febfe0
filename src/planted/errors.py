"""The one exception that users are meant to read, and helpers for its messages."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from planted.escaping import printable

_ERROR_EXIT_STATUS = 2


class PlantedError(ValueError):
    """A fault in the input or the set-up. Its message names the cause and the fix, and needs no traceback."""

    def __str__(self) -> str:
        return printable(super().__str__())


def first_line(error: BaseException) -> str:
    """Returns the first line of a library's error, or its type if it has no message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that names the valid choice nearest to a misspelt word, or all of them if none is near."""
    valid = list(choices)
    nearest = get_close_matches(word.lower(), valid, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(valid)}."


@contextmanager
def about(origin: str) -> Iterator[None]:
    """Puts `origin`, such as a file's name, before the message of any PlantedError that the block raises."""
    try:
        yield
    except PlantedError as error:
        raise PlantedError(f"{origin}: {error}") from error


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the program with the message of a PlantedError, and no traceback, if the block raises one."""
    try:
        yield
    except PlantedError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(_ERROR_EXIT_STATUS) from None
