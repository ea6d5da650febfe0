"""Laying out a sentence pair and a method's best span pairs, for the template's `links` macro. Units are pixels."""

from dataclasses import dataclass
from unicodedata import east_asian_width

from planted.studies.interactions.records import ExtractedPairs

_CHARACTER_WIDTH = 8.0  # in a monospaced font of size 13
_GAP = 8.0  # between words, and at either end of a line
_PAIRS_SHOWN = 3

Extent = tuple[float, float]  # a span's left and right edge


@dataclass(frozen=True)
class PlacedWord:
    """A word at its place in the upper line, which shows the first text, or in the lower line."""

    text: str
    x: float  # its left edge
    width: float
    in_second_text: bool
    role: str | None  # if it was planted


@dataclass(frozen=True)
class Drawing:
    """Two lines of words, and the links between them."""

    words: list[PlacedWord]
    links: list[tuple[Extent, Extent]]  # the upper and the lower span of each pair, best first
    width: float


def draw_pairs(extracted: ExtractedPairs) -> Drawing:
    """Places each text's words on a line of their own, and links the spans of the method's best pairs."""
    words = []
    x = _GAP
    for index, (text, role) in enumerate(zip(extracted.words, extracted.roles, strict=True)):
        if index == extracted.first_words:
            x = _GAP
        width = _text_width(text)
        words.append(PlacedWord(text, x, width, index >= extracted.first_words, role))
        x += width + _GAP

    links = []
    for first_start, first_end, second_start, second_end in extracted.spans[:_PAIRS_SHOWN]:
        links.append((_extent(words[first_start:first_end]), _extent(words[second_start:second_end])))
    right_edge = max(word.x + word.width for word in words)
    return Drawing(words, links, right_edge + _GAP)


def _text_width(text: str) -> float:
    """Returns the width of a text in a monospaced font, in which a wide East Asian character takes two columns."""
    columns = 0
    for character in text:
        is_wide = east_asian_width(character) in ("W", "F")
        columns += 2 if is_wide else 1
    return _CHARACTER_WIDTH * columns


def _extent(words: list[PlacedWord]) -> Extent:
    """Returns the left and right edge of a run of words."""
    return words[0].x, words[-1].x + words[-1].width
