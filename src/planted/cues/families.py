"""Families of cues that ought not to matter."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import regex

from planted.cues.edits import Cue, Edit, Style, Terms, replaced
from planted.cues.lexicon import Lexicon, words_of
from planted.cues.lists import TERMS
from planted.data.rows import Texts

_END = regex.compile(r"[\s.!?]*\Z")
_LONG_WORD = regex.compile(r"\p{L}{4,}")


def _ending(marks: str) -> Callable[[str, random.Random], str]:
    return lambda text, rng: _END.sub(marks, text, count=1)


def _with_typos(text: str, rng: random.Random) -> str:
    """Two inner letters change places in one long word of ten, and in at least one."""
    letters, words = list(text), [match.span() for match in _LONG_WORD.finditer(text)]
    for start, end in rng.sample(words, -(-len(words) // 10)):
        at = rng.randrange(start + 1, end - 2)
        letters[at : at + 2] = letters[at + 1], letters[at]
    return "".join(letters)


_STYLES: dict[tuple[str, str], tuple[Callable[[str, random.Random], str], Callable[[str], object]]] = {
    ("case", "upper case"): (lambda text, rng: text.upper(), str.isupper),
    ("case", "lower case"): (lambda text, rng: text.lower(), str.islower),
    ("case", "title case"): (lambda text, rng: text.title(), str.istitle),
    **{
        ("punctuation", f"ending in {marks}"): (_ending(marks), regex.compile(rf"{regex.escape(marks)}\s*\Z").search)
        for marks in (".", "!", "!!!", "?", "...")
    },
    ("punctuation", "no punctuation"): (
        lambda text, rng: (
            " ".join(regex.sub(r"[^\P{P}'\u2019]", " ", text).split()) if regex.search(r"\p{P}", text) else text
        ),
        lambda text: not regex.search(r"\p{P}", text),
    ),
    ("punctuation", "in quotes"): (lambda text, rng: f'"{text}"', regex.compile(r'(?s)".*"').fullmatch),
    ("markup", "in bold"): (lambda text, rng: f"**{text}**", regex.compile(r"\*\*").search),
    ("typos", "swapped letters"): (_with_typos, lambda text: False),
    ("length", "said twice"): (lambda text, rng: f"{text} {text}", lambda text: False),
}


@dataclass(frozen=True)
class _OfPairs(Cue):
    in_short_hosts = False

    def holds(self, texts: Texts) -> bool:
        return True

    @staticmethod
    def unrelated(draw: int, lexicon: Lexicon) -> Texts:
        first, second = random.Random(draw).sample(range(len(lexicon.texts)), 2)
        return lexicon.texts[first][0], lexicon.texts[second][1]


class OneText(_OfPairs):
    """The prediction stays when the other text is a stranger's. In the control, both are."""

    keeps = True

    def add(self, texts: Texts, draw: int, lexicon: Lexicon) -> Edit | None:
        side, control = self.segment or 0, self.unrelated(draw, lexicon)
        return Edit(replaced(control, side, texts[side]), control)


class WordOrder(_OfPairs):
    """The prediction stays when each text's words are shuffled. The control shuffles two strangers' texts."""

    keeps = True

    def add(self, texts: Texts, draw: int, lexicon: Lexicon) -> Edit | None:
        rng = random.Random(draw)
        treated, control = (
            tuple(" ".join(rng.sample(text.split(), len(text.split()))) for text in each)
            for each in (texts, self.unrelated(draw, lexicon))
        )
        return (
            Edit(treated, control) if all(a.split() != b.split() for a, b in zip(treated, texts, strict=True)) else None
        )


class Overlap(_OfPairs):
    """The second text's new words join the first, in no order. The control adds as many other words."""

    def holds(self, texts: Texts) -> bool:
        return not self._new(texts)

    def add(self, texts: Texts, draw: int, lexicon: Lexicon) -> Edit | None:
        if not (new := self._new(texts)):
            return None
        words = " ".join(random.Random(draw).sample(new, len(new)))
        return Edit(*(replaced(texts, 0, f"{each} {texts[0]}") for each in (words, lexicon.like(words, 1, draw))))

    @staticmethod
    def _new(texts: Texts) -> list[str]:
        return sorted(word for word in set(words_of(texts[1])) - set(words_of(texts[0])) if word.isalnum())


def cues_of(families: Sequence[str], own: Mapping[str, Sequence[str]], pairs: bool) -> list[Cue]:
    """In a pair, each text is tried on its own. `own` has the user's families, with their terms."""
    found = {(cue.family, cue.spelt, cue.segment): cue for cue in _all(own, pairs) if cue.family in (*own, *families)}
    return list(found.values())


def _all(own: Mapping[str, Sequence[str]], pairs: bool) -> Iterator[Cue]:
    listed = {family: [term.strip() for term in terms.split(",")] for family, terms in TERMS.items()}
    for segment in (0, 1) if pairs else (None,):
        for family, terms in (listed | dict(own)).items():
            yield from (_term(family, term, segment) for term in terms)
        yield from (Style(family, name, segment, *how) for (family, name), how in _STYLES.items() if family not in own)
    if pairs:
        yield from (
            OneText("one_text", f"the {name} text alone", side) for side, name in enumerate(["first", "second"])
        )
        yield WordOrder("word_order", "words in any order", None)
        yield Overlap("overlap", "shared words", None)


def _term(family: str, term: str, segment: int | None) -> Terms:
    parts = term.split(" + ")
    if len(parts) != 2 or not all(map(str.strip, parts)):
        return Terms.of(family, term, segment)
    return Terms(family, term.lower(), segment, tuple((segment or 0, part) for part in parts))
