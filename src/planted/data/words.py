"""Words, in any script. Where a script is written without spaces, each character counts as a word."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"  # scripts without spaces
_LETTER = rf"[\w--[{UNSPACED}]]"  # a word character of a script with spaces. The flag V1 allows the `--`.
_ONE_LETTER = regex.compile(rf"(?V1){_LETTER}")
_TWO_LETTERS = regex.compile(rf"(?V1){_LETTER}{_LETTER}")
# A character of an unspaced script with its combining marks, or anything else between spaces.
_SPACED_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
# Letters with any apostrophes between them, or any other character with its combining marks.
_WORD = regex.compile(rf"(?V1){_LETTER}+(?:['\u2019]{_LETTER}+)*|\S\p{{M}}*")
_CACHED_TEXTS = 2**13


@lru_cache(maxsize=_CACHED_TEXTS)
def gaps(text: str) -> list[int]:
    """Returns the offsets at which a word can be inserted: before each spaced word, and at the end.

    The list is cached, so the caller must not change it.
    """
    word_starts = [match.start() for match in _SPACED_WORD.finditer(text)]
    return [*word_starts, len(text)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Returns where each word of a text starts and ends. Each punctuation mark is a word of its own."""
    return [match.span() for match in _WORD.finditer(text)]


def split_words(text: str) -> list[str]:
    """Returns the words whose offsets `word_spans` gives."""
    return _WORD.findall(text)


def without(text: str, spans: Sequence[Sequence[int]]) -> str:
    """Returns the text without the characters of these sorted (start, end) spans.

    Each span takes one plain space with it. Other spacing stays, and no two words are joined.
    """
    pieces = []
    piece_start = 0
    for span_start, span_end in spans:
        pieces.append(text[piece_start:span_start])
        piece_start = span_end
    pieces.append(text[piece_start:])

    result = pieces[0]
    for piece in pieces[1:]:
        needs_no_space = not result or result[-1].isspace()
        if needs_no_space and piece.startswith(" "):
            result += piece[1:]
        elif _TWO_LETTERS.fullmatch(result[-1:] + piece[:1]):
            result += f" {piece}"
        else:
            result += piece
    last_span_ends_text = bool(spans) and not pieces[-1]
    return result.removesuffix(" ") if last_span_ends_text else result


def finder(words: Iterable[str]) -> "regex.Pattern[str]":
    """Returns a pattern that matches any of `words` in any case, but not inside a longer word."""
    alternatives = []
    for word in words:
        pattern = regex.escape(word)
        if _ONE_LETTER.match(word[0]):
            pattern = f"(?<!{_LETTER}){pattern}"
        if _ONE_LETTER.match(word[-1]):
            pattern = f"{pattern}(?!{_LETTER})"
        alternatives.append(pattern)
    return regex.compile("(?iV1)" + "|".join(alternatives))
