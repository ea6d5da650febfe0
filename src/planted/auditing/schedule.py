"""Spending the budget where the answer is open and matters. The next step is always that with most worth per token."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from planted.auditing.base_texts import SHORT, WHOLE, WITH_CUE
from planted.auditing.candidates import Candidate
from planted.auditing.edit_effects import edit_effect, without_all
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.reliance import FIRST_SIZE, SURE_SIZE, cautious_effect, next_size
from planted.auditing.sample import Sample
from planted.auditing.trials import AuditContext, Test
from planted.cues.cue import draw_for
from planted.cues.patterns import Pattern
from planted.data.rows import Row, Texts

_FIRST_LOOK, _FIRST_WHOLE, _FIRST_REMOVAL = 24, 16, 24  # trials in each direction, and rows
_MOST_REMOVED, _MOST_WHOLE = 1000, 256
_LEAST_PRIORITY = 0.002
_NAMED_PRIORITY = 0.2
_MEMBER_SHARE = 0.2  # of a member's priority, since its set speaks for it
# The worth of each kind of step, in units of the cue's priority.
_FIRST_FIGURE, _PROOF, _PRECISION, _CLEARING = 1.0, 2.0, 0.4, 0.01


@dataclass(frozen=True)
class Step:
    tokens: float  # about what it costs
    worth: float
    run: Callable[[], None]

    @property
    def price(self) -> float:
        return self.tokens / self.worth


class Scheduler:
    def __init__(
        self, context: AuditContext, evaluation: EvaluationSet, sample: Sample, report: Callable[[Candidate], None]
    ) -> None:
        """`report` is called with each candidate of which more has become known."""
        self._context, self._evaluation, self._sample, self._report = context, evaluation, sample, report
        self._removal_sizes: dict[Candidate, int] = {}

    def first_look(self, candidate: Candidate) -> None:
        """Tries a cue's usual variants in a few texts. Short ones serve where they can."""
        usual = candidate.cue.usual_variants(self._context.lexicon)
        base = candidate.reliance.series[0].base
        for series in candidate.reliance.series:
            if series.base is base and series.variant in usual:
                series.extend(series.tests, _FIRST_LOOK)
        self._report(candidate)

    def run(self, candidates: Sequence[Candidate], until: Callable[[], bool], only_decide: bool = False) -> None:
        """Takes steps until there is none left or `until` holds. With `only_decide`, only those that a gate needs."""
        queue: list[tuple[float, int, Step]] = []

        def enqueue(number: int) -> None:
            candidate = candidates[number]
            steps = self._deciding_steps(candidate, 1.0, 1.0) if only_decide else self._steps(candidate)
            step = min(steps, key=lambda step: step.price, default=None)
            if step:
                heapq.heappush(queue, (step.price, number, step))

        for number in range(len(candidates)):
            enqueue(number)
        while queue and not until():
            _, number, step = heapq.heappop(queue)
            step.run()
            self._report(candidates[number])
            enqueue(number)

    def _steps(self, candidate: Candidate) -> Iterator[Step]:
        """Yields what could be done next for a cue."""
        priority = candidate.priority * (_MEMBER_SHARE if candidate.group else 1)
        priority = max(priority, _NAMED_PRIORITY if candidate.is_named else _LEAST_PRIORITY)
        yield from self._deciding_steps(candidate, priority, _PROOF if candidate.is_named else _CLEARING)
        if candidate.is_promising or candidate.is_named:
            yield from self._removal_steps(candidate, priority)
            yield from self._whole_text_steps(candidate, priority)

    def _deciding_steps(self, candidate: Candidate, priority: float, clearing: float) -> Iterator[Step]:
        """Yields the step towards the cue's status. A named cue is measured in every test, for a later baseline."""
        reliance = candidate.reliance
        relied = [test for test in reliance.tests if reliance.relies(test)]
        if relied and not candidate.is_named:
            relied = [max(relied, key=cautious_effect)]
        else:
            tests = reliance.next_tests()
            if tests:
                looks_relied_on = not relied and cautious_effect(tests[0]) > self._context.limit
                yield self._trial_step(candidate, tests, priority * (_PROOF if looks_relied_on else clearing))
        imprecise = [test for test in relied if test.counts.trials < SURE_SIZE and not test.is_last]
        if imprecise:
            yield self._trial_step(candidate, imprecise[:1], priority * _PRECISION / 2)

    def _trial_step(self, candidate: Candidate, tests: list[Test], worth: float, size: int | None = None) -> Step:
        """Returns the step that brings these tests to `size` trials, with an estimate of its tokens."""
        size = size or next_size(tests)
        base = tests[0].series.base
        trials = sum(max(size - test.counts.trials, 1) for test in tests)
        tokens = trials * (2 * self._context.whole.mean_tokens if base.kind == WITH_CUE else base.mean_tokens + 4)
        return Step(tokens, worth, partial(candidate.reliance.advance, tests, size))

    def _whole_text_steps(self, candidate: Candidate, priority: float) -> Iterator[Step]:
        """Yields the step that measures adding the cue to whole texts, in the direction that short ones have shown."""
        leading = candidate.reliance.strongest(SHORT)
        series = candidate.reliance.series_in(WHOLE, leading.series.variant if leading else None)
        assert series is not None
        has_direction = leading is not None and cautious_effect(leading) > 0
        tests = []
        for test in series.tests:
            is_wanted = leading is None or not has_direction or test.label == leading.label
            most = _MOST_WHOLE if test.counts.wins else FIRST_SIZE
            if is_wanted and not test.is_last and test.counts.trials < most:
                tests.append(test)
        if tests:
            trials = min(test.counts.trials for test in tests)
            worth = priority * (_PRECISION if trials else _FIRST_FIGURE)
            yield self._trial_step(
                candidate, tests, worth, max(2 * trials, 2 * _FIRST_WHOLE // len(tests), _FIRST_WHOLE)
            )

    def _removal_steps(self, candidate: Candidate, priority: float) -> Iterator[Step]:
        """Yields the steps that measure the cue's removal: first as it is, and then beside a control."""
        done = self._removal_sizes.get(candidate, 0)
        changes_any = candidate.swapped or (candidate.removed and candidate.removed.changed)
        most = min(len(candidate.holders), _MOST_REMOVED if changes_any else _MOST_WHOLE)
        if done < most and (not done or candidate.removed):
            size = min(max(2 * done, _FIRST_REMOVAL), most)
            passes = 3 if isinstance(candidate.cue, Pattern) else 2
            tokens = passes * (size - done) * self._context.whole.mean_tokens
            worth = priority * (_PRECISION if done else 2 * _FIRST_FIGURE)
            yield Step(tokens, worth, partial(self._measure_removal, candidate, size))
        series = candidate.reliance.series_in(WITH_CUE)
        if series and candidate.removed:
            tests = [test for test in series.tests if not test.is_last and test.counts.trials < min(done, SURE_SIZE)]
            if tests:
                matters = candidate.removed.changed > self._context.limit
                yield self._trial_step(candidate, tests, priority * (_FIRST_FIGURE if matters else _CLEARING), done)

    def _measure_removal(self, candidate: Candidate, size: int) -> None:
        """Measures what removing the cue does to `size` rows that hold it, and what swapping a pattern does."""
        cue = candidate.cue
        candidate.removed = edit_effect(self._evaluation, candidate.holders, lambda row: cue.remove(row.texts), size)
        if isinstance(cue, Pattern):
            candidate.swapped = edit_effect(self._evaluation, candidate.holders, partial(self._swap, cue), size)
        self._removal_sizes[candidate] = size

    def _swap(self, cue: Pattern, row: Row) -> Texts | None:
        """Gives a row the stretch of a row with another label or, without labels, with another prediction."""
        label = self._sample.label_of(row)
        if label is None:
            outcomes = self._context.outcomes
            label = outcomes.names[int(outcomes.groups(self._context.predictor([row.texts]))[0])]
        return cue.swap(row.texts, label, draw_for(row.texts, self._context.seed))

    def measure_last(self, candidate: Candidate, others: Sequence[Candidate], size: int) -> None:
        """Measures a leak's removal from texts that have lost the other leaks, which can no longer cover for it."""
        cues = [other.cue for other in others]
        rows = [row._replace(texts=without_all(cues, row.texts)) for row in candidate.holders[:size]]
        candidate.removed_last = edit_effect(self._evaluation, rows, lambda row: candidate.cue.remove(row.texts), size)
