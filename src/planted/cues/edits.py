"""Cues: what a text can have or lack. Each can be detected, and added beside a control that ought to do as little."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from planted.cues.insertion import insert
from planted.cues.lexicon import Lexicon, spaced, words_of
from planted.data.rows import Row, Texts
from planted.data.words import without, word_spans

_APART = 10  # the most words between the two of a pair


class Edit(NamedTuple):
    treated: Texts
    control: Texts


@dataclass(frozen=True)
class Cue(ABC):
    family: str
    name: str
    segment: int | None  # the text of a pair that holds it

    # It is shown not by a prediction that changes, but by one that stays when it ought to have gone.
    keeps: ClassVar[bool] = False
    in_short_hosts: ClassVar[bool] = True

    @property
    def spelt(self) -> str:
        """The name, in the case in which it is tested."""
        return self.name

    @abstractmethod
    def holds(self, texts: Texts) -> bool: ...

    @abstractmethod
    def add(self, texts: Texts, draw: int, lexicon: Lexicon) -> Edit | None:
        """None where it does not apply. `draw` settles all that is random, alike for all cues."""

    def remove(self, texts: Texts, draw: int, lexicon: Lexicon) -> list[Edit]:
        """An edit for each of its parts, of which the weakest counts."""
        return []


@dataclass(frozen=True)
class Terms(Cue):
    """A word or a phrase, or two words that need not be neighbours. The control of two words keeps the first."""

    parts: tuple[tuple[int, str], ...]  # each with its segment

    @classmethod
    def of(cls, family: str, term: str, segment: int | None) -> "Terms":
        return cls(family, term.lower(), segment, ((segment or 0, term),))

    @property
    def spelt(self) -> str:
        return " + ".join(term for _, term in self.parts)

    def holds(self, texts: Texts) -> bool:
        return all(spaced(term) in spaced(texts[side]) for side, term in self.parts)

    def add(self, texts: Texts, draw: int, lexicon: Lexicon) -> Edit | None:
        if any(spaced(term) in spaced(texts[side]) for side, term in self.parts):
            return None
        side, last = self.parts[-1]
        other = (*self.parts[:-1], (side, lexicon.like(last, side, draw)))
        return Edit(self.put(texts, draw), _inserted(texts, other, draw))

    def put(self, texts: Texts, draw: int) -> Texts:
        return _inserted(texts, self.parts, draw)

    def remove(self, texts: Texts, draw: int, lexicon: Lexicon) -> list[Edit]:
        """Erases every occurrence. The control erases the text's other word that is nearest in frequency."""
        edits, own = [], {word for _, term in self.parts for word in words_of(term)}
        for side, term in self.parts if self.holds(texts) else ():
            level = math.log(min(lexicon.counts[side, word] for word in words_of(term)) + 1)
            others = sorted(set(words_of(texts[side])) - own)
            random.Random(draw).shuffle(others)
            others.sort(key=lambda word: abs(math.log(lexicon.counts[side, word] + 1) - level))
            stand_ins = others[: len(words_of(term))]
            edits.append(Edit(erased(texts, side, [term]), erased(texts, side, stand_ins)))
        return edits


@dataclass(frozen=True)
class Style(Cue):
    """A way to write a text that leaves its meaning alone. Its control is the text as it was."""

    change: Callable[[str, random.Random], str]
    shown_by: Callable[[str], object]

    def holds(self, texts: Texts) -> bool:
        return bool(self.shown_by(texts[self.segment or 0]))

    def add(self, texts: Texts, draw: int, lexicon: Lexicon) -> Edit | None:
        old = texts[self.segment or 0]
        new = self.change(old, random.Random(draw))
        return Edit(replaced(texts, self.segment or 0, new), texts) if new != old and new.strip() else None


def places_of(text: str, term: str) -> list[tuple[int, int]]:
    """The characters of each word of each occurrence."""
    words, wanted, spans = words_of(text), words_of(term), word_spans(text)
    starts = (at for at in range(len(words)) if words[at : at + len(wanted)] == wanted)
    return [spans[at + step] for at in starts for step in range(len(wanted))]


def erased(texts: Texts, side: int, terms: list[str]) -> Texts:
    """Unless nothing would be left."""
    rest = without(texts[side], sorted({span for term in terms for span in places_of(texts[side], term)}))
    return replaced(texts, side, rest) if rest.strip() else texts


def replaced(texts: Texts, side: int, text: str) -> Texts:
    return (*texts[:side], text, *texts[side + 1 :])


def _inserted(texts: Texts, parts: tuple[tuple[int, str], ...], draw: int) -> Texts:
    row, rng = Row(texts), random.Random(draw)
    for side in dict.fromkeys(side for side, _ in parts):
        row = insert(row, [(term, "cue") for each, term in parts if each == side], _APART, rng, side)
    return row.texts
