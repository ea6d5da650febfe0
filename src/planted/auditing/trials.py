"""Testing a cue by intervention: each edit beside its control, in each variant, kind of text and direction."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from planted.auditing.base_texts import WITH_CUE, BaseTexts
from planted.auditing.outcomes import ANY, Outcomes
from planted.cues.cue import Cue, Edit, Variant, draw_for
from planted.cues.lexicon import Lexicon
from planted.data.rows import Texts
from planted.metrics.paired import PairedCounts
from planted.models.predictor import Predictor
from planted.models.subjects.decisions import Predictions


@dataclass(frozen=True)
class AuditContext:
    """The model, the texts and the settings that all of an audit's tests share."""

    predictor: Predictor
    outcomes: Outcomes
    lexicon: Lexicon
    whole: BaseTexts
    short: BaseTexts
    limit: float  # the share of predictions that a cue may flip
    most_trials: int  # in one test
    seed: int


class Trial(NamedTuple):
    """One base text, edited. Each field says for every direction whether the prediction flipped that way."""

    treated: bytes
    control: bytes


@dataclass
class Test:
    """One direction of a series. Its trials are the first base texts whose prediction could flip that way."""

    __test__ = False  # it is no test of pytest's

    series: "Series"
    direction: int
    label: str
    counts: PairedCounts = field(default_factory=PairedCounts)
    treated_flips: int = 0
    control_flips: int = 0
    tried: list[int] = field(default_factory=list)  # the numbers of the base texts
    texts_seen: int = 0  # how many base texts it has gone through, including those that gave no trial
    is_last: bool = False  # it can get no more trials

    @property
    def effect(self) -> float:
        """The share of the predictions that the cue flips, less the share that its control does."""
        return self.counts.difference

    def record(self, number: int, trial: Trial) -> None:
        """Counts a trial: a win if only the cue flipped the prediction, and a loss if only its control did."""
        treated, control = trial.treated[self.direction], trial.control[self.direction]
        wins, losses, trials = self.counts
        self.counts = PairedCounts(wins + int(treated > control), losses + int(control > treated), trials + 1)
        self.treated_flips += treated
        self.control_flips += control
        self.tried.append(number)


class Series:
    """One variant of a cue in one kind of base text. Its tests, one for each direction, share their trials.

    In the texts that hold the cue, the edit is its removal, and a flip is a prediction that loses the outcome.
    """

    def __init__(self, context: AuditContext, cue: Cue, variant: Variant, base: BaseTexts) -> None:
        self.cue, self.variant, self.base = cue, variant, base
        self.unanswered = 0  # trials
        self._context = context
        # Here the base text must have the outcome, which the edit may take away. Elsewhere it must lack it.
        self._needs_outcome = cue.should_change_label or base.kind == WITH_CUE
        self._trials: dict[int, Trial | None] = {}
        self.tests = [Test(self, direction, label) for direction, label in enumerate(self._directions())]

    def _directions(self) -> list[str]:
        outcomes = self._context.outcomes
        if self._needs_outcome:
            return outcomes.names[: outcomes.targets]
        return [*outcomes.names, ANY] if outcomes.many_classes else outcomes.names

    def edit(self, number: int) -> Edit | None:
        """Returns the edit of a base text, or None if the cue does not apply to it."""
        texts = self.base.rows[number].texts
        draw = draw_for(texts, self._context.seed)
        if self.base.kind != WITH_CUE:
            return self.cue.add(texts, self.variant, draw, self._context.lexicon)
        without_cue = self.cue.remove(texts)
        if without_cue is None:
            return None
        return Edit(without_cue, self.cue.removal_control(texts, draw, self._context.lexicon))

    def extend(self, tests: list[Test], size: int) -> None:
        """Brings each of these tests to `size` trials, as far as the base texts that are predicted so far allow."""
        size = min(size, self._context.most_trials)
        eligible = self._eligible()
        edits: dict[int, Edit] = {}
        plans = [self._plan(test, size, eligible[:, test.direction], edits) for test in tests]
        self._run(edits)
        for test, (numbers, texts_seen) in zip(tests, plans, strict=True):
            for number in numbers:
                trial = self._trials[number]
                if trial is not None:
                    test.record(number, trial)
            test.texts_seen = texts_seen
            used_all = self.base.exhausted and texts_seen == len(self.base)
            test.is_last = used_all or test.counts.trials >= self._context.most_trials

    def outcomes_by_text(self, test: Test) -> dict[str, int]:
        """Returns 1 for a win, -1 for a loss and 0 for a tie, under a short hash of each text of a test."""
        outcomes = {}
        for number in test.tried:
            trial = self._trials[number]
            assert trial is not None
            outcomes[short_hash(self.base.rows[number].texts)] = (
                trial.treated[test.direction] - trial.control[test.direction]
            )
        return outcomes

    def wins(self, test: Test) -> list[int]:
        """Lists the numbers of the base texts whose prediction the cue flips, and its control does not."""
        numbers = []
        for number in test.tried:
            trial = self._trials[number]
            if trial is not None and trial.treated[test.direction] > trial.control[test.direction]:
                numbers.append(number)
        return numbers

    def _eligible(self) -> np.ndarray:
        """Says for each base text and direction whether the prediction could flip that way. Any can change class."""
        if not len(self.base):
            return np.zeros((0, len(self.tests)), dtype=bool)
        eligible = self._context.outcomes.eligible(self.base.predictions, self._needs_outcome)
        return np.column_stack([eligible, np.ones(len(eligible), dtype=bool)])

    def _plan(self, test: Test, size: int, eligible: np.ndarray, edits: dict[int, Edit]) -> tuple[list[int], int]:
        """Chooses a test's next base texts, and adds their edits to `edits`. Also returns where to go on later."""
        numbers: list[int] = []
        for number in (np.flatnonzero(eligible[test.texts_seen :]) + test.texts_seen).tolist():
            if test.counts.trials + len(numbers) >= size:
                return numbers, number
            if number not in self._trials and number not in edits:
                edit = self.edit(number)
                if edit is None:
                    self._trials[number] = None
                else:
                    edits[number] = edit
            if number in edits or self._trials[number] is not None:
                numbers.append(number)
        return numbers, len(eligible)

    def _run(self, edits: dict[int, Edit]) -> None:
        """Asks the model for the edited texts, and stores each one's trial."""
        if not edits:
            return
        treated_texts = [edit.treated for edit in edits.values()]
        control_texts = [edit.control for edit in edits.values()]
        predictions = self._context.predictor(treated_texts + control_texts)
        treated, control = predictions[: len(edits)], predictions[len(edits) :]
        before = self.base.predictions[list(edits)]
        treated_flips, control_flips = self._flips(before, treated), self._flips(before, control)
        answered = treated.answered & control.answered
        self.unanswered += int((~answered).sum())
        for index, number in enumerate(edits):
            trial = Trial(treated_flips[index].tobytes(), control_flips[index].tobytes())
            self._trials[number] = trial if answered[index] else None

    def _flips(self, before: Predictions, after: Predictions) -> np.ndarray:
        """Says for each text whether it flipped in each direction and, in a last column, to any other decision."""
        outcomes = self._context.outcomes
        reached = outcomes.reached(before, after, self._needs_outcome)
        if self.base.kind == WITH_CUE:
            return ~reached
        return np.column_stack([reached, outcomes.changed(before, after)])


def short_hash(texts: Texts) -> str:
    """Returns eight characters by which a later audit knows the text again."""
    return hashlib.blake2b("\0".join(texts).encode(), digest_size=4).hexdigest()
