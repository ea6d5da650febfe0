"""Adding words and sentences to a text so that it still reads naturally, and taking stretches out."""

from collections.abc import Sequence
from functools import lru_cache

from planted.cues.cue import Occurrence, replaced
from planted.data.rows import Texts
from planted.data.sentences import sentence_spans
from planted.data.words import gaps, without

START, MIDDLE, END = "start", "middle", "end"
_DASH = "\u2013"


def with_words(text: str, words: str, place: str, draw: int) -> str:
    """Adds words that are no sentence. In the middle they stand between dashes, and between sentences if they can."""
    if place == START:
        return f"{words} {text}"
    if place == END:
        return f"{text} {words}"
    offsets = _sentence_starts(text) or gaps(text)[1:-1] or [len(text)]
    offset = offsets[draw % len(offsets)]
    return f"{text[:offset].rstrip()} {_DASH} {words} {_DASH} {text[offset:]}".rstrip()


def with_sentence(text: str, sentence: str, place: str, draw: int) -> str:
    """Adds a sentence, and never inside another. The middle of a text of one sentence is therefore after it."""
    if place == START:
        return f"{sentence} {text}"
    offsets = _sentence_starts(text)
    if place == MIDDLE and offsets:
        offset = offsets[draw % len(offsets)]
        return f"{text[:offset]}{sentence} {text[offset:]}"
    full_stop = "." if text[-1:].isalnum() else ""
    return f"{text}{full_stop} {sentence}"


@lru_cache(maxsize=2**13)
def _sentence_starts(text: str) -> list[int]:
    """Returns the offset of the first character of each sentence but the first."""
    starts = []
    for start, end in sentence_spans(text)[1:]:
        starts.append(end - len(text[start:end].lstrip()))
    return starts


def erased(texts: Texts, occurrences: Sequence[Occurrence]) -> Texts | None:
    """Deletes these stretches, which are in order. Returns None if there are none, or if a text would be left empty."""
    if not occurrences:
        return None
    for segment in {occurrence.segment for occurrence in occurrences}:
        spans = [(start, end) for own_segment, start, end in occurrences if own_segment == segment]
        rest = without(texts[segment], spans).strip()
        if not rest:
            return None
        texts = replaced(texts, segment, rest)
    return texts


def substituted(texts: Texts, occurrences: Sequence[Occurrence], substitute: str) -> Texts:
    """Puts the substitute in the place of each of these stretches, which are in order."""
    for segment, start, end in reversed(occurrences):
        text = texts[segment]
        texts = replaced(texts, segment, text[:start] + substitute + text[end:])
    return texts
