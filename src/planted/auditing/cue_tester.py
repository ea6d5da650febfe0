"""Testing some cues on each of a repair's models, by the audit's own tests and on the same texts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from planted.auditing.base_texts import WITH_CUE, short_texts, whole_texts
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.listed import affordable_texts, expected_flips
from planted.auditing.reliance import FIRST_SIZE, Reliance, Verdict, cautious_effect, share_alpha
from planted.auditing.trials import AuditContext, Series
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
_FIRST_TRIALS = 24
_FEWEST_ROUGH_TRIALS, _MOST_ROUGH_TRIALS = 8, 200
_FIRST_SHARE = 0.3  # of the tokens, for the first trials of all cues
_ONE_CUE_SHARE = 0.12  # after which a cue waits for the others, since one near the limit would take all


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
        context = self._context(predictor, most_trials)
        reliances = _reliances(context, [group[0] for group in groups], holders)
        predictor.budget = predictor.tokens + tokens
        with suppress(BudgetSpent):
            strengths = self._first_look(context, reliances, _FIRST_SHARE * tokens)
            strongest_first = sorted(reliances, key=lambda reliance: -strengths[reliance])
            for reliance in strongest_first:
                reliance.decide(_ONE_CUE_SHARE * tokens)
            for reliance in strongest_first:
                reliance.decide()
        predictor.budget = math.inf
        verdicts: dict[Cue, Verdict] = {}
        for group, reliance in zip(groups, reliances, strict=True):
            verdict = reliance.verdict()
            if verdict.test:
                verdicts |= dict.fromkeys(group, verdict)
        return verdicts

    def _first_look(self, context: AuditContext, reliances: list[Reliance], tokens: float) -> dict[Reliance, float]:
        """Estimates each cue's effect with about so many tokens.

        Where those pay for too few trials to count flips, terms are judged by how far they move the model's scores.
        """
        texts_each = affordable_texts(context, len(reliances), tokens)
        strengths: dict[Reliance, float] = {}
        terms = {reliance: reliance.cue for reliance in reliances if isinstance(reliance.cue, Term)}
        if terms and texts_each < _FIRST_TRIALS * len(context.outcomes.names):
            flips = expected_flips(context, list(terms.values()), texts_each)
            strengths = dict(zip(terms, flips.tolist(), strict=True))
        for reliance in reliances:
            if reliance not in strengths:
                series = reliance.series[0]
                reliance.advance(series.tests, _FIRST_TRIALS)
                strengths[reliance] = max(test.effect for test in series.tests)
        return strengths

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

    def rough_effects(self, predictor: Predictor, cues: Sequence[Cue], tokens: float) -> list[float]:
        """Returns each cue's largest effect on some short and whole texts, less its error, for about so many tokens.

        All variants are tried if that leaves each enough trials, and otherwise the usual one alone.
        """
        context = self._context(predictor, _MOST_ROUGH_TRIALS)
        trial_tokens = len(context.outcomes.names) * (context.short.mean_tokens + context.whole.mean_tokens)
        reliances = _reliances(context, cues, self._holders(cues))
        tried = [_series_to_try(reliance, all_variants=True) for reliance in reliances]
        if tokens / trial_tokens / sum(map(len, tried)) < FIRST_SIZE:
            tried = [_series_to_try(reliance, all_variants=False) for reliance in reliances]
        trials = max(int(tokens / trial_tokens / sum(map(len, tried))), _FEWEST_ROUGH_TRIALS)
        effects = []
        for reliance, its_series in zip(reliances, tried, strict=True):
            for series in its_series:
                reliance.advance(series.tests, trials)
            effects.append(max(0, *(cautious_effect(test) for series in its_series for test in series.tests)))
        return effects

    def _context(self, predictor: Predictor, most_trials: int) -> AuditContext:
        rows, options = self._evaluation.rows, self._options
        whole, short = whole_texts(predictor, rows), short_texts(predictor, rows, options.seed)
        whole.grow(len(rows))
        short.grow(min(len(rows), _FIRST_SHORT_TEXTS))
        outcomes = self._evaluation.outcomes
        return AuditContext(predictor, outcomes, self.lexicon, whole, short, options.limit, most_trials, options.seed)


def _reliances(context: AuditContext, cues: Sequence[Cue], holders: Mapping[Cue, Sequence[Row]]) -> list[Reliance]:
    reliances = [Reliance(context, cue, holders.get(cue, ())) for cue in cues]
    share_alpha(reliances)
    return reliances


def _series_to_try(reliance: Reliance, all_variants: bool) -> list[Series]:
    """Lists the series of a cue's usual variant and, if asked, those that add it in any other."""
    usual = reliance.series[0].variant
    chosen = []
    for series in reliance.series:
        if series.variant == usual or (all_variants and series.base.kind != WITH_CUE):
            chosen.append(series)
    return chosen
