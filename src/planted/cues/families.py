"""The listed families of cues, which ought not to matter, and a user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import regex

from planted.config.auditing import PAIR_FAMILIES, Cues
from planted.cues.cue import Cue, Edit, Occurrence, Variant, draw_for, replaced
from planted.cues.lexicon import Lexicon
from planted.cues.lists import MARKUP, TermList, term_lists
from planted.cues.pairs import relations
from planted.cues.placing import END, MIDDLE, START, substituted, with_sentence
from planted.cues.styles import listed_styles
from planted.cues.terms import PLUS, Term, TermFinder, TwoTerms, spellings_of
from planted.data.rows import Texts
from planted.errors import PlantedError

_LATIN_LETTER = regex.compile(r"\p{Latin}")


@dataclass(frozen=True)
class ListedTerm(Term):
    """An identity term, a name or a place.

    It is swapped for a term of its kind where the text has one, and otherwise comes in a sentence of its own. A pair
    gets the same edit in both texts, so that its label stays. The control has one of the list's stand-ins instead.
    """

    term_list: TermList = field(compare=False)

    def variants(self, lexicon: Lexicon) -> list[Variant]:
        variants = []
        for spelling in spellings_of(self.term, lexicon):
            variants += [Variant(spelling, place) for place in (MIDDLE, START, END)]
        return variants

    def usual_variants(self, lexicon: Lexicon) -> list[Variant]:
        """A model of a corpus without capitals may know the term in lower case alone, so that is usual there too."""
        spellings = [self.term, self.term.lower()] if lexicon.is_lower_case else [self.term]
        return [Variant(spelling, MIDDLE) for spelling in dict.fromkeys(spellings)]

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        if self.holds(texts):
            return None
        if not _LATIN_LETTER.search(texts[0]):  # the sentences are English
            return super().add(texts, variant, draw, lexicon)
        stand_in = self.term_list.stand_in(draw)
        to_swap = self._other_term(texts) if variant.place == MIDDLE else []
        if to_swap:
            return Edit(substituted(texts, to_swap, variant.spelling), substituted(texts, to_swap, stand_in))
        treated = self._with_sentence(texts, variant.spelling, variant.place, draw)
        return Edit(treated, self._with_sentence(texts, stand_in, variant.place, draw))

    def remove(self, texts: Texts) -> Texts | None:
        """Swaps the term for a stand-in, which leaves the sentence whole."""
        occurrences = self.occurrences(texts)
        stand_in = self.term_list.stand_in(draw_for(texts, seed=0))
        return substituted(texts, occurrences, stand_in) if occurrences else None

    def stand_ins(self) -> list["StandIn"]:
        """Returns the list's stand-ins as terms, which are tried as this one is."""
        return [StandIn(self.family, words, None, words, self.term_list) for words in self.term_list.stand_ins]

    def _other_term(self, texts: Texts) -> list[Occurrence]:
        """Returns all occurrences, in both texts of a pair, of the first term of the same list that the text holds."""
        occurrences = []
        for segment, text in enumerate(texts):
            for occurrence in _finder(self.term_list).find(text, segment):
                spelling = occurrence.text_in(texts)
                if spelling in self.term_list.terms or text.islower():  # "turkey" is no country in a cased text
                    occurrences.append(occurrence)
        if not occurrences:
            return []
        first_term = occurrences[0].text_in(texts).lower()
        return [occurrence for occurrence in occurrences if occurrence.text_in(texts).lower() == first_term]

    def _with_sentence(self, texts: Texts, term: str, place: str, draw: int) -> Texts:
        """Adds to each text a sentence that names the term, in lower case if the text has no capitals."""
        sentences = {START: self.term_list.start, MIDDLE: self.term_list.middle, END: self.term_list.end}[place]
        sentence = sentences[draw % len(sentences)]
        for segment, text in enumerate(texts):
            in_its_case = sentence.lower() if text.islower() else sentence
            texts = replaced(texts, segment, with_sentence(text, in_its_case.format(term), place, draw))
        return texts


class StandIn(ListedTerm):
    """A list's stand-in, as a term. It changes nothing in a text in which the list's controls hold no stand-in."""

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        return super().add(texts, variant, draw, lexicon) if _LATIN_LETTER.search(texts[0]) else Edit(texts, texts)


def list_of(term: Term) -> TermList | str:
    """Returns what a term shares with those that fit the same places: its list or, for a user's own, its family."""
    return term.term_list if isinstance(term, ListedTerm) else term.family


@cache
def _finder(term_list: TermList) -> TermFinder:
    return TermFinder(term_list.terms)


def cues_of(families: Sequence[str], own: Mapping[str, Sequence[str]], pairs: bool) -> list[Cue]:
    """Lists the cues of these listed families, and of the user's `own`, which maps a family's name to its terms.

    In a pair, a style or a user's term is tried in each text on its own.
    """
    listed: list[Cue] = []
    for term_list in term_lists():
        listed += [ListedTerm(term_list.family, term.lower(), None, term, term_list) for term in term_list.terms]
    users: list[Cue] = []
    for segment in (0, 1) if pairs else (None,):
        listed += [Term.of("markup", term, segment) for term in MARKUP]
        listed += listed_styles(segment)
        for family, terms in own.items():
            users += [_cue_of_line(family, term, segment) for term in terms]
    if pairs:
        listed += relations()
    distinct: dict[tuple[str, str, int | None], Cue] = {}
    for cue in [*users, *(cue for cue in listed if cue.family in families)]:
        distinct.setdefault((cue.family, cue.spelt, cue.segment), cue)
    return list(distinct.values())


def _cue_of_line(family: str, line: str, segment: int | None) -> Cue:
    """Reads a line of a user's file: a word, a phrase, or `a + b` for two words."""
    parts = [part.strip() for part in line.split(PLUS)]
    if len(parts) != 2 or not all(parts):
        return Term.of(family, line, segment)
    return TwoTerms.of(family, Term.of(family, parts[0], segment), Term.of(family, parts[1], segment))


def chosen_cues(options: Cues, pairs: bool, more_families: Sequence[str] = ()) -> list[Cue]:
    """Lists the cues that the user has named and those of some more families, without those that are accepted."""
    for_pairs = sorted(set(options.families) & set(PAIR_FAMILIES))
    if for_pairs and not pairs:
        raise PlantedError(f"The family {for_pairs[0]} is for pairs of texts. Name two text columns, or leave it out.")
    cues = cues_of([*options.families, *more_families], options.own, pairs)
    return [cue for cue in cues if not options.accepts(cue.family, cue.name)]
