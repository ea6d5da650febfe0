"""Where sentences end. The library sentencex reads the prose, and lines and markup are seen to here."""

from itertools import pairwise

import regex
import sentencex

_LINE = regex.compile(r"[^\n]+")
_SPACE = regex.compile(r"\s")
_BREAK_TAG = regex.compile(r"(?i)<br\s*/?>|</(?:p|div|li|h[1-6])>")
_INLINE_MARKUP = regex.compile(r"(?i)</?(?:b|i|u|em|strong|p|div|li|h[1-6])>|(?<=\S)\*+|\*+(?=\S)")
# The full stop of an abbreviation that the library lacks, where a number or a lower-case word goes on from it.
_ABBREVIATION_STOP = regex.compile(r"(?<=\b(?i:approx|appr|ca|incl|excl|esp))\.(?= [\d\p{Ll}\p{Sc}])")
_BEFORE_SENTENCE = regex.compile(r"(?ri)\s*(?:\*|<(?!br)\w+>)*")  # read backwards: opening markup, and spaces
_LANGUAGE = "en"  # whose abbreviations count. The marks that end a sentence are those of every script.


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Returns where each sentence of a text starts and ends.

    A sentence includes the spaces before it, and the markup that closes it. It ends with its line at the latest.
    """
    ends = []
    for line in _LINE.finditer(text):
        for start in _sentence_starts(line[0])[1:]:
            lead_in = _BEFORE_SENTENCE.match(line[0], 0, start)
            ends.append(line.start() + (lead_in.start() if lead_in else start))
        ends.append(line.end())
    return [(start, end) for start, end in pairwise([0, *ends]) if text[start:end].strip()]


def _sentence_starts(line: str) -> list[int]:
    """Returns the offset of each sentence's first character that is neither space nor markup."""
    prose = _SPACE.sub(" ", line)  # the library fails on some rarer spaces
    prose = _BREAK_TAG.sub(lambda tag: "\n" * len(tag[0]), prose)
    prose = _INLINE_MARKUP.sub(lambda markup: " " * len(markup[0]), prose)
    prose = _ABBREVIATION_STOP.sub(" ", prose)
    starts = []
    for paragraph in _LINE.finditer(prose):
        for sentence in sentencex.get_sentence_boundaries(_LANGUAGE, paragraph[0]):
            spelling = sentence["text"]
            if spelling.strip():
                leading_spaces = len(spelling) - len(spelling.lstrip())
                starts.append(paragraph.start() + sentence["start_index"] + leading_spaces)
    return starts
