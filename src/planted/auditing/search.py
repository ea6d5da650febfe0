"""The search for cues in one half of the data. Nothing here is a finding until the other half has confirmed it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from planted.auditing.association import association_of, content_association, content_of, correlations
from planted.auditing.merging import Proposal, merged
from planted.auditing.phrases import GramTable
from planted.auditing.sample import Sample
from planted.auditing.screening import balanced_texts
from planted.auditing.suspicion import OF_FORM, UNKNOWN, weight_of
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary
from planted.config.auditing import FOUND, Auditing
from planted.cues.cue import Cue, draw_for
from planted.cues.lexicon import words_of
from planted.cues.lists import term_lists
from planted.cues.patterns import Pattern, patterns
from planted.cues.styles import habits
from planted.cues.terms import Term, TwoTerms
from planted.data.rows import Texts
from planted.errors import PlantedError
from planted.methods.run import Explainer
from planted.store.files import record_of

_ASSOCIATED_WORDS, _PHRASES, _PAIRS = 200, 30, 6
_BY_ASSOCIATION, _BY_EFFECT, _STRONGEST = 30, 30, 5  # how many terms each ranking proposes
_FEWEST_PREDICTED = 300  # texts, below which labels tell more than predictions
_FEWEST_HOLDERS = 5
_Z = 3.0
_BEYOND_ORDINARY_TEXT = 0.1  # of correlation with the label
_JOINT_GAIN, _JOINT_TEXTS = 0.15, 32  # two words must flip this share more than either, in so many texts
_MOST_DONORS, _MOST_DONOR_LABELS, _LONGEST_DONOR = 200, 4, 1000
_EXPLAINED, _LEADERS = 400, 20  # texts with a heat map, and words from them
_COMMON = 0.05  # a cue in this share of the rows has its full reach


def reach_of(share: float) -> float:
    """Returns how much a cue matters for being in this share of the rows. A rare one may yet be written."""
    return min(max(math.sqrt(share / _COMMON), 0.25), 1.0)


class Search:
    """It goes by the labels, and by the model's predictions on as many texts as `tokens` pay for."""

    def __init__(self, context: AuditContext, sample: Sample, options: Auditing, tokens: float) -> None:
        self._context, self._sample, self._options = context, sample, options
        self._rows = sample.at(sample.search)
        self._predicted = self._predict(tokens)
        self._targets = np.hstack([sample.labels[sample.search], self._predicted])
        self._grams = GramTable([row.texts for row in self._rows], self._targets)
        self._pairs = self._grams.pairs(_PAIRS)
        self._leaders = self._heat_map_leaders(tokens / 2) if options.method else []
        associated = self._grams.words(_ASSOCIATED_WORDS) + self._grams.phrases(_PHRASES)
        self.associated = [self._grams.extended(term) for term in associated]
        self.terms = [*self.associated, *self._leaders, *(term for pair in self._pairs for term in pair)]  # to screen

    def _predict(self, tokens: float) -> np.ndarray:
        """Returns the (text, outcome) predictions for the search half, with NaN for the texts that were not asked."""
        outcomes = self._context.outcomes
        predicted = np.full((len(self._rows), outcomes.targets), np.nan)
        count = min(int(tokens / self._context.whole.mean_tokens), len(self._rows))
        has_labels = not np.isnan(self._sample.labels).all()
        if not count or (has_labels and count < min(_FEWEST_PREDICTED, len(self._rows))):
            return predicted
        predictions = self._context.predictor([row.texts for row in self._rows[:count]])
        values = outcomes.margins(predictions) if outcomes.problem == "regression" else outcomes.has(predictions)
        predicted[:count][predictions.answered] = values[predictions.answered, : outcomes.targets]
        return predicted

    def _heat_map_leaders(self, tokens: float) -> list[Term]:
        """Lists the words that most often lead the heat maps of the user's method, on as many texts as are paid for."""
        predictor = self._context.predictor
        explainer = Explainer(predictor.subject, [str(self._options.method)], self._options.seed, "fp32", level="word")
        cost = explainer.most_passes(self._rows[:10]) / 10 * self._context.whole.mean_tokens
        rows = self._rows[: min(max(int(tokens / cost), 1), _EXPLAINED)]
        predictor.charge(round(cost * len(rows)))
        table = explainer.explain_all(rows)
        for method, reason in record_of(table)["skipped"].items():
            raise PlantedError(f"The method {method} cannot run here: {reason}. Name another as 'method'.")
        leaders: Counter[Term] = Counter()
        for row in table.select(["scores", "segment_ids", "tokens"]).to_pylist():
            ranked = sorted(zip(row["scores"], row["segment_ids"], row["tokens"], strict=True), reverse=True)
            for score, segment, word in ranked[:2]:
                if score > 0 and words_of(word):
                    leaders[Term.of(FOUND, word.lower(), segment if self._sample.is_paired else None)] += 1
        return [term for term, _ in leaders.most_common(_LEADERS)]

    def proposals(self, vocabulary: Vocabulary, known: Collection[str]) -> list[Proposal]:
        """Returns the cues that are worth testing. `known` are the names of cues that are tested anyway."""
        cues = [*self._patterns(), *self._habits()]
        proposals = [Proposal(cue, OF_FORM) for cue in cues if not self._options.accepts(cue.family, cue.name)]
        if not self._options.accepts(FOUND, ""):
            is_new = self._is_new(known)
            for term in self._terms(vocabulary, is_new):
                proposals.append(Proposal(term, self._suspicion(vocabulary, term)))
            for first, second in self._pairs:
                if is_new(first) and is_new(second):
                    proposals += self._if_joint(first, second)
        return merged(proposals, self._sample, vocabulary)

    def _is_new(self, known: Collection[str]) -> Callable[[Term], bool]:
        """Returns a check that a term is on no list, and holds no word that the user has accepted."""
        listed = {term.lower() for term_list in term_lists() for term in term_list.terms} | set(known)
        accepted: set[str] = set()
        for line in self._options.accepted:
            if not line.startswith("family:"):
                accepted.update(words_of(line))
        return lambda term: term.name not in listed and accepted.isdisjoint(words_of(term.term))

    def _suspicion(self, vocabulary: Vocabulary, term: Term) -> float | None:
        """In a pair, the label is a relation between two texts, so a word in one of them is never plainly fair."""
        suspicion = vocabulary.suspicion(term)
        if suspicion is not None and self._sample.is_paired:
            return max(suspicion, UNKNOWN)
        return suspicion

    def _terms(self, vocabulary: Vocabulary, is_new: Callable[[Term], bool]) -> list[Term]:
        """Chooses the terms that go most with a label and those that move the model most, suspicious ones first."""

        def suspicious_association(term: Term) -> float:
            return self._grams.z(term) * weight_of(self._suspicion(vocabulary, term))

        def suspicious_effect(term: Term) -> float:
            rows = min(self._context.lexicon.counts[term.segment or 0, word] for word in words_of(term.term))
            reach = reach_of(rows / len(self._rows))
            return vocabulary.effect(term) * reach * weight_of(self._suspicion(vocabulary, term))

        associated = [term for term in dict.fromkeys(self.associated) if is_new(term)]
        moving = []
        for term in vocabulary.terms:
            if term.family == FOUND and is_new(term) and vocabulary.effect(term) > 0:
                moving.append(term)
        chosen = _best(associated, suspicious_association, _BY_ASSOCIATION) + _best(
            associated, self._grams.z, _STRONGEST
        )
        chosen += _best(moving, suspicious_effect, _BY_EFFECT) + _best(moving, vocabulary.effect, 2 * _STRONGEST)
        chosen += filter(is_new, self._leaders)
        distinct = {(term.segment, term.name): term for term in chosen}
        return sorted(distinct.values(), key=self._precedence)

    def _precedence(self, term: Term) -> tuple[bool, int, int, str]:
        """Orders terms for merging, in which the earlier names the finding: words before marks, then the strongest."""
        is_wordless = not any(map(str.isalnum, term.term))
        return is_wordless, -round(self._grams.z(term)), -len(term.term), term.name

    def _if_joint(self, first: Term, second: Term) -> list[Proposal]:
        """Proposes two words as one cue, if together they flip clearly more short texts than either does alone."""
        cue = TwoTerms.of(FOUND, first, second)
        alone = np.maximum(self._flip_rates(first), self._flip_rates(second))
        is_joint = (self._flip_rates(cue) - alone).max() >= _JOINT_GAIN
        return [Proposal(cue, OF_FORM)] if is_joint else []

    def _flip_rates(self, cue: Cue) -> np.ndarray:
        """Returns the share of a few short texts that the cue turns to each outcome."""
        context = self._context
        numbers, edited = [], []
        for number in balanced_texts(context.outcomes, context.short, _JOINT_TEXTS):
            texts = context.short.rows[number].texts
            edit = cue.add(texts, cue.variants(context.lexicon)[0], draw_for(texts, context.seed), context.lexicon)
            if edit:
                numbers.append(number)
                edited.append(edit.treated)
        if not edited:
            return np.zeros(len(context.outcomes.names))
        before = context.short.predictions[numbers]
        eligible = context.outcomes.eligible(before, kept=False)
        reached = context.outcomes.reached(before, context.predictor(edited), kept=False)
        return (reached & eligible).sum(axis=0) / eligible.sum(axis=0).clip(min=1)

    def _goes_with_a_target(self, cue: Cue) -> bool:
        holds = self._sample.holders(cue)[self._sample.search]
        correlation, rows = correlations(holds[:, None].astype(float), self._targets)
        return bool(holds.sum() >= _FEWEST_HOLDERS and (correlation * np.sqrt(rows)).max() >= _Z)

    def _habits(self) -> list[Cue]:
        cues = [habit for segment in self._sample.segments for habit in habits(segment)]
        return [cue for cue in cues if self._goes_with_a_target(cue)]

    def _patterns(self) -> list[Cue]:
        """Lists the patterns and regions that tell of the label, each with its donors. The larger ones come first."""
        cues = [pattern for segment in self._sample.segments for pattern in patterns(segment)]
        telling = [cue for cue in cues if self._is_telling(cue)]
        telling.sort(key=lambda cue: cue.is_ordinary_text)
        with_donors = [replace(cue, donors=self._donors(cue)) for cue in telling]
        return [cue for cue in with_donors if cue.donors]

    def _is_telling(self, cue: Pattern) -> bool:
        """Says whether a pattern is worth a test. Without labels, any common one is.

        A first or last line must tell more than a middle one, and what a quotation says more than the text around it.
        """
        sample = self._sample
        if len(sample.holders_among(cue, sample.search)) < _FEWEST_HOLDERS:
            return False
        if np.isnan(sample.labels).all():
            return not cue.is_ordinary_text
        association = association_of(cue, sample)
        if cue.is_prose and association.label is None:
            surroundings = [_as_much_other_text(cue, row.texts) for row in sample.rows]
            return association.strength > content_association(surroundings, sample).strength + _BEYOND_ORDINARY_TEXT
        if not cue.is_ordinary_text:
            return association.is_confirmed or self._goes_with_a_target(cue)
        middle_lines = [_middle_line(row.texts[cue.segment or 0]) for row in sample.rows]
        ordinary = content_association(middle_lines, sample)
        return association.label is None and association.strength > ordinary.strength + _BEYOND_ORDINARY_TEXT

    def _donors(self, cue: Pattern) -> dict[str, tuple[str, ...]]:
        """Collects matches of a pattern, by their row's label or prediction, that can be put into other texts."""
        donors: defaultdict[str, list[str]] = defaultdict(list)
        for position in np.flatnonzero(self._sample.holders(cue)[self._sample.search]):
            row = self._rows[position]
            stretch = cue.occurrences(row.texts)[0].text_in(row.texts)
            label = self._sample.label_of(row)
            if label is None and not np.isnan(self._predicted[position]).any():
                label = self._context.outcomes.names[int(self._predicted[position].argmax())]
            if label is not None and len(stretch) <= _LONGEST_DONOR:
                donors[label].append(stretch)
        labels = sorted(donors, key=lambda label: -len(donors[label]))[:_MOST_DONOR_LABELS]
        return {label: tuple(donors[label][:_MOST_DONORS]) for label in labels}


def _best(terms: Sequence[Term], merit: Callable[[Term], float], count: int) -> list[Term]:
    return sorted(terms, key=merit, reverse=True)[:count]


def _as_much_other_text(cue: Pattern, texts: Texts) -> str:
    """Returns the middle of the text without the pattern, as long as the pattern's stretches are."""
    length = len(content_of(cue, texts))
    rest = (cue.remove(texts) or texts)[cue.segment or 0]
    start = max((len(rest) - length) // 2, 0)
    return rest[start : start + length]


def _middle_line(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    return lines[len(lines) // 2] if len(lines) > 1 else ""
