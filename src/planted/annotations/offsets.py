"""A CSV file does not keep its texts as they were when their characters were counted."""

import unicodedata
from collections.abc import Callable, Sequence

from planted.data.words import word_spans
from planted.errors import PlantedError

Marked = Sequence[tuple[str, Sequence[tuple[int, int]]]]  # each text, and its spans


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


_READINGS: list[Callable[[str], str]] = [
    str,
    _unix,
    lambda text: text.removeprefix(" "),
    lambda text: _unix(text).removeprefix(" "),
    lambda text: _unix(text).replace("\n", "\r\n"),
    lambda text: unicodedata.normalize("NFC", text),
]


def as_counted(marked: Marked, by_hand: bool = True) -> Callable[[str], str]:
    """Gives a text the line endings, first space and accents with which the most spans end where words do.

    A file that was not made `by_hand` is taken as it is where that fits as well.
    """
    doubtful = [(text, spans) for text, spans in marked if spans and any(each(text) != text for each in _READINGS)]

    def misses(reading: Callable[[str], str]) -> int:
        count = 0
        for text, spans in doubtful:
            words = word_spans(reading(text))
            starts, ends = ({word[side] for word in words} for side in (0, 1))
            count += sum((start not in starts) + (end not in ends) for start, end in spans)
        return count

    counts = list(map(misses, _READINGS))
    best = counts.index(min(counts))
    if (
        by_hand
        and counts[0] == counts[1] == min(counts)
        and any(text[start:end] != _unix(text)[start:end] for text, spans in doubtful for start, end in spans)
    ):
        raise PlantedError(
            "its texts have Windows line endings, and the spans fit whether those count as one character or as two. "
            "Save the table as JSON lines or Parquet."
        )
    return _READINGS[best]
