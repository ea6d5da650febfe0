"""A whole audit of a loaded model. The command, the Python function and a cluster's job all call `run_audit`."""

import math
from contextlib import suppress

import numpy as np
import pyarrow as pa

from planted.auditing.base_texts import ROOM, short_texts, whole_texts
from planted.auditing.budget import Clock, default_budget
from planted.auditing.candidates import Candidate
from planted.auditing.describe import describe, status_of
from planted.auditing.edit_effects import edit_effect, without_all
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.findings import AuditRecord, Together, findings_table
from planted.auditing.listed import SENTENCE_TOKENS
from planted.auditing.reliance import share_alpha
from planted.auditing.roster import Roster
from planted.auditing.sample import FEWEST_TEXTS, Sample
from planted.auditing.schedule import Scheduler
from planted.auditing.screening import affordable_terms
from planted.auditing.search import Search
from planted.auditing.suspicion import OF_FORM
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary, common_words
from planted.auditing.wording import cue_title, not_tested
from planted.config.auditing import FAMILIES, FOUND_FAMILIES, PAIR_FAMILIES, Auditing
from planted.config.subjects import ModelFacts
from planted.cues.cue import Cue
from planted.cues.families import ListedTerm, chosen_cues
from planted.cues.lexicon import Lexicon
from planted.cues.styles import Style
from planted.cues.terms import Term, terms_of
from planted.data.rows import Row, Texts
from planted.errors import PlantedError
from planted.models.predictor import BudgetSpent, Predictor
from planted.models.sentence_encoder import ENCODERS, load_encoder
from planted.models.subjects.subject import count_reasons
from planted.models.subjects.transformer import Transformer
from planted.progress import log

# Shares of the budget, for the parts whose size is set beforehand. The tests get all the rest.
_WHOLE_TEXTS, _SHORT_TEXTS, _PREDICTIONS, _SCREEN, _FAMILIES, _TOGETHER = 0.08, 0.01, 0.12, 0.1, 0.1, 0.12
_GROUPS_AFTER = 0.6  # of the budget, by when the leaks are known well enough to be removed together
_FIRST_TEXTS = 2000  # at most, of each kind
_USUAL_TRIALS = 1000  # at most, in a test of an audit that is no gate
_GROUPED_LEAKS, _REMOVED_LAST = 15, 5
_TOLD_AT_ONCE = 12  # findings


def run_audit(
    predictor: Predictor, sample: Sample, options: Auditing, model: ModelFacts | None, data: str | None
) -> pa.Table:
    """Returns the findings, with the audit's record. `model` and `data` are what the report names.

    An audit that is interrupted, or whose budget ends before each cue has had a first look, is marked incomplete.
    """
    try:
        audit = Audit(predictor, sample, options, has_model=model is not None)
    except BudgetSpent:
        raise PlantedError(
            f"A budget of {options.budget:,} tokens does not cover {FEWEST_TEXTS} texts. Raise it."
        ) from None
    try:
        audit.run()
    except KeyboardInterrupt:
        audit.was_interrupted = True
        log.warning("Stopped. The result has what was known by then, and is marked incomplete.")
    return audit.result(model, data or "the table")


class Audit:
    """The state of one audit. At any moment `result` gives what is known."""

    def __init__(self, predictor: Predictor, sample: Sample, options: Auditing, has_model: bool) -> None:
        self._predictor, self._sample, self._options = predictor, sample, options
        self._listed = chosen_cues(options, sample.is_paired, () if options.only else (*FAMILIES, *PAIR_FAMILIES))
        usual = default_budget(predictor.subject)
        self._budget = options.budget or usual
        self._planned = min(self._budget, usual)  # a larger budget repeats the usual audit, and then goes on
        predictor.budget = self._budget
        self._clock = Clock(predictor, self._budget)
        self.was_interrupted = False
        self._has_looked_at_all = False
        self._together: Together | None = None
        self._reported: set[Candidate] = set()
        self._relied_on: set[Candidate] = set()
        self._screened = 0  # words

        test_rows = sample.at(sample.test)
        mean_tokens = np.mean(predictor.count_tokens([row.texts for row in test_rows[:200]]))
        predictor.subject.expect(self._expected_passes(float(mean_tokens)))
        first_count = self._count(_WHOLE_TEXTS, float(mean_tokens))
        self._evaluation = EvaluationSet(predictor, test_rows[:first_count], sample.corpus, options.labels, ROOM)
        predictor.check_repeats(self._evaluation.texts[: max(first_count // 4, FEWEST_TEXTS)])
        whole, short = whole_texts(predictor, test_rows), short_texts(predictor, test_rows, options.seed)
        whole.grow(first_count)
        short.grow(self._count(_SHORT_TEXTS, SENTENCE_TOKENS))
        lexicon = Lexicon([row.texts for row in sample.at(sample.search)])
        most_trials = options.trials or (len(test_rows) if options.gate else _USUAL_TRIALS)
        outcomes = self._evaluation.outcomes
        self._context = AuditContext(
            predictor, outcomes, lexicon, whole, short, options.limit, most_trials, options.seed
        )
        self._scheduler = Scheduler(self._context, self._evaluation, sample, self._report)
        self._roster = Roster(self._context, sample, options.named, self._evaluation.matching, has_model)
        self.candidates = self._roster.candidates
        self._notes = self._evaluation.notes

    def _count(self, share: float, tokens_each: float) -> int:
        """Returns how many texts a share of the budget pays for."""
        return min(max(int(share * self._planned / tokens_each), FEWEST_TEXTS), _FIRST_TEXTS)

    def _expected_passes(self, mean_tokens: float) -> int:
        """Returns a rough count of the model's calls, so that an endpoint can refuse before any is made."""
        by_budget = self._budget / ((mean_tokens + SENTENCE_TOKENS) / 2)
        if not self._options.only:
            return round(by_budget)
        by_cues = 24 * len(self._listed) * min(self._options.trials or 64, len(self._sample.test))
        return round(by_cues if self._options.gate and not self._options.budget else min(by_cues, by_budget))

    def run(self) -> None:
        """Finds and tests cues until the budget ends. A gate without a budget then goes on until it is decided."""
        with suppress(BudgetSpent):
            self._gather_candidates()
            self._test_within_budget()
        if self._options.gate and not self._options.budget and self._has_looked_at_all:
            self._decide_gate()

    def _gather_candidates(self) -> None:
        """Screens the vocabulary and the listed families, searches the data, and gives each cue a first look."""
        if self._options.gate and not self._options.budget:
            self._predictor.budget = math.inf
        search = None
        if not self._options.only:
            search = Search(self._context, self._sample, self._options, _PREDICTIONS * self._planned)
        vocabulary = self._screen(search.terms if search else [])
        for cue in self._listed:
            if not isinstance(cue, ListedTerm):
                self._roster.add(cue, self._suspicion_of(cue, vocabulary))
        if search and vocabulary:
            for proposal in search.proposals(vocabulary, [cue.name for cue in self._listed]):
                self._roster.add_proposal(proposal)
        if vocabulary:
            listed_terms = [cue for cue in self._listed if isinstance(cue, ListedTerm)]
            self._roster.add_families(listed_terms, vocabulary, _FAMILIES * self._planned)
        share_alpha(candidate.reliance for candidate in self.candidates)
        promising = [candidate for candidate in self.candidates if candidate.is_promising]
        for candidate in sorted(promising, key=_urgency):
            self._scheduler.first_look(candidate)
        self._has_looked_at_all = True

    def _screen(self, more_terms: list[Term]) -> Vocabulary | None:
        """Screens the commonest words with these terms and the named ones, and sets the control words."""
        if self._options.only and all(isinstance(cue, Style) for cue in self._listed):
            return None
        context, tokens = self._context, _SCREEN * self._planned
        named_terms = [term for cue in self._listed if cue.family in self._options.own for term in terms_of(cue)]
        affordable = affordable_terms(self._predictor, context.short, tokens) - len(more_terms)
        words = common_words(context.lexicon, max(int(min(self._options.screen, affordable)), 50))
        self._screened = len(words)
        vocabulary = Vocabulary(context, [*words, *more_terms, *named_terms], tokens)
        vocabulary.set_controls(context.lexicon, self._listed)
        try:
            encoder = load_encoder(self._options.encoder)
            vocabulary.judge_meanings(encoder, self._options.encoder == "english", [*more_terms, *named_terms])
        except PlantedError as error:
            if self._options.encoder not in ENCODERS:
                raise
            self._notes.append(f"No word has a suspicion, since the sentence encoder could not be had. {error}")
        return vocabulary

    def _suspicion_of(self, cue: Cue, vocabulary: Vocabulary | None) -> float | None:
        if vocabulary is None or cue.family not in self._options.own:
            return OF_FORM
        return vocabulary.suspicion(terms_of(cue)[-1])

    def _test_within_budget(self) -> None:
        """Tests the cues one by one, pauses to remove the leading leaks together, and spends the rest."""
        predictor = self._predictor
        predictor.budget = self._budget
        self._scheduler.run(self.candidates, lambda: predictor.tokens >= _GROUPS_AFTER * self._planned)
        self._remove_leaks_together()
        self._scheduler.run(self.candidates, lambda: False)

    def _remove_leaks_together(self) -> None:
        """Measures the leading leaks' removal as a group, and each one's once the others are gone."""
        leaks = []
        for candidate in sorted(self.candidates, key=lambda candidate: -candidate.priority):
            if (
                candidate.association.predicts_label
                and candidate.removed
                and not (candidate.is_fair or candidate.group)
            ):
                leaks.append(candidate)
        leaks = leaks[:_GROUPED_LEAKS]
        if len(leaks) < 2:
            return
        cues = [leak.cue for leak in leaks]

        def without_leaks(row: Row) -> Texts | None:
            texts = without_all(cues, row.texts)
            return None if texts == row.texts else texts

        size = self._count(_TOGETHER / 4, self._context.whole.mean_tokens)
        effect = edit_effect(self._evaluation, self._sample.at(self._sample.test), without_leaks, size)
        if effect:
            self._together = Together(cues=[cue_title(cue) for cue in cues], effect=effect)
        for leak in leaks[:_REMOVED_LAST]:
            others = [other for other in leaks if other is not leak]
            self._scheduler.measure_last(leak, others, max(size // _REMOVED_LAST, FEWEST_TEXTS))

    def _decide_gate(self) -> None:
        """Goes on without a budget until every cue that the gate covers is decided, or one has failed it."""
        covered = []
        for candidate in self.candidates:
            if not candidate.members and self._options.gate_covers(candidate.cue.family):
                covered.append(candidate)

        def has_failed() -> bool:
            return not self._options.has_baseline and not self._relied_on.isdisjoint(covered)

        self._predictor.budget = math.inf
        if not has_failed():
            self._clock.expect(sum(cue.reliance.expected_tokens for cue in covered if cue.reliance.open_tests()))
            self._scheduler.run(covered, has_failed, only_decide=True)

    def _report(self, candidate: Candidate) -> None:
        """Notes a cue that is now shown to be relied on, and tells the user of a suspicious one or a leak at once."""
        relies = any(map(candidate.reliance.relies, candidate.reliance.tests))
        if relies:
            self._relied_on.add(candidate)
        if candidate in self._reported or candidate.is_fair or candidate.group:
            return
        if relies or candidate.association.gives_labels_away:
            self._reported.add(candidate)
            if len(self._reported) <= _TOLD_AT_ONCE:
                what = "the model relies on it" if relies else "it gives labels away"
                log.info("Found %s: %s.", cue_title(candidate.cue), what)

    def result(self, model: ModelFacts | None, data: str) -> pa.Table:
        """Returns the table of findings as they stand, with the audit's record in its metadata."""
        predictor, sample = self._predictor, self._sample
        tested = [candidate for candidate in self.candidates if not _is_no_edit(candidate)]
        rows = [describe(candidate, self._context, self._evaluation, sample) for candidate in _in_order(tested)]
        inapplicable = [candidate.cue.name for candidate in self.candidates if _is_no_edit(candidate)]
        unscreened = len(self._context.lexicon.counts) - self._screened
        record = AuditRecord(
            options=self._options,
            model=model,
            is_trainable=isinstance(predictor.subject, Transformer),
            data=data,
            corpus=sample.corpus,
            problem=self._context.outcomes.problem,
            labels=self._context.outcomes.labels,
            sizes={
                "all": len(sample.rows),
                "test": len(sample.test),
                "search": 0 if self._options.only else len(sample.search),
                "unused": sample.unused,
            },
            tokens=predictor.tokens,
            budget=self._budget,
            complete=self._has_looked_at_all and not self.was_interrupted,
            interrupted=self.was_interrupted,
            repeats=predictor.repeats,
            unanswered=len(predictor.unanswered),
            together=self._together,
            notes=self._notes + _notes_on_answers(predictor),
            not_tested=not_tested(self._options, sample.is_paired, unscreened, inapplicable, self._evaluation),
        )
        return findings_table(rows, record)


def _urgency(candidate: Candidate) -> tuple[bool, float, bool]:
    """Orders cues for their first trials: the named ones, the data's leaks, what else was found, and the listed."""
    return not candidate.is_named, -candidate.priority, candidate.cue.family not in FOUND_FAMILIES


def _is_no_edit(candidate: Candidate) -> bool:
    """Says whether a style changes none of the texts, as lower case does in a corpus without capitals."""
    cue = candidate.cue
    return isinstance(cue, Style) and cue.family != "typos" and candidate.reliance.applies_to_no_text()


def _in_order(candidates: list[Candidate]) -> list[Candidate]:
    """Orders the findings: suspicious ones, fair ones, the members of sets, and then what is undecided and clear."""

    def place(candidate: Candidate) -> tuple[int, float, float]:
        status = status_of(candidate)
        if status != "relies" and not (candidate.association.predicts_label and not candidate.is_named):
            tier = 3 if status == "undecided" else 4
        elif candidate.group:
            tier = 2
        else:
            tier = 1 if candidate.is_fair else 0
        return tier, -candidate.priority, -(candidate.lean or 0)

    return sorted(candidates, key=place)


def _notes_on_answers(predictor: Predictor) -> list[str]:
    """Lists warnings of a model that answers differently each time, or gives some texts no answer."""
    notes = []
    if not predictor.repeats:
        notes.append(
            "The model does not repeat its answers: the same text got different ones. Each control was therefore asked "
            "afresh, and such noise can hide a part of an effect. Switch off dropout or sampling."
        )
    if predictor.unanswered:
        first = next(iter(predictor.unanswered))[0][:80]
        reasons = count_reasons(list(predictor.unanswered.values()))
        notes.append(
            f"{len(predictor.unanswered):,} text(s) got no answer and were left out, such as “{first}”: {reasons}."
        )
    return notes
