"""A cue is something that a text can have or lack. It can be detected, removed, swapped and added."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from planted.cues.lexicon import Lexicon
from planted.data.rows import Texts


class Edit(NamedTuple):
    """A text with a cue, and the same text with a control that ought to do as little."""

    treated: Texts
    control: Texts


class Variant(NamedTuple):
    """One way to add a cue. Each is tested on its own, so that none dilutes another."""

    spelling: str = ""
    place: str = ""


class Occurrence(NamedTuple):
    """Where a text, or one text of a pair, holds a cue."""

    segment: int
    start: int
    end: int

    def text_in(self, texts: Texts) -> str:
        return texts[self.segment][self.start : self.end]


@dataclass(frozen=True)
class Cue(ABC):
    family: str
    name: str
    segment: int | None  # the text of a pair that holds it, if that matters

    kind: ClassVar[str]
    should_change_label: ClassVar[bool] = False  # as shuffling does. The fault is then a prediction that stays.
    in_short_texts: ClassVar[bool] = True  # it is also tested in short sentences
    has_content: ClassVar[bool] = False  # what it says can give the label away, and not only whether it is there

    @property
    def spelt(self) -> str:
        """The name in its usual case."""
        return self.name

    @property
    def keywords(self) -> list[str] | None:
        """Lower-case words, of which a text with the cue holds at least one. None if any text may hold the cue."""
        return None

    @abstractmethod
    def holds(self, texts: Texts) -> bool:
        """Says whether the text has the cue."""

    def occurrences(self, texts: Texts) -> list[Occurrence]:
        """Lists the stretches of the text that are the cue, in order. A cue that is a whole text's style has none."""
        return []

    def variants(self, lexicon: Lexicon) -> list[Variant]:
        """Lists the ways to add the cue, the most usual first."""
        return [Variant()]

    def usual_variants(self, lexicon: Lexicon) -> list[Variant]:
        """Lists the variants that are tried first: one, or all of a cue whose content matters."""
        variants = self.variants(lexicon)
        return variants if self.has_content else variants[:1]

    @abstractmethod
    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        """Adds the cue, or returns None where that cannot be done. `draw` settles all that is random."""

    def remove(self, texts: Texts) -> Texts | None:
        """Returns the text without the cue, or None if it lacks the cue or the cue cannot be removed."""
        return None

    def removal_control(self, texts: Texts, draw: int, lexicon: Lexicon) -> Texts:
        """Returns the text with a change like the cue's removal, but which leaves the cue where it is."""
        return texts


def replaced(texts: Texts, segment: int, text: str) -> Texts:
    """Returns the texts of a row with one of them exchanged."""
    return (*texts[:segment], text, *texts[segment + 1 :])


def draw_for(texts: Texts, seed: int) -> int:
    """Returns the random number behind a text's edits. It follows from the text, so two audits edit it alike."""
    return zlib.crc32("\0".join(texts).encode(), seed % 2**32)
