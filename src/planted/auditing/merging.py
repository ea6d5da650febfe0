"""One leak is one finding. A cue that is mostly a part of another is folded into it, and like words form a set."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from planted.auditing.sample import Sample
from planted.auditing.suspicion import FAIR
from planted.auditing.vocabulary import Vocabulary
from planted.cues.cue import Cue, Occurrence
from planted.cues.lexicon import spaced
from planted.cues.terms import Term, TermSet, TwoTerms
from planted.data.rows import Texts

_SAMPLED_ROWS = 40
_NEAR = 30  # characters between two words of one leak
_MOST_OCCURRENCES, _MOST_ROWS = 0.5, 0.7
_LIFT = 2  # times the share of all text that the larger cue covers
_COMMONER = 4  # times the rows of a cue, beyond which a term is too common to have it as a part
_ALIKE = 0.5  # the cosine between the meanings of two words of one set


@dataclass
class Proposal:
    """A cue that is worth testing, with the cues that were folded into it."""

    cue: Cue
    suspicion: float | None
    parts: list[Cue] = field(default_factory=list)


def merged(proposals: Sequence[Proposal], sample: Sample, vocabulary: Vocabulary) -> list[Proposal]:
    """Folds each proposal into the first earlier one that it is a part of or acts like."""
    places = _Places(sample)
    leaders: list[Proposal] = []
    for proposal in proposals:
        whole = next((leader for leader in leaders if places.is_part_of(proposal.cue, leader.cue)), None)
        whole = whole or next((leader for leader in leaders if _act_alike(proposal, leader, vocabulary)), None)
        if whole is None:
            leaders.append(proposal)
        else:
            whole.parts.append(proposal.cue)
    return [_as_set(leader) for leader in leaders]


def _act_alike(first: Proposal, second: Proposal, vocabulary: Vocabulary) -> bool:
    """Says whether both are suspicious terms of like meaning, in the same text and with the same direction."""
    if not (isinstance(first.cue, Term) and isinstance(second.cue, Term)) or first.cue.segment != second.cue.segment:
        return False
    if min(first.suspicion or 0, second.suspicion or 0) < FAIR:
        return False
    same_direction = vocabulary.outcome(first.cue) == vocabulary.outcome(second.cue)
    return same_direction and vocabulary.similarity(first.cue, second.cue) >= _ALIKE


def _as_set(proposal: Proposal) -> Proposal:
    """Makes a set of a term and those that were folded into it, less any that only repeat another's words."""
    if not isinstance(proposal.cue, Term):
        return proposal
    terms = [proposal.cue]
    for part in proposal.parts:
        if isinstance(part, Term) and not any(_overlap(part, term) for term in terms):
            terms.append(part)
    if len(terms) == 1:
        return Proposal(proposal.cue, proposal.suspicion)
    name = ", ".join(term.name for term in terms)
    return Proposal(TermSet(proposal.cue.family, name, proposal.cue.segment, tuple(terms)), proposal.suspicion)


def _overlap(first: Term, second: Term) -> bool:
    return spaced(first.term) in spaced(second.term) or spaced(second.term) in spaced(first.term)


class _Places:
    """Where cues lie in the search half's texts."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._occurrences: dict[tuple[Cue, int], list[Occurrence]] = {}
        self._coverage: dict[Cue, float] = {}

    def is_part_of(self, part: Cue, whole: Cue) -> bool:
        """Says whether one cue mostly lies within or beside another, and far more often than chance would have it."""
        if part.segment != whole.segment or isinstance(whole, TwoTerms):
            return False
        if isinstance(part, TwoTerms) and isinstance(whole, Term):  # the two were shown to do more than either
            return False
        part_rows, whole_rows = self._sample.holders(part).sum(), self._sample.holders(whole).sum()
        if isinstance(whole, Term) and whole_rows > _COMMONER * part_rows:  # "the" lies beside any word
            return False
        numbers = self._sample.holders_among(part, self._sample.search)[:_SAMPLED_ROWS]
        if not len(numbers) or self._sample.holders(whole)[numbers].mean() < _MOST_OCCURRENCES:
            return False
        shares_inside = np.array([self._share_inside(part, whole, number) for number in numbers])
        if shares_inside.mean() < min(_LIFT * self._coverage_of(whole), 0.95):
            return False
        return bool(shares_inside.mean() >= _MOST_OCCURRENCES or (shares_inside > 0).mean() >= _MOST_ROWS)

    def _share_inside(self, part: Cue, whole: Cue, number: int) -> float:
        """Returns the share of one cue's occurrences in a row that touch the other's."""
        margin = _margin(whole)
        around = self._in_row(whole, number)
        inside = []
        for occurrence in self._in_row(part, number):
            touches = (
                other.start - margin < occurrence.end and occurrence.start < other.end + margin for other in around
            )
            inside.append(any(touches))
        return float(np.mean(inside)) if inside else 0.0

    def _coverage_of(self, cue: Cue) -> float:
        """Returns the mean share of a text that lies within or beside the cue."""
        if cue not in self._coverage:
            shares = []
            for number in self._sample.search[: 2 * _SAMPLED_ROWS]:
                covered = sum(end - start + 2 * _margin(cue) for _, start, end in self._in_row(cue, number))
                shares.append(min(covered / _length(self._sample.rows[number].texts, cue), 1))
            self._coverage[cue] = float(np.mean(shares))
        return self._coverage[cue]

    def _in_row(self, cue: Cue, number: int) -> list[Occurrence]:
        if (cue, number) not in self._occurrences:
            self._occurrences[cue, number] = cue.occurrences(self._sample.rows[number].texts)
        return self._occurrences[cue, number]


def _margin(cue: Cue) -> int:
    return _NEAR if isinstance(cue, Term) else 0


def _length(texts: Texts, cue: Cue) -> int:
    return len(texts[cue.segment or 0])
