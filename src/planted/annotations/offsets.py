"""Restoring texts to the form in which their character offsets were counted.

Saving a CSV file can change a text's line endings, put a space before it, or decompose its accents. Each of these
shifts the characters that a span refers to.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence

from planted.data.words import word_spans
from planted.errors import PlantedError

TextsWithSpans = Sequence[tuple[str, Sequence[tuple[int, int]]]]
Restoration = Callable[[str], str]

_WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # two units of UTF-16


def _unchanged(text: str) -> str:
    return text


def _unix_line_endings(text: str) -> str:
    return text.replace("\r\n", "\n")


def _without_first_space(text: str) -> str:
    return text.removeprefix(" ")


def _unix_line_endings_without_first_space(text: str) -> str:
    return _without_first_space(_unix_line_endings(text))


def _windows_line_endings(text: str) -> str:
    return _unix_line_endings(text).replace("\n", "\r\n")


def _composed_accents(text: str) -> str:
    return unicodedata.normalize("NFC", text)


# Of those that fit equally well, the first is taken.
_RESTORATIONS: list[Restoration] = [
    _unchanged,
    _unix_line_endings,
    _without_first_space,
    _unix_line_endings_without_first_space,
    _windows_line_endings,
    _composed_accents,
]


def as_counted(marked: TextsWithSpans, by_hand: bool = True) -> Restoration:
    """Returns the function that restores these texts best: after it, the most spans start and end where words do.

    Windows line endings may fit equally well as one character and as two. A file that was made `by_hand` is then
    refused, and any other is taken as it is.
    """
    affected = []
    for text, spans in marked:
        if spans and any(restore(text) != text for restore in _RESTORATIONS):
            affected.append((text, spans))

    misses = {restore: _count_misses(affected, restore) for restore in _RESTORATIONS}
    best = min(_RESTORATIONS, key=lambda restore: misses[restore])
    is_ambiguous = best is _unchanged and misses[_unix_line_endings] == misses[best]
    if by_hand and is_ambiguous and _line_endings_matter(affected):
        raise PlantedError(
            "its texts have Windows line endings, and the spans fit whether those count as one character or as two. "
            "Save the table as JSON lines or Parquet."
        )
    return best


def counts_utf16(marked: TextsWithSpans, if_unclear: bool) -> bool:
    """Says whether the spans fit the words better if an emoji counts as two characters, as it does in a browser."""
    affected = [(text, spans) for text, spans in marked if spans and _WIDE_CHARACTER.search(text)]
    converted = []
    for text, spans in affected:
        converted.append((text, [(from_utf16(text, start), from_utf16(text, end)) for start, end in spans]))
    as_given, as_utf16 = _count_misses(affected, _unchanged), _count_misses(converted, _unchanged)
    return if_unclear if as_given == as_utf16 else as_utf16 < as_given


def from_utf16(text: str, offset: int) -> int:
    """Turns an offset in UTF-16 units into one in characters. One outside the text stays outside."""
    starts = [match.start() + count for count, match in enumerate(_WIDE_CHARACTER.finditer(text))]
    return offset - bisect_left(starts, offset)


def _count_misses(marked: TextsWithSpans, restore: Restoration) -> int:
    """Counts the starts and ends of spans that are not the start or end of a word in the restored text."""
    misses = 0
    for text, spans in marked:
        words = word_spans(restore(text))
        word_starts = {start for start, _ in words}
        word_ends = {end for _, end in words}
        for start, end in spans:
            if start not in word_starts:
                misses += 1
            if end not in word_ends:
                misses += 1
    return misses


def _line_endings_matter(marked: TextsWithSpans) -> bool:
    """Returns whether any span would cover other characters if its text had Unix line endings."""
    for text, spans in marked:
        unix_text = _unix_line_endings(text)
        for start, end in spans:
            if text[start:end] != unix_text[start:end]:
                return True
    return False
