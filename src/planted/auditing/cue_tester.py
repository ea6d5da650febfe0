"""Testing some cues on each of a repair's models, by the audit's own tests and on the same texts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from planted.auditing.base_texts import short_texts, whole_texts
from planted.auditing.budget import default_budget
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.reliance import Reliance, Verdict, share_alpha
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary, common_words
from planted.config.auditing import Cues
from planted.cues.cue import Cue
from planted.cues.holders import CueIndex
from planted.cues.lexicon import Lexicon
from planted.data.rows import Row
from planted.models.predictor import BudgetSpent, Predictor

_CONTROLS_AMONG = 600  # words
_SCREEN_TOKENS = 10_000
_FIRST_TRIALS = 24


class CueTester:
    """The control words are those that the original model heeds least, and the same for every model."""

    def __init__(self, evaluation: EvaluationSet, rows: Sequence[Row], cues: Sequence[Cue], options: Cues) -> None:
        """The tests use the evaluation's texts. `rows` supply the words for the controls."""
        self._evaluation, self._options = evaluation, options
        self.lexicon = Lexicon([row.texts for row in rows])
        context = self._context(evaluation.predictor, 1)
        vocabulary = Vocabulary(context, common_words(self.lexicon, _CONTROLS_AMONG), _SCREEN_TOKENS)
        vocabulary.set_controls(self.lexicon, cues)

    def verdicts(self, predictor: Predictor, cues: Sequence[Cue], most_trials: int) -> dict[Cue, Verdict]:
        """Tests the cues, the strongest first, until they are decided or an audit's usual budget is spent.

        Leaves out a cue that has had no trial.
        """
        reliances = self._reliances(predictor, cues, most_trials)
        predictor.budget = predictor.tokens + default_budget(predictor.subject)
        with suppress(BudgetSpent):
            first_effects = {reliance: _first_effect(reliance) for reliance in reliances}
            for reliance in sorted(reliances, key=lambda reliance: -first_effects[reliance]):
                reliance.decide()
        predictor.budget = math.inf
        verdicts = {}
        for reliance in reliances:
            verdict = reliance.verdict()
            if verdict.test:
                verdicts[reliance.cue] = verdict
        return verdicts

    def rough_effects(self, predictor: Predictor, cues: Sequence[Cue], trials: int) -> list[float]:
        """Returns each cue's largest effect in its usual variant, on a few short and whole texts."""
        effects = []
        for reliance in self._reliances(predictor, cues, trials):
            usual = [series for series in reliance.series if series.variant == reliance.series[0].variant]
            for series in usual:
                reliance.advance(series.tests, trials)
            effects.append(max(test.effect for series in usual for test in series.tests))
        return effects

    def _reliances(self, predictor: Predictor, cues: Sequence[Cue], most_trials: int) -> list[Reliance]:
        context = self._context(predictor, most_trials)
        reliances = []
        holders: defaultdict[Cue, list[Row]] = defaultdict(list)
        index = CueIndex(cues)
        for row in self._evaluation.rows:
            for cue in index.held_by(row.texts):
                holders[cue].append(row)
        for cue in cues:
            reliances.append(Reliance(context, cue, holders[cue]))
        share_alpha(reliances)
        return reliances

    def _context(self, predictor: Predictor, most_trials: int) -> AuditContext:
        rows, options = self._evaluation.rows, self._options
        whole, short = whole_texts(predictor, rows), short_texts(predictor, rows, options.seed)
        whole.grow(len(rows))
        short.grow(len(rows))
        outcomes = self._evaluation.outcomes
        return AuditContext(predictor, outcomes, self.lexicon, whole, short, options.limit, most_trials, options.seed)


def _first_effect(reliance: Reliance) -> float:
    """Tries a cue's usual variant in a few texts, and returns its largest effect."""
    series = reliance.series[0]
    reliance.advance(series.tests, _FIRST_TRIALS)
    return max(test.effect for test in series.tests)
