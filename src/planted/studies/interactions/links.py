"""The layout of a drawing: two sentences, one above the other, with lines between the spans that are linked."""

from itertools import accumulate
from typing import Any
from unicodedata import east_asian_width

_CHARACTER, _GAP = 8.0, 8.0  # in pixels, for a monospaced font of 13
_SHOWN = 3


def drawing(row: dict[str, Any]) -> dict[str, Any]:
    """From a row of extracted pairs, for the `links` macro."""
    first = row["first_words"]
    widths = [_CHARACTER * sum(1 + (east_asian_width(letter) in "WF") for letter in word) for word in row["words"]]
    starts = [start for part in (widths[:first], widths[first:]) for start in _starts(part)]
    words = [
        {"text": text, "x": x, "width": width, "second": at >= first, "role": role}
        for at, (text, x, width, role) in enumerate(zip(row["words"], starts, widths, row["roles"], strict=True))
    ]

    def stretch(start: int, end: int) -> tuple[float, float]:
        return starts[start], starts[end - 1] + widths[end - 1]

    links = [(stretch(*spans[:2]), stretch(*spans[2:])) for spans in row["spans"][:_SHOWN]]
    return {"words": words, "links": links, "width": max(word["x"] + word["width"] for word in words) + _GAP}


def _starts(widths: list[float]) -> list[float]:
    return list(accumulate((width + _GAP for width in widths[:-1]), initial=_GAP))
