"""Whether a model relies on a cue: all of the cue's tests, and what they add up to.

A cue is relied on if any one test is shown to be above the limit, so those tests share their alpha with all others of
the audit. It is clear only if every test is shown to be below the limit, which needs no such correction.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from planted.auditing.base_texts import SHORT, WHOLE, WITH_CUE, BaseTexts
from planted.auditing.trials import AuditContext, Series, Test
from planted.cues.cue import Cue, Variant
from planted.data.rows import Row
from planted.metrics.paired import interval, sign_test, trials_to_decide, upper_bound
from planted.models.subjects.classifier import Classifier

Status = Literal["relies", "undecided", "clear"]
Need = Literal["budget", "rows", "trials"]

ALPHA = 0.05  # the chance that an audit wrongly says of any cue that it is relied on
FIRST_SIZE = 64  # trials. With no flip among them, a test is clear at 10%.
SURE_SIZE = 300  # trials, after which a test that is above the limit is precise enough
_ENOUGH_SHORT_TEXTS = 150
_BLIND_CONTROL = 0.5  # a control that flips more of the predictions leaves the cue little room to show
_LEAST_ROOM = 0.25  # the share of the predictions that a control must leave alone, if a cue is to be clear
_NEARLY_AS_MUCH = 0.7
_SMALLEST_GROWTH = 32  # base texts


class Verdict(NamedTuple):
    """`test` is the one that the figures are of. It is None if the cue has had no trial."""

    status: Status
    test: Test | None
    low: float
    high: float


class Reliance:
    """One cue's tests. `holders` are the test rows that hold the cue, from which it is removed."""

    def __init__(self, context: AuditContext, cue: Cue, holders: Sequence[Row] = ()) -> None:
        self.cue = cue
        self.alpha = ALPHA  # of one test. `share_alpha` sets it.
        self.holders = BaseTexts(WITH_CUE, context.predictor, holders)
        self._context = context
        self._is_removable = any(cue.remove(row.texts) for row in holders[:20])
        self._variants = _distinct_variants(context, cue)
        self._bases = [context.short, context.whole] if cue.in_short_texts else [context.whole]

    @cached_property
    def series(self) -> list[Series]:
        """Each variant in short and in whole texts, the usual variant first, and then the cue's removal."""
        series = []
        for variant in self._variants:
            series += [Series(self._context, self.cue, variant, base) for base in self._bases]
        if self._is_removable and self._context.outcomes.problem != "regression":
            series.append(Series(self._context, self.cue, Variant(), self.holders))
        return series

    @property
    def tests(self) -> list[Test]:
        return [test for series in self.series for test in series.tests]

    @property
    def test_count(self) -> int:
        """At least as many as it has tests, without making them."""
        return (len(self._variants) * len(self._bases) + 1) * (len(self._context.outcomes.names) + 1)

    @property
    def expected_tokens(self) -> float:
        """About what it takes to clear the cue, if the model ignores it."""
        return len(self._variants) * sum(2 * FIRST_SIZE * (base.mean_tokens + 4) for base in self._bases)

    def series_in(self, kind: str, variant: Variant | None = None) -> Series | None:
        """Returns a variant's series in one kind of base text. Left out, the variant is the usual one."""
        for series in self.series:
            if series.base.kind == kind and variant in (None, series.variant):
                return series
        return None

    def relies(self, test: Test) -> bool:
        return test.effect > self._context.limit and interval(test.counts, self.alpha)[0] > self._context.limit

    def is_clear(self, test: Test) -> bool:
        """Says whether a test leaves the cue free to be clear.

        Removal and short sentences often have too few texts to decide. They then count only if they speak against it.
        """
        trials, limit = test.counts.trials, self._context.limit
        if self._high(test) < limit:
            return True
        if self._control_is_blind(test):
            return False
        kind = test.series.base.kind
        if kind == WITH_CUE:
            is_optional = test.is_last or trials >= SURE_SIZE
        else:
            is_optional = (
                kind == SHORT and test.is_last and trials < min(_ENOUGH_SHORT_TEXTS, self._context.most_trials)
            )
        return is_optional and not (test.effect > limit and sign_test(test.counts) < ALPHA)

    def _control_is_blind(self, test: Test) -> bool:
        if self.cue.should_change_label or test.series.base.kind == WITH_CUE or test.counts.trials < _SMALLEST_GROWTH:
            return False
        return test.control_flips > _BLIND_CONTROL * test.counts.trials

    def open_tests(self) -> list[Test]:
        """Lists the tests that are undecided and can get more trials."""
        return [test for test in self.tests if not (test.is_last or self.relies(test) or self.is_clear(test))]

    def advance(self, tests: Sequence[Test], size: int) -> None:
        """Brings some tests of one series towards `size` trials. It predicts more base texts if they have run out."""
        series = tests[0].series
        base = series.base
        if any(test.texts_seen == len(base) for test in tests):
            base.grow(max(len(base) // 2, _SMALLEST_GROWTH))
        series.extend(list(tests), size)

    def decide(self, tokens: float = math.inf) -> None:
        """Runs the tests until none is open, or one is shown to be above the limit. That one is then made precise.

        It also stops, and can be taken up again, once it has spent so many tokens.
        """
        predictor = self._context.predictor
        last_token = predictor.tokens + tokens
        while not any(map(self.relies, self.tests)):
            tests = self.next_tests()
            if not tests or predictor.tokens >= last_token:
                return
            self.advance(tests, next_size(tests))
        self.advance([max(filter(self.relies, self.tests), key=cautious_effect)], SURE_SIZE)

    def next_tests(self) -> list[Test]:
        """Returns the open test that most looks to be above the limit or else those of the least tried series."""
        open_tests = self.open_tests()
        if not open_tests:
            return []
        strongest = max(open_tests, key=cautious_effect)
        if cautious_effect(strongest) > self._context.limit:
            return [strongest]
        series = min(open_tests, key=lambda test: test.counts.trials).series
        return [test for test in open_tests if test.series is series]

    def verdict(self) -> Verdict:
        """Returns the cue's status, with the test that shows it best and the interval of the effect."""
        tried = [test for test in self.tests if test.counts.trials]
        if not tried:
            return Verdict("undecided", None, -1.0, 1.0)
        relied = [test for test in tried if self.relies(test)]
        if relied:
            strongest = self._most_telling(relied)
            return Verdict("relies", strongest, *interval(strongest.counts, self.alpha))
        unclear = [test for test in self.tests if not self.is_clear(test)]
        if unclear or any(series.unanswered for series in self.series):
            strongest = max([test for test in unclear if test.counts.trials] or tried, key=cautious_effect)
            high = max(map(self._high, unclear), default=1.0)
            return Verdict("undecided", strongest, interval(strongest.counts, self.alpha)[0], high)
        bounded = [test for test in tried if self._high(test) < self._context.limit]
        strongest = max(bounded, key=lambda test: test.effect)
        return Verdict("clear", strongest, interval(strongest.counts, self.alpha)[0], max(map(self._high, bounded)))

    def _most_telling(self, relied: list[Test]) -> Test:
        """Returns the test with the highest lower bound, or one that names the new label if it shows nearly as much."""
        by_bound = sorted(relied, key=lambda test: -interval(test.counts, self.alpha)[0])
        for test in by_bound:
            names_new_label = test.direction < self._context.outcomes.targets
            if names_new_label and test.effect >= _NEARLY_AS_MUCH * by_bound[0].effect:
                return test
        return by_bound[0]

    def _high(self, test: Test) -> float:
        """Returns the effect's upper bound. It grows as a control that flips most predictions leaves less room."""
        bound = upper_bound(test.counts, test.is_last)
        if not self._control_is_blind(test):
            return bound
        room = 1 - test.control_flips / test.counts.trials
        if room < _LEAST_ROOM:
            return 1.0
        return min(max(bound, bound * (1 - _BLIND_CONTROL) / room), 1.0)

    def strongest(self, kind: str, label: str | None = None) -> Test | None:
        """Returns the test with the surest effect in one kind of base text, in one direction or in any."""
        tests = []
        for test in self.tests:
            if test.counts.trials and test.series.base.kind == kind and label in (None, test.label):
                tests.append(test)
        return max(tests, key=cautious_effect, default=None)

    def applies_to_no_text(self) -> bool:
        """Says whether every whole text was tried, and the cue could be added to none."""
        tests = [test for test in self.tests if test.series.base.kind == WHOLE]
        return all(test.is_last and not test.counts.trials for test in tests)

    def need(self) -> tuple[Need | None, int | None]:
        """Says what would decide an undecided cue, if anything, and about how many test rows that would take."""
        unclear = [test for test in self.tests if not self.is_clear(test)]
        stuck = [test for test in unclear if test.is_last]
        if not stuck:
            return ("budget" if unclear else None), None
        if any(map(self._control_is_blind, stuck)):
            return None, None
        above = [test for test in stuck if test.effect > self._context.limit]
        rows = min(map(self._rows_to_decide, above)) if above else max(map(self._rows_to_decide, stuck))
        if rows == math.inf and all(test.counts.trials for test in stuck):
            return None, None
        if all(test.counts.trials >= self._context.most_trials for test in stuck):
            return "trials", None
        return "rows", None if rows == math.inf else math.ceil(rows)

    def _rows_to_decide(self, test: Test) -> float:
        """Estimates how many test rows in all would decide a test. Not every row gives a trial, so it scales up."""
        if not test.counts.trials:
            return math.inf
        trials = trials_to_decide(test.counts, self.alpha, self._context.limit) or math.inf
        rows_seen = self._context.whole.rows_used if test.series.base.kind == WITH_CUE else test.texts_seen
        return trials * rows_seen / test.counts.trials


def share_alpha(reliances: Iterable[Reliance]) -> None:
    """Applies Bonferroni's correction: each test of each cue gets an equal part of the audit's alpha."""
    reliances = list(reliances)
    alpha = ALPHA / max(sum(reliance.test_count for reliance in reliances), 1)
    for reliance in reliances:
        reliance.alpha = alpha


def next_size(tests: Sequence[Test]) -> int:
    """Returns the number of trials to go to next, which is twice what the least tried of these tests has."""
    return max(2 * min(test.counts.trials for test in tests), FIRST_SIZE)


def cautious_effect(test: Test) -> float:
    """Returns the effect less about one standard error, so that a lucky few trials do not lead."""
    wins, losses, trials = test.counts
    if not trials:
        return -1.0
    return test.effect - math.sqrt(wins + losses) / trials


def _distinct_variants(context: AuditContext, cue: Cue) -> list[Variant]:
    """Lists the cue's variants, without those whose spelling a network's tokenizer reads just as another's."""
    variants = cue.variants(context.lexicon)
    subject = context.predictor.subject
    if not isinstance(subject, Classifier) or cue.has_content:
        return variants
    by_tokens: dict[tuple[object, ...], Variant] = {}
    for variant in variants:
        tokens = subject.encoder.backend.encode(f"a {variant.spelling}").ids
        by_tokens.setdefault((variant.place, *tokens), variant)
    return list(by_tokens.values())
