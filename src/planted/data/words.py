"""Words, in any script. Where a script is written without spaces, each character counts as one."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[\w--[{UNSPACED}]]"
_CHUNK = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
_WORD = regex.compile(rf"(?V1){_LETTER}+(?:['\u2019]{_LETTER}+)*|\S\p{{M}}*")
_JOINED = regex.compile(rf"(?V1){_LETTER}{_LETTER}")
_SENTENCE_END = regex.compile(
    r"(?<!\b(?:\p{Lu}|(?i:mr|mrs|ms|dr|prof|st|vs|e\.g|i\.e)))\p{STerm}+[\p{Pe}\p{Pf}\"']*(?=\s)"
    r"|[\u3002\uff01\uff1f]+[\p{Pe}\p{Pf}]*|(?=\n)|\Z"
)


@lru_cache(maxsize=2**13)
def gaps(text: str) -> list[int]:
    """The offsets at which a word can be inserted: before each spaced word, and at the end. The list is shared."""
    return [match.start() for match in _CHUNK.finditer(text)] + [len(text)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """The words of a text, with each punctuation mark as a word of its own."""
    return [match.span() for match in _WORD.finditer(text)]


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """A sentence ends with a line, or at a full stop or the like in any script, but not after a title or an initial."""
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text))]
    return [(start, end) for start, end in pairwise(ends) if text[start:end].strip()]


def without(text: str, spans: Sequence[Sequence[int]]) -> str:
    """Each of these sorted spans takes one plain space with it. Other spacing stays, and no two words are joined."""
    parts = [text[start:end] for (_, start), (end, _) in pairwise([(0, 0), *spans, (len(text), 0)])]
    result = parts[0]
    for part in parts[1:]:
        if part.startswith(" ") and (not result or result[-1].isspace()):
            part = part[1:]
        elif _JOINED.fullmatch(result[-1:] + part[:1]):
            part = f" {part}"
        result += part
    return result.removesuffix(" ") if spans and not parts[-1] else result


def finder(words: Iterable[str]) -> "regex.Pattern[str]":
    """Matches any of `words` in any case, but not inside a longer word."""
    choices = [
        (f"(?<!{_LETTER})" if regex.match(f"(?V1){_LETTER}", word[0]) else "")
        + regex.escape(word)
        + (f"(?!{_LETTER})" if regex.match(f"(?V1){_LETTER}", word[-1]) else "")
        for word in words
    ]
    return regex.compile("(?iV1)" + "|".join(choices))
