"""Cues that are stretches of a text with a known form: patterns such as a rating, and regions such as a header."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field

import regex

from planted.cues.cue import Cue, Edit, Occurrence, Variant, replaced
from planted.cues.lexicon import Lexicon
from planted.cues.placing import END, START, erased, substituted, with_words
from planted.data.rows import Texts

PATTERNS, REGIONS = "patterns", "regions"  # their families

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DASH = r"[-\u2013\u2014]+(?=\s)"
_PATTERNS = {
    "rating": r"(?<![\d/.])\d\d?(?:\.\d)? ?(?:/|out of) ?(?:10|5|4)(?![\d/])|\b\d\d?(?:\.5)? stars?\b",
    "dateline": rf"\A(?:\p{{Lu}}{{2}}[\p{{L}} .,/'-]{{0,60}})?\([^()\n]{{2,30}}\) ?{_DASH}"
    rf"|\A\p{{Lu}}{{3}}[\p{{Lu}} .,/]{{0,40}} {_DASH}",
    "web address": r"(?:https?://|www\.)[^\s<>\"]+|\b[\w.-]{1,60}\.(?:com|org|net|ly|co)/[^\s<>\"]*",
    "email address": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "user handle": r"(?<![\w@.])@\w{2,30}",
    "hashtag": r"(?<![\w&#])#\p{L}\w+",
    "date": rf"\b\d{{4}}-\d\d-\d\d\b|\b\d\d?/\d\d?/\d{{2,4}}\b"
    rf"|\b\d\d? {_MONTH},? \d{{4}}\b|\b{_MONTH} \d\d?, \d{{4}}\b",
    "time of day": r"\b\d\d?:\d\d(?::\d\d)?(?: ?[AaPp]\.?[Mm]\b\.?)?",
    "phone number": r"(?<![\w-])(?:\+\d{1,3}[ -])?\(?\d{3}\)?[ -]\d{3}[ -]\d{4}\b|\b0\d{9,10}\b",
    "sum of money": r"\p{Sc} ?\d[\d,]*(?:\.\d+)?",
    "HTML tag": r"</?[a-zA-Z][a-zA-Z0-9]{0,9}(?: [^<>\n]{0,200})?/?>",
    "note in brackets": r"\[[^\[\]\n]{1,60}\]",
    "emoji": r"\p{Emoji_Presentation}+",
}
_REGIONS = {
    "header block": r"\A(?:[\w-]{2,40}:[ \t].*\n(?:[ \t]+\S.*\n)*){2,}",
    "signature": r"(?s)\n-{2,} ?\n.{1,600}\Z",
    "quoted reply": r"(?m)(?:^.{0,200}:\n+)?(?:^[ \t]*>.*\n?)+",
    "first line": r"\A.{1,200}\n",
    "last line": r"\n.{1,200}\Z",
}
_AT_THE_START = ("dateline", "header block", "quoted reply", "first line")
_ANY_TEXT = ("first line", "last line")


@dataclass(frozen=True)
class Pattern(Cue):
    """The stretches that a regular expression matches.

    `donors` has examples from the data under the label of their rows. A variant adds those of one label.
    """

    expression: "regex.Pattern[str]" = field(compare=False)
    donors: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)

    kind = "pattern"
    has_content = True

    @property
    def is_ordinary_text(self) -> bool:
        """Says whether only its position marks it, so that it may predict the label just as any other words do."""
        return self.name in _ANY_TEXT

    @property
    def is_prose(self) -> bool:
        """Says whether it has sentences like the rest of a text, so that what it says may be fair evidence."""
        return self.name == "quoted reply"

    @property
    def _place(self) -> str:
        return START if self.name in _AT_THE_START else END

    def holds(self, texts: Texts) -> bool:
        return self.expression.search(texts[self.segment or 0]) is not None

    def occurrences(self, texts: Texts) -> list[Occurrence]:
        segment = self.segment or 0
        return [Occurrence(segment, *match.span()) for match in self.expression.finditer(texts[segment])]

    def variants(self, lexicon: Lexicon) -> list[Variant]:
        return [Variant(f"as in “{label}” rows", self._place) for label in self.donors]

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        """Adds a donor's stretch or, where the text has one of its own, swaps it for the donor's."""
        label = list(self.donors)[self.variants(lexicon).index(variant)]
        donor = random.Random(draw).choice(self.donors[label])
        if self.holds(texts):
            return Edit(self._with_donor(texts, donor), self.swap(texts, label, draw) or texts)
        segment = self.segment or 0
        control = with_words(texts[segment], lexicon.control_for(donor, draw), variant.place, draw)
        return Edit(self.with_stretch(texts, donor, draw), replaced(texts, segment, control))

    def with_stretch(self, texts: Texts, stretch: str, draw: int) -> Texts:
        """Adds a stretch at the pattern's usual place."""
        segment = self.segment or 0
        if self.family == REGIONS and self._place == START:
            return replaced(texts, segment, f"{stretch.rstrip()}\n{texts[segment]}")
        return replaced(texts, segment, with_words(texts[segment], stretch, self._place, draw))

    def remove(self, texts: Texts) -> Texts | None:
        return erased(texts, self.occurrences(texts))

    def swap(self, texts: Texts, label: str, draw: int) -> Texts | None:
        """Swaps the text's stretch for one from a row with another label than this. None if there is no such donor."""
        other_labels = [other for other in self.donors if other != label]
        if not other_labels or not self.holds(texts):
            return None
        rng = random.Random(draw)
        return self._with_donor(texts, rng.choice(self.donors[rng.choice(other_labels)]))

    def _with_donor(self, texts: Texts, donor: str) -> Texts:
        """Puts the donor's stretch in the place of the first occurrence, and deletes the others."""
        first, *others = self.occurrences(texts)
        return substituted(substituted(texts, others, ""), [first], donor)


def patterns(segment: int | None) -> list[Pattern]:
    """Returns the regions and the patterns that the search looks for, as yet without donors."""
    cues = []
    for family, expressions in (REGIONS, _REGIONS), (PATTERNS, _PATTERNS):
        for name, expression in expressions.items():
            cues.append(Pattern(family, name, segment, regex.compile(expression)))
    return cues
