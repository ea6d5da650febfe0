"""Makes candidates of an audit's cues, and groups those that belong together into sets."""

import math
from collections import defaultdict
from collections.abc import Collection

from planted.auditing.association import Association, association_of
from planted.auditing.candidates import Candidate
from planted.auditing.listed import SENTENCE_TOKENS, family_leaning, family_suspicion
from planted.auditing.merging import Proposal
from planted.auditing.reliance import Reliance
from planted.auditing.sample import Sample
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary
from planted.cues.cue import Cue
from planted.cues.families import ListedTerm
from planted.cues.terms import TermSet
from planted.store.runs import group_by

_LEADING_MEMBERS = 4  # of a family, which get a first look of their own
_TELLING_Z = 4.0  # standard errors of a listed term's correlation with a label


class Roster:
    """The candidates of one audit, in the order in which they were added."""

    def __init__(
        self, context: AuditContext, sample: Sample, named: Collection[str], matching: list[int] | None, has_model: bool
    ) -> None:
        """`named` are the families that the user named. `matching` has the model's label for each of the data's."""
        self._context = context
        self._sample = sample
        self._named = named
        self._matching = matching
        self._has_model = has_model
        self.candidates: list[Candidate] = []

    def add(self, cue: Cue, suspicion: float | None, is_promising: bool = True) -> Candidate:
        """Makes a candidate of a cue, with the rows that hold it and its association with the label."""
        sample = self._sample
        is_named = cue.family in self._named
        holders = sample.at(sample.holders_among(cue, sample.test))
        share = float(sample.holders(cue).mean())
        association = association_of(cue, sample) if share else Association()
        reliance = Reliance(self._context, cue, holders)
        candidate = Candidate(
            cue, reliance, suspicion, association, holders, share, is_named, self._has_model, is_promising
        )
        candidate.opposite_outcome = self._opposite_of(association.label)
        self.candidates.append(candidate)
        return candidate

    def _opposite_of(self, data_label: str | None) -> str | None:
        """Returns the model's name for the other one of two classes, if the labels are matched."""
        matching, outcomes = self._matching, self._context.outcomes
        if data_label is None or matching is None or outcomes.problem != "classes" or len(outcomes.names) != 2:
            return None
        return outcomes.names[1 - matching[self._sample.label_names.index(data_label)]]

    def add_proposal(self, proposal: Proposal) -> None:
        """Adds what the search has proposed and, if that is a set of words, each of its members."""
        candidate = self.add(proposal.cue, proposal.suspicion)
        candidate.parts = proposal.parts
        if isinstance(proposal.cue, TermSet):
            members = [self.add(term, proposal.suspicion, is_promising=False) for term in proposal.cue.terms]
            _join(candidate, members)

    def add_families(self, terms: list[ListedTerm], vocabulary: Vocabulary, tokens: float) -> None:
        """Adds every listed term, and groups each family's members into sets. That takes about so many tokens."""
        tokens_each = self._context.short.mean_tokens + SENTENCE_TOKENS * len(self._sample.segments)
        stand_in_count = sum(len(term_list.stand_ins) for term_list in {term.term_list for term in terms})
        text_count = int(tokens / (max(len(terms) + stand_in_count, 1) * tokens_each))
        for family_terms in group_by(terms, lambda term: term.family).values():
            self._add_family(family_terms, vocabulary, text_count)

    def _add_family(self, terms: list[ListedTerm], vocabulary: Vocabulary, text_count: int) -> None:
        """Adds a family's members, and the set of those that lean its way, led by those that go with a label.

        Members that go with a label and lean another way are a finding of their own, so that the set cannot hide them.
        """
        family = terms[0].family
        suspicion = family_suspicion(terms, self._sample, vocabulary)
        leaning = family_leaning(self._context, terms, text_count)
        members = {term: self.add(term, suspicion, is_promising=False) for term in terms}
        telling: defaultdict[int, list[ListedTerm]] = defaultdict(list)  # by the outcome that they lean to
        for term, lean, outcome in zip(terms, leaning.leans.tolist(), leaning.own_outcomes, strict=True):
            member = members[term]
            member.lean = lean
            goes_with_label = member.association.strength * math.sqrt(len(self._sample.rows)) >= _TELLING_Z
            member.is_promising = goes_with_label or term in leaning.strong[:_LEADING_MEMBERS]
            if goes_with_label:
                telling[outcome].append(term)
        for alike in telling.values():
            alike.sort(key=lambda term: -members[term].association.strength)
        leading = tuple(dict.fromkeys([*telling.pop(leaning.outcome, []), *leaning.strong]))
        for alike in telling.values():
            apart = [members.pop(term) for term in alike if term not in leading]
            if len(apart) > 1:
                name = ", ".join(member.cue.name for member in apart)
                cue = TermSet(family, name, None, tuple(term for term in alike if term not in leading))
                _join(self.add(cue, suspicion), apart)
        if len(leading) > 1:
            _join(self.add(TermSet(family, family, None, leading), suspicion), list(members.values()))


def _join(group: Candidate, members: list[Candidate]) -> None:
    group.members = members
    for member in members:
        member.group = group
