"""Words, in any script. Where a script is written without spaces, each character counts as one."""

from collections.abc import Iterable

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[\w--[{UNSPACED}]]"
_CHUNK = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
_WORD = regex.compile(rf"(?V1){_LETTER}+(?:['\u2019]{_LETTER}+)*|\S\p{{M}}*")


def gaps(text: str) -> list[int]:
    """The offsets at which a word can be inserted: before each space-separated word, and at the end."""
    return [match.start() for match in _CHUNK.finditer(text)] + [len(text)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """The words of a text, with each punctuation mark as a word of its own."""
    return [match.span() for match in _WORD.finditer(text)]


def finder(words: Iterable[str]) -> "regex.Pattern[str]":
    """Matches any of `words` in any case, but not inside a longer word."""
    choices = [
        (f"(?<!{_LETTER})" if regex.match(f"(?V1){_LETTER}", word[0]) else "")
        + regex.escape(word)
        + (f"(?!{_LETTER})" if regex.match(f"(?V1){_LETTER}", word[-1]) else "")
        for word in words
    ]
    return regex.compile("(?iV1)" + "|".join(choices))
