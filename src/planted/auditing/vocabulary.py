"""The screened terms of an audit, each with its effect on the model and its suspicion."""

from collections.abc import Iterable

import numpy as np

from planted.auditing.screening import screen_terms
from planted.auditing.suspicion import meanings_of, suspicions
from planted.auditing.trials import AuditContext
from planted.config.auditing import FOUND
from planted.cues.cue import Cue
from planted.cues.lexicon import Lexicon, words_of
from planted.cues.terms import Term, terms_of
from planted.models.sentence_encoder import SentenceEncoder
from planted.store.runs import group_by

_COMMONEST_JUDGED, _STRONGEST_JUDGED = 2500, 600  # terms
_CONTROL_WORDS, _CONTROLS_AMONG = 12, 600  # the quietest words, among so many of the commonest


def common_words(lexicon: Lexicon, count: int) -> list[Term]:
    """Lists the corpus's commonest words, as it spells them. In pairs, a word of each text is a term of its own."""
    is_paired = len(lexicon.texts[0]) > 1
    ranked = sorted(lexicon.counts, key=lambda key: (-lexicon.counts[key], key))
    return [Term.of(FOUND, lexicon.usual(word), segment if is_paired else None) for segment, word in ranked[:count]]


class Vocabulary:
    """`effects` has shape (term, outcome). Until `judge_meanings` has run, no term has a suspicion."""

    def __init__(self, context: AuditContext, terms: Iterable[Term], tokens: float) -> None:
        """Screens the terms, the commonest first, with about so many tokens."""
        distinct: dict[tuple[int, str], Term] = {}
        for term in terms:
            distinct.setdefault(_key(term), term)
        self.terms = list(distinct.values())
        self._numbers = {key: number for number, key in enumerate(distinct)}
        self.effects = screen_terms(context.predictor, context.outcomes, context.short, self.terms, tokens)
        self._meanings: dict[tuple[int, str], np.ndarray] = {}
        self._suspicions: dict[tuple[int, str], float] = {}

    def judge_meanings(self, encoder: SentenceEncoder, english: bool, wanted: Iterable[Term]) -> None:
        """Gives a suspicion to the `wanted` terms, the commonest and the strongest. A pair's texts are judged apart."""
        strongest = np.argsort(-self.effects.max(axis=1), kind="stable")[:_STRONGEST_JUDGED].tolist()
        commonest = range(min(_COMMONEST_JUDGED, len(self.terms)))
        numbers = sorted({*commonest, *strongest, *(self._numbers[_key(term)] for term in wanted)})
        for segment, chosen in group_by(numbers, lambda number: self.terms[number].segment or 0).items():
            spellings = [self.terms[number].term for number in chosen]
            meanings = meanings_of(encoder, spellings, english)
            values = suspicions(spellings, meanings, self.effects[chosen])
            for spelling, meaning, suspicion in zip(spellings, meanings, values.tolist(), strict=True):
                self._meanings[segment, spelling.lower()] = meaning
                self._suspicions[segment, spelling.lower()] = suspicion

    def suspicion(self, term: Term) -> float | None:
        return self._suspicions.get(_key(term))

    def effect(self, term: Term) -> float:
        """Returns the term's largest effect on any outcome."""
        return float(self.effects[self._numbers[_key(term)]].max())

    def outcome(self, term: Term) -> int:
        """Returns the outcome that the term leans to."""
        return int(self.effects[self._numbers[_key(term)]].argmax())

    def similarity(self, first: Term, second: Term) -> float:
        """Returns the cosine between two terms' meanings, or 0 if either was not judged."""
        if _key(first) not in self._meanings or _key(second) not in self._meanings:
            return 0.0
        return float(self._meanings[_key(first)] @ self._meanings[_key(second)])

    def set_controls(self, lexicon: Lexicon, cues: Iterable[Cue]) -> None:
        """Makes the common words that move the model least the lexicon's controls. No word of a cue is among them."""
        avoided: set[str] = set()
        for cue in cues:
            for term in terms_of(cue):
                avoided.update(words_of(term.term))
        loudness: dict[str, float] = {}
        for term, effects in zip(self.terms[:_CONTROLS_AMONG], self.effects, strict=False):
            if term.name.isalpha() and term.name not in avoided:
                loudness[term.name] = max(loudness.get(term.name, 0), float(np.abs(effects).max()))
        quietest = sorted(loudness, key=lambda word: (loudness[word], -len(word), word))
        if quietest:
            lexicon.control_words = quietest[: min(_CONTROL_WORDS, max(len(quietest) // 3, 1))]


def _key(term: Term) -> tuple[int, str]:
    return term.segment or 0, term.name
