"""Testing cues by intervention, each against its control, until the answer is decided or the texts run out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from planted.auditing.hosts import Hosts, hosts_of
from planted.auditing.outcomes import Outcomes
from planted.auditing.wording import ANY
from planted.cues.edits import Cue, Edit
from planted.cues.lexicon import Lexicon
from planted.data.rows import Texts
from planted.metrics.intervals import Estimate
from planted.metrics.sequential import paired_difference, trials_to_decide
from planted.models.predictor import Predictor
from planted.models.subjects.decisions import Predictions
from planted.progress import Progress

RISK = 0.05  # that any interval of one call of `test` misses its truth
_FIRST, _SURE = 150, 300  # hosts in the first round, and before a reliance is reported
_SHOWN = 2


class Trial(NamedTuple):
    host: int
    edit: Edit
    predictions: Predictions  # of the treated text
    treated: np.ndarray  # whether it reached each outcome and, last, any other class
    control: np.ndarray


@dataclass
class Arm:
    """One cue, one outcome, and one kind of host: `long`, `short`, or `own` for the texts that hold the cue."""

    kind: str
    outcome: int
    trials: list[Trial] = field(default_factory=list)
    spent: bool = False  # no host is left
    effect: Estimate = Estimate(0, -1, 1, 0)  # noqa: RUF009

    def flips(self) -> tuple[np.ndarray, np.ndarray]:
        """With the cue, and with its control."""
        treated, control = np.array(
            [(each.treated[self.outcome], each.control[self.outcome]) for each in self.trials]
        ).T
        return treated, control


class Tested(NamedTuple):
    cue: Cue
    figures: dict[str, Any]
    arms: dict[str, Arm]  # of the outcome that is reported


class Trials:
    def __init__(
        self, predictor: Predictor, outcomes: Outcomes, texts: Sequence[Texts], lexicon: Lexicon, seed: int
    ) -> None:
        self._predictor, self._outcomes, self._lexicon = predictor, outcomes, lexicon
        self.hosts = hosts_of(predictor, texts, seed)
        self._scatters = outcomes.problem == "classes" and len(outcomes.names) > 2
        self._names = outcomes.names + [ANY] * self._scatters
        self._unanswered = 0  # trials of the cue that is being tested

    def test(self, cues: Sequence[Cue], limit: float, most: int) -> list[Tested]:
        """Leaves out a cue that applies to no text."""
        risk = RISK / max(3 * len(cues) * len(self._names), 1)
        progress, found = Progress("cues", len(cues)), []
        for cue in cues:
            self._unanswered = 0
            if arms := self._arms(cue, limit, most, risk):
                found.append(self._summary(cue, arms, limit, risk))
            progress.advance(1)
        return found

    def _arms(self, cue: Cue, limit: float, most: int, risk: float) -> list[Arm]:
        kinds = ("long", "short") if cue.in_short_hosts else ("long",)
        arms = [
            Arm(kind, outcome)
            for kind in kinds
            for outcome in range(len(self._outcomes.names if cue.keeps else self._names))
        ]
        edits: dict[str, dict[int, Edit | None]] = {kind: {} for kind in kinds}
        done: dict[str, dict[int, Trial]] = {kind: {} for kind in kinds}
        open_arms, size = arms, min(_FIRST, most)
        while open_arms:
            for kind in kinds:
                self._extend(cue, [arm for arm in open_arms if arm.kind == kind], size, edits[kind], done[kind])
            for arm in open_arms:
                arm.effect = paired_difference(*arm.flips(), risk) if arm.trials else arm.effect
            if relied := [arm for arm in arms if arm.effect.low > limit]:
                open_arms = [arm for arm in relied if size < _SURE]
            else:
                open_arms = [arm for arm in open_arms if arm.effect.high >= limit]
            open_arms, size = [arm for arm in open_arms if not arm.spent and size < most], min(2 * size, most)
        return [arm for arm in (*arms, *self._removals(cue, min(most, _SURE), risk)) if arm.trials]

    def _extend(
        self, cue: Cue, arms: list[Arm], size: int, edits: dict[int, Edit | None], done: dict[int, Trial]
    ) -> None:
        """Each arm gets the first `size` hosts that suit it. Arms share their trials."""
        if not arms:
            return
        hosts = self.hosts[arms[0].kind]
        eligible = np.c_[self._outcomes.eligible(hosts.predictions, cue.keeps), np.ones(len(hosts.texts), dtype=bool)]

        def suitable(outcome: int) -> Iterator[int]:
            for at in np.flatnonzero(eligible[:, outcome]).tolist():
                if at not in edits:
                    edits[at] = cue.add(hosts.texts[at], hosts.draws[at], self._lexicon)
                if edits[at]:
                    yield at

        chosen = [list(islice(suitable(arm.outcome), size)) for arm in arms]
        new = {at: edit for each in chosen for at in each if at not in done and (edit := edits[at])}
        done |= {trial.host: trial for trial in self._run(hosts, new, cue.keeps)}
        for arm, each in zip(arms, chosen, strict=True):
            arm.trials, arm.spent = [done[at] for at in each if at in done], len(each) < size

    def _run(self, hosts: Hosts, edits: dict[int, Edit], kept: bool) -> list[Trial]:
        if not edits:
            return []
        predictions = self._predictor([texts for edit in edits.values() for texts in edit])
        before, treated, control = hosts.predictions[list(edits)], predictions[::2], predictions[1::2]
        treated_flips, control_flips = self._flips(before, treated, kept), self._flips(before, control, kept)
        answered = treated.answered & control.answered
        self._unanswered += int((~answered).sum())
        return [
            Trial(host, edit, treated[index], treated_flips[index], control_flips[index])
            for index, (host, edit) in enumerate(edits.items())
            if answered[index]
        ]

    def _flips(self, before: Predictions, after: Predictions, kept: bool) -> np.ndarray:
        """Says for each text whether it reached each outcome and, in a last column, any other decision."""
        changed = (after.decisions != before.decisions).any(axis=1)
        return np.column_stack([self._outcomes.reached(before, after, kept), changed])

    def _removals(self, cue: Cue, most: int, risk: float) -> Iterator[Arm]:
        """A flip is a prediction that loses the outcome. Of a cue's parts, the one whose removal flips least counts."""
        hosts = self.hosts["long"]
        removed = ((at, cue.remove(texts, hosts.draws[at], self._lexicon)) for at, texts in enumerate(hosts.texts))
        edits = dict(islice(((at, each) for at, each in removed if each), most))
        parts = [dict(zip(edits, part, strict=True)) for part in zip(*edits.values(), strict=True)]
        if self._outcomes.problem == "regression" or not parts:
            return
        tried = [
            [each._replace(treated=~each.treated, control=~each.control) for each in self._run(hosts, part, True)]
            for part in parts
        ]
        held = self._outcomes.has(hosts.predictions)
        for outcome in range(len(self._outcomes.names)):
            arms = [Arm("own", outcome, [each for each in part if held[each.host, outcome]], True) for part in tried]
            for arm in (arm for arm in arms if arm.trials):
                arm.effect = paired_difference(*arm.flips(), risk / len(arms))
            yield min(arms, key=lambda arm: arm.effect.value)

    def _summary(self, cue: Cue, arms: list[Arm], limit: float, risk: float) -> Tested:
        """The effect is that of the strongest arm. Few texts hold a cue, so removal cannot clear it.

        Nor is a cue clear if one of its trials got no answer.
        """
        counted = [arm for arm in arms if arm.kind != "own" or _is_significant(arm, limit)]
        can_clear = any(arm.kind != "own" for arm in arms) and not self._unanswered
        if any(arm.effect.low > limit for arm in counted if self._names[arm.outcome] != ANY):
            counted = [arm for arm in counted if self._names[arm.outcome] != ANY]  # one label says more
        counted = counted or arms
        low, high = (max(getattr(arm.effect, end) for arm in counted) for end in ("low", "high"))
        high = high if can_clear or low > limit else 1.0
        status = "relies" if low > limit else "clear" if high < limit else "undecided"
        best = max(counted, key=lambda arm: arm.effect.low if status == "relies" else arm.effect.value)
        figures = {
            "family": cue.family,
            "cue": cue.name,
            "label": self._names[best.outcome],
            "segment": cue.segment,
        }
        figures |= {"effect": best.effect.value, "low": low, "high": high, "status": status}  # type: ignore[dict-item]
        own = {arm.kind: arm for arm in arms if arm.outcome == best.outcome}
        more: dict[str, Any] = {"hosts": best.kind, "trials": best.effect.n, "keeps": cue.keeps, "spelt": cue.spelt}
        more |= {f"{kind.replace('own', 'removal')}_effect": arm.effect.value for kind, arm in own.items()}
        more["examples"] = [example for arm in own.values() for example in self._examples(arm, best)]
        if status == "undecided" and can_clear:
            more["rows_to_decide"] = self._rows_to_decide(
                [arm for arm in counted if arm.effect.high >= limit], limit, risk
            )
        return Tested(cue, figures | more, own)

    def _rows_to_decide(self, arms: list[Arm], limit: float, risk: float) -> int | None:
        """One arm above the limit decides, or all of them below it."""
        needed = []
        for arm in arms:
            treated, control = arm.flips()
            wins, losses = int((treated & ~control).sum()), int((control & ~treated).sum())
            trials = trials_to_decide(wins, losses, len(treated), risk, limit) or math.inf
            seen = len(self.hosts["long"].texts) if arm.spent else arm.trials[-1].host + 1
            needed.append((arm.effect.value > limit, trials * seen / len(treated)))
        rows = min([rows for above, rows in needed if above] or [max(rows for _, rows in needed)])
        return None if rows == math.inf else math.ceil(rows)

    def _examples(self, arm: Arm, best: Arm) -> Iterator[dict[str, Any]]:
        hosts = self.hosts["long" if arm.kind == "own" else arm.kind]
        flipped = (each for each in arm.trials if each.treated[arm.outcome] and not each.control[arm.outcome])
        for trial in sorted(islice(flipped, 10), key=lambda each: sum(map(len, each.edit.treated)))[-3:][
            : _SHOWN if arm is best else 1
        ]:
            original, edited = (" ‖ ".join(each) for each in (hosts.texts[trial.host], trial.edit.treated))
            yield {
                "change": "removal" if arm.kind == "own" else "insertion",
                "text": original if arm.kind == "own" else edited,
                "original": original,
                "edited": edited,
                "before": self._outcomes.said(hosts.predictions[trial.host]),
                "after": self._outcomes.said(trial.predictions),
            }


def _is_significant(removal: Arm, limit: float) -> bool:
    """Above the limit, and by a sign test at 5% not by chance. That is enough to keep a cue from being clear."""
    treated, control = removal.flips()
    wins, differing = int((treated & ~control).sum()), int((treated != control).sum())
    return (
        removal.effect.value > limit
        and sum(math.comb(differing, k) for k in range(wins, differing + 1)) < 0.05 * 2**differing
    )
