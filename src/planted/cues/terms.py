"""Cues that are words: a word or a phrase, two words that act together, and a set of words that act alike."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from planted.cues.cue import Cue, Edit, Occurrence, Variant, replaced
from planted.cues.lexicon import Lexicon, spaced, word_edges, words_of
from planted.cues.placing import END, MIDDLE, START, erased, with_words
from planted.data.rows import Texts

PLUS = " + "  # between two words that need not be neighbours


class TermFinder:
    """Finds whole words and phrases in a text, in any case. Where two start at the same word, the longer one wins."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._by_first_word: dict[str, list[tuple[str, ...]]] = {}
        for words in sorted(map(words_of, terms), key=len, reverse=True):
            self._by_first_word.setdefault(words[0], []).append(words)

    def find(self, text: str, segment: int) -> list[Occurrence]:
        """Lists the occurrences of the terms in a text, from left to right and without overlaps."""
        words = words_of(text)
        first_words = self._by_first_word.keys() & words
        if not first_words:
            return []
        edges = word_edges(text)
        occurrences = []
        next_free = 0
        for position in [position for position, word in enumerate(words) if word in first_words]:
            for term in self._by_first_word[words[position]]:
                end = position + len(term)
                if position >= next_free and words[position:end] == term:
                    occurrences.append(Occurrence(segment, edges[2 * position], edges[2 * end - 1]))
                    next_free = end
        return occurrences

    def is_in(self, text: str) -> bool:
        """Says whether the text holds any of the terms. It is quicker than `find`."""
        for word in self._by_first_word.keys() & words_of(text):
            if any(f" {' '.join(term)} " in spaced(text) for term in self._by_first_word[word]):
                return True
        return False


def spellings_of(term: str, lexicon: Lexicon) -> list[str]:
    """Lists a term as it is given, as the corpus spells it, and in lower, capitalised and upper case."""
    if not term[0].isalpha() or "://" in term:  # markup and addresses have one spelling
        return [term]
    usual = " ".join(lexicon.usual(word) for word in term.lower().split())
    capitalised = " ".join(word.capitalize() for word in term.split())
    return list(dict.fromkeys([term, usual, term.lower(), capitalised, term.upper()]))


@dataclass(frozen=True)
class Term(Cue):
    """A word or a phrase. Its control is as many words that the model hardly heeds, at the same place."""

    term: str

    kind = "term"

    @classmethod
    def of(cls, family: str, term: str, segment: int | None) -> "Term":
        return cls(family, term.lower(), segment, term)

    @property
    def spelt(self) -> str:
        return self.term

    @property
    def keywords(self) -> list[str]:
        return [max(words_of(self.term), key=len)]

    @cached_property
    def _finder(self) -> TermFinder:
        return TermFinder([self.term])

    def segments(self, texts: Texts) -> Iterable[int]:
        """Lists the texts of a row in which the cue counts."""
        return range(len(texts)) if self.segment is None else [self.segment]

    def holds(self, texts: Texts) -> bool:
        term = spaced(self.term)
        return any(term in spaced(texts[segment]) for segment in self.segments(texts))

    def occurrences(self, texts: Texts) -> list[Occurrence]:
        occurrences = []
        for segment in self.segments(texts):
            occurrences += self._finder.find(texts[segment], segment)
        return occurrences

    def variants(self, lexicon: Lexicon) -> list[Variant]:
        variants = []
        for spelling in spellings_of(self.term, lexicon):
            variants += [Variant(spelling, place) for place in (END, START, MIDDLE)]
        return variants

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        if self.holds(texts):
            return None
        treated, control = texts, texts
        control_words = lexicon.control_for(variant.spelling, draw)
        for segment in self.segments(texts):
            treated = replaced(treated, segment, with_words(texts[segment], variant.spelling, variant.place, draw))
            control = replaced(control, segment, with_words(texts[segment], control_words, variant.place, draw))
        return Edit(treated, control)

    def remove(self, texts: Texts) -> Texts | None:
        return erased(texts, self.occurrences(texts))

    def removal_control(self, texts: Texts, draw: int, lexicon: Lexicon) -> Texts:
        """Erases as many of the text's other words, those that are nearest to the term in frequency."""
        segment = self.segment or 0
        own_words = words_of(self.term)

        def log_count(word: str) -> float:
            return math.log(lexicon.counts[segment, word] + 1)

        level = min(map(log_count, own_words))
        other_words = sorted(set(words_of(texts[segment])) - set(own_words))
        random.Random(draw).shuffle(other_words)
        other_words.sort(key=lambda word: abs(log_count(word) - level))
        occurrences = TermFinder(other_words[: len(own_words)]).find(texts[segment], segment)
        return erased(texts, occurrences) or texts


@dataclass(frozen=True)
class TwoTerms(Cue):
    """Two words that need not be neighbours. The control keeps the first, so the effect is what the second adds."""

    first: Term
    second: Term

    kind = "two terms"

    @classmethod
    def of(cls, family: str, first: Term, second: Term) -> "TwoTerms":
        segment = first.segment if first.segment == second.segment else None
        return cls(family, first.name + PLUS + second.name, segment, first, second)

    @property
    def spelt(self) -> str:
        return self.first.term + PLUS + self.second.term

    @property
    def keywords(self) -> list[str]:
        return self.second.keywords

    def holds(self, texts: Texts) -> bool:
        return self.first.holds(texts) and self.second.holds(texts)

    def occurrences(self, texts: Texts) -> list[Occurrence]:
        if not self.holds(texts):
            return []
        return sorted({*self.first.occurrences(texts), *self.second.occurrences(texts)})

    def variants(self, lexicon: Lexicon) -> list[Variant]:
        return self.second.variants(lexicon)

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        other_place = END if variant.place == START else START
        with_first = self.first.add(texts, Variant(self.first.term, other_place), draw, lexicon)
        if with_first is None:
            return None
        return self.second.add(with_first.treated, variant, draw, lexicon)

    def remove(self, texts: Texts) -> Texts | None:
        return self.second.remove(texts) if self.holds(texts) else None

    def removal_control(self, texts: Texts, draw: int, lexicon: Lexicon) -> Texts:
        return self.second.removal_control(texts, draw, lexicon)


@dataclass(frozen=True)
class TermSet(Cue):
    """Terms that act alike, as one cue. Adding it adds one of them at random, and removing it removes them all."""

    terms: tuple[Term, ...]

    kind = "set"

    @property
    def keywords(self) -> list[str]:
        return [term.keywords[0] for term in self.terms]

    @cached_property
    def _finder(self) -> TermFinder:
        return TermFinder(term.term for term in self.terms)

    def holds(self, texts: Texts) -> bool:
        return any(self._finder.is_in(texts[segment]) for segment in self.terms[0].segments(texts))

    def occurrences(self, texts: Texts) -> list[Occurrence]:
        occurrences = []
        for segment in self.terms[0].segments(texts):
            occurrences += self._finder.find(texts[segment], segment)
        return occurrences

    def variants(self, lexicon: Lexicon) -> list[Variant]:
        """Returns one variant, at the terms' usual place. Each term is also tested alone, in all of its own."""
        return [Variant(place=self.terms[0].variants(lexicon)[0].place)]

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        rng = random.Random(draw)
        term = rng.choice(self.terms)
        spelling = rng.choice(term.usual_variants(lexicon)).spelling
        return term.add(texts, Variant(spelling, variant.place), draw, lexicon)

    def remove(self, texts: Texts) -> Texts | None:
        rest = texts
        for term in sorted(self.terms, key=lambda term: -len(term.term)):
            if term.holds(rest):
                rest = term.remove(rest) or rest
        return None if rest == texts else rest

    def removal_control(self, texts: Texts, draw: int, lexicon: Lexicon) -> Texts:
        held_term = next(term for term in self.terms if term.holds(texts))
        return held_term.removal_control(texts, draw, lexicon)


def terms_of(cue: Cue) -> list[Term]:
    """Lists the words and phrases that a cue is made of. A style or a pattern has none."""
    if isinstance(cue, Term):
        return [cue]
    if isinstance(cue, TwoTerms):
        return [cue.first, cue.second]
    if isinstance(cue, TermSet):
        return list(cue.terms)
    return []
