"""Testing some cues on each of a repair's models, by the audit's own tests and on the same texts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from planted.auditing.base_texts import short_texts, whole_texts
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.listed import SENTENCE_TOKENS
from planted.auditing.reliance import Reliance, Verdict, cautious_effect, share_alpha
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary, common_words
from planted.config.auditing import Cues
from planted.cues.cue import Cue
from planted.cues.families import list_of
from planted.cues.holders import CueIndex
from planted.cues.lexicon import Lexicon
from planted.cues.terms import Term, spellings_of
from planted.data.rows import Row
from planted.models.predictor import BudgetSpent, Predictor
from planted.store.runs import group_by

_CONTROLS_AMONG = 600  # words
_SCREEN_TOKENS = 10_000
_FIRST_SHORT_TEXTS = 500
_FIRST_TRIALS, _FEWEST_TRIALS = 24, 4
_FIRST_SHARE = 0.4  # of the tokens, for the first trials of all cues


class CueTester:
    """The control words are those that the original model heeds least, and the same for every model."""

    def __init__(self, evaluation: EvaluationSet, rows: Sequence[Row], cues: Sequence[Cue], options: Cues) -> None:
        """The tests use the evaluation's texts. `rows` supply the words for the controls."""
        self._evaluation, self._options = evaluation, options
        self.lexicon = Lexicon([row.texts for row in rows])
        self.original = self._context(evaluation.predictor, 1)
        vocabulary = Vocabulary(self.original, common_words(self.lexicon, _CONTROLS_AMONG), _SCREEN_TOKENS)
        vocabulary.set_controls(self.lexicon, cues)

    def verdicts(
        self, predictor: Predictor, cues: Sequence[Cue], most_trials: int, tokens: float
    ) -> dict[Cue, Verdict]:
        """Tests the cues, the strongest first, until they are decided or so many tokens are spent.

        Leaves out a cue that has had no trial. Terms that the model reads alike, and that no text holds, share a test.
        """
        holders = self._holders(cues)
        groups = self.read_alike(predictor, [cue for cue in cues if cue not in holders])
        groups += [[cue] for cue in cues if cue in holders]
        reliances = self._reliances(predictor, [group[0] for group in groups], most_trials)
        predictor.budget = predictor.tokens + tokens
        directions = len(self._evaluation.outcomes.names)
        trial_tokens = max(len(groups), 1) * directions * (self.original.short.mean_tokens + SENTENCE_TOKENS)
        first_trials = min(max(int(_FIRST_SHARE * tokens / trial_tokens), _FEWEST_TRIALS), _FIRST_TRIALS)
        with suppress(BudgetSpent):
            first_effects = {reliance: _first_effect(reliance, first_trials) for reliance in reliances}
            for reliance in sorted(reliances, key=lambda reliance: -first_effects[reliance]):
                reliance.decide()
        predictor.budget = math.inf
        verdicts: dict[Cue, Verdict] = {}
        for group, reliance in zip(groups, reliances, strict=True):
            verdict = reliance.verdict()
            if verdict.test:
                verdicts |= dict.fromkeys(group, verdict)
        return verdicts

    def read_alike(self, predictor: Predictor, cues: Sequence[Cue]) -> list[list[Cue]]:
        """Groups the terms of one list that give the model the same inputs. Any other cue is a group of its own."""

        def reading(cue: Cue) -> object:
            if not isinstance(cue, Term):
                return cue
            spellings = spellings_of(cue.term, self.lexicon)
            texts = [(text,) for spelling in spellings for text in (spelling, f"a {spelling}")]
            return list_of(cue), cue.segment, frozenset(predictor.keys(texts))

        return list(group_by(cues, reading).values())

    def _holders(self, cues: Sequence[Cue]) -> dict[Cue, list[Row]]:
        """Returns the rows that hold each cue, for those cues that any does."""
        holders: defaultdict[Cue, list[Row]] = defaultdict(list)
        index = CueIndex(cues)
        for row in self._evaluation.rows:
            for cue in index.held_by(row.texts):
                holders[cue].append(row)
        return dict(holders)

    def rough_effects(self, predictor: Predictor, cues: Sequence[Cue], trials: int) -> list[float]:
        """Returns each cue's largest effect in its usual variant, on a few short and whole texts, less its error."""
        effects = []
        for reliance in self._reliances(predictor, cues, trials):
            usual = [series for series in reliance.series if series.variant == reliance.series[0].variant]
            for series in usual:
                reliance.advance(series.tests, trials)
            effects.append(max(0, *(cautious_effect(test) for series in usual for test in series.tests)))
        return effects

    def _reliances(self, predictor: Predictor, cues: Sequence[Cue], most_trials: int) -> list[Reliance]:
        context = self._context(predictor, most_trials)
        holders = self._holders(cues)
        reliances = [Reliance(context, cue, holders.get(cue, ())) for cue in cues]
        share_alpha(reliances)
        return reliances

    def _context(self, predictor: Predictor, most_trials: int) -> AuditContext:
        rows, options = self._evaluation.rows, self._options
        whole, short = whole_texts(predictor, rows), short_texts(predictor, rows, options.seed)
        whole.grow(len(rows))
        short.grow(min(len(rows), _FIRST_SHORT_TEXTS))
        outcomes = self._evaluation.outcomes
        return AuditContext(predictor, outcomes, self.lexicon, whole, short, options.limit, most_trials, options.seed)


def _first_effect(reliance: Reliance, trials: int) -> float:
    """Tries a cue's usual variant in a few texts, and returns its largest effect."""
    series = reliance.series[0]
    reliance.advance(series.tests, trials)
    return max(test.effect for test in series.tests)
