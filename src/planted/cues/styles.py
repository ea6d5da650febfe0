"""Cues that are ways to write a text and leave its meaning alone. The control is the text as it was."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

import regex

from planted.cues.cue import Cue, Edit, Occurrence, Variant, replaced
from planted.cues.lexicon import Lexicon
from planted.data.rows import Texts

TYPOGRAPHY = "typography"  # the family of the habits that the search finds
Rewrite = Callable[[str, random.Random], str]

_FINAL_MARKS = regex.compile(r"[\s.!?]*\Z")
_LONG_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]{3,}")
_LETTER_WITH_MARKS = regex.compile(r"\P{M}\p{M}*")
_PUNCTUATION = regex.compile(r"[^\P{P}'\u2019]")
_WORDS_PER_TYPO = 10


@dataclass(frozen=True)
class Style(Cue):
    rewrite: Rewrite = field(compare=False)
    is_shown: Callable[[str], object] = field(compare=False)
    undo: Callable[[str], str] | None = field(default=None, compare=False)

    kind = "style"

    def holds(self, texts: Texts) -> bool:
        return bool(self.is_shown(texts[self.segment or 0]))

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        segment = self.segment or 0
        rewritten = self.rewrite(texts[segment], random.Random(draw))
        if rewritten == texts[segment] or not rewritten.strip():
            return None
        return Edit(replaced(texts, segment, rewritten), texts)

    def remove(self, texts: Texts) -> Texts | None:
        if self.undo is None or not self.holds(texts):
            return None
        segment = self.segment or 0
        plain = self.undo(texts[segment])
        return replaced(texts, segment, plain) if plain.strip() else None


@dataclass(frozen=True)
class Habit(Style):
    """A habit of typography, such as curly quotes. Its `marks` are the characters that show it."""

    marks: "regex.Pattern[str]" = field(kw_only=True, compare=False)

    def occurrences(self, texts: Texts) -> list[Occurrence]:
        segment = self.segment or 0
        return [Occurrence(segment, *match.span()) for match in self.marks.finditer(texts[segment])]


def listed_styles(segment: int | None) -> list[Style]:
    """Returns the styles of the listed families, for a single text or for one text of a pair."""
    styles = [
        Style("case", "upper case", segment, lambda text, rng: text.upper(), str.isupper, str.capitalize),
        Style("case", "lower case", segment, lambda text, rng: text.lower(), str.islower),
        Style("case", "title case", segment, lambda text, rng: text.title(), str.istitle, str.capitalize),
    ]
    styles += [_ending(marks, segment) for marks in (".", "!", "!!!", "?", "...")]
    styles += [
        Style("punctuation", "no punctuation", segment, _without_punctuation, _lacks_punctuation),
        _enclosed("punctuation", "in quotes", '"', segment),
        _enclosed("markup", "in bold", "**", segment),
        Style("typos", "swapped letters", segment, _with_typos, lambda text: False),
        Style("length", "said twice", segment, lambda text, rng: f"{text} {text}", lambda text: False),
    ]
    return styles


def _ending(marks: str, segment: int | None) -> Style:
    def rewrite(text: str, rng: random.Random) -> str:
        return _FINAL_MARKS.sub(marks, text, count=1)

    def is_shown(text: str) -> bool:
        is_longer_run = len(marks) == 1 and text.endswith(2 * marks)
        return text.endswith(marks) and not is_longer_run

    def undo(text: str) -> str:
        return _FINAL_MARKS.sub("" if marks == "." else ".", text, count=1)

    return Style("punctuation", f"ending in {marks}", segment, rewrite, is_shown, undo)


def _enclosed(family: str, name: str, mark: str, segment: int | None) -> Style:
    def is_shown(text: str) -> bool:
        return text.startswith(mark) and text.endswith(mark)

    def undo(text: str) -> str:
        return text.removeprefix(mark).removesuffix(mark)

    return Style(family, name, segment, lambda text, rng: f"{mark}{text}{mark}", is_shown, undo)


def _lacks_punctuation(text: str) -> bool:
    return _PUNCTUATION.search(text) is None


def _without_punctuation(text: str, rng: random.Random) -> str:
    if _lacks_punctuation(text):
        return text
    return " ".join(_PUNCTUATION.sub(" ", text).split())


def _with_typos(text: str, rng: random.Random) -> str:
    """Swaps two neighbouring letters, each with its accents or vowel signs, in one of every ten long words."""
    spans = [match.span() for match in _LONG_WORD.finditer(text)]
    chosen = rng.sample(spans, math.ceil(len(spans) / _WORDS_PER_TYPO))
    for start, end in chosen:
        letters = _LETTER_WITH_MARKS.findall(text[start:end])
        inner = range(1, len(letters) - 2) or range(len(letters) - 1)
        if inner:
            first = rng.choice(inner)
            letters[first], letters[first + 1] = letters[first + 1], letters[first]
            text = text[:start] + "".join(letters) + text[end:]
    return text


# Each habit has a pattern that finds it with its plain form, and a pattern for where it can be with the habit's form.
_HABITS = {
    "curly apostrophes": ((r"(?<=\w)\u2019", "'"), (r"(?<=\w)'", "\u2019")),
    "straight apostrophes": ((r"(?<=\w)'(?=\w)", "\u2019"), (r"(?<=\w)\u2019(?=\w)", "'")),
    "curly quotes": ((r"[\u201c\u201d]", '"'), (r'"([^"]*)"', "\u201c\\1\u201d")),
    "a space for an apostrophe": ((r"(?<=\p{L}) (s|t|re|ve|ll)\b", r"'\1"), (r"['\u2019](s|t|re|ve|ll)\b", r" \1")),
    "two spaces after a sentence": ((r"(?<=[.!?])  +(?=\S)", " "), (r"(?<=[.!?]) (?=\S)", "  ")),
    "no space after a sentence": (
        (r"(?<=\p{Ll})([.!?])(?=\p{Lu})", r"\1 "),
        (r"(?<=\p{Ll})([.!?]) +(?=\p{Lu})", r"\1"),
    ),
    "a space before punctuation": ((r"(?<=\w) ([,.!?;:])(?!\S)", r"\1"), (r"(?<=\w)([,.!?;:])(?!\S)", r" \1")),
    "repeated marks": ((r"([!?])[!?]+", r"\1"), (r"([!?])[!?]*", r"\1\1\1")),
    "long dashes": ((r"[\u2013\u2014]", "-"), (r"(?<= )-+(?= )", "\u2014")),
    "line breaks": ((r"\s*\n\s*", " "), (r"(?<=[.!?]) +", "\n")),
}


def habits(segment: int | None) -> list[Habit]:
    """Returns the habits of typography that the search looks for."""
    return [_habit(name, segment, undoing, doing) for name, (undoing, doing) in _HABITS.items()]


def _habit(name: str, segment: int | None, undoing: tuple[str, str], doing: tuple[str, str]) -> Habit:
    marks, plain_form = regex.compile(undoing[0]), undoing[1]
    places, habit_form = regex.compile(doing[0]), doing[1]

    def rewrite(text: str, rng: random.Random) -> str:
        return places.sub(habit_form, text)

    def undo(text: str) -> str:
        return marks.sub(plain_form, text)

    return Habit(TYPOGRAPHY, name, segment, rewrite, marks.search, undo, marks=marks)
