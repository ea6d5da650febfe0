"""The cues under test, with what is known of each so far, and the order of their importance."""

import math
from dataclasses import dataclass, field

from planted.auditing.association import Association
from planted.auditing.base_texts import SHORT, WHOLE, WITH_CUE
from planted.auditing.edit_effects import EditEffect
from planted.auditing.reliance import Reliance, cautious_effect
from planted.auditing.search import reach_of
from planted.auditing.suspicion import FAIR, weight_of
from planted.config.auditing import BIAS_FAMILIES, FOUND_FAMILIES
from planted.cues.cue import Cue
from planted.cues.styles import Style
from planted.data.rows import Row

_UNUSED_LEAK = 0.25  # of its harm, for a leak in the data that the model is not seen to use
_FULL_USE = 0.2  # an effect from which on the model counts as using a leak
_LEAK_WEIGHT = 2.0
_WITHOUT_MODEL = 0.25  # of its harm, for an effect on the linear model that stands in when the data is audited alone


@dataclass(eq=False)
class Candidate:
    cue: Cue
    reliance: Reliance
    suspicion: float | None
    association: Association
    holders: list[Row]  # the test rows that hold it
    share: float  # of all rows that hold it
    is_named: bool  # by the user
    has_model: bool  # False where the data is audited alone
    is_promising: bool = True  # it gets a first look, whatever else the budget goes to
    opposite_outcome: str | None = None  # of two classes, the one that the cue does not go with in the data
    parts: list[Cue] = field(default_factory=list)  # that were folded into it
    members: list["Candidate"] = field(default_factory=list)  # of a set
    group: "Candidate | None" = None  # the set that it is a member of
    lean: float | None = None  # of a listed term: how far it moves the logits of short sentences
    removed: EditEffect | None = None
    swapped: EditEffect | None = None
    removed_last: EditEffect | None = None  # once the other leaks are gone

    @property
    def is_fair(self) -> bool:
        return self.suspicion is not None and self.suspicion < FAIR

    def effect_in(self, kind: str) -> float:
        """Returns a cautious estimate of the cue's largest effect in one kind of text, and 0 if it is not known."""
        test = self.reliance.strongest(kind)
        return max(cautious_effect(test), 0) if test else 0.0

    @property
    def harm(self) -> float:
        """Adds up how much the cue moves the model, and how much of the label it gives away. It orders the findings."""
        in_whole_texts = max(self.effect_in(WHOLE), self.effect_in(WITH_CUE), self._by_swapping)
        in_short_texts = self.effect_in(SHORT) if self.cue.in_short_texts else in_whole_texts
        to_the_model = self._reach * (in_whole_texts + in_short_texts) / 2
        if self.cue.family in BIAS_FAMILIES:  # long texts drown a bias, which is no less real for that
            to_the_model = max(in_whole_texts, in_short_texts)
        if not self.has_model:
            to_the_model *= _WITHOUT_MODEL
        use = min(max(in_whole_texts, in_short_texts) / _FULL_USE, 1) if self._moves_with_the_data else 0.0
        in_the_data = self._given_away * (_UNUSED_LEAK + (1 - _UNUSED_LEAK) * use)
        return max([to_the_model + in_the_data, *(member.harm for member in self.members)])

    @property
    def priority(self) -> float:
        return self.harm * weight_of(self.suspicion)

    @property
    def _moves_with_the_data(self) -> bool:
        """Says whether the cue's strongest effect is not against the label that it goes with in the data."""
        tried = [test for test in self.reliance.tests if test.counts.trials]
        if not tried or self.opposite_outcome is None:
            return True
        return max(tried, key=cautious_effect).label != self.opposite_outcome

    @property
    def _given_away(self) -> float:
        """How much of all labels the cue explains, and how surely it settles those of the rows that hold it."""
        association = self.association
        if not association.is_confirmed:
            return 0.0
        return _LEAK_WEIGHT * association.strength**2 + reach_of(self.share) * association.certainty**2

    @property
    def _by_swapping(self) -> float:
        if self.swapped is None:
            return 0.0
        return max(self.swapped.changed - math.sqrt(self.swapped.changed / self.swapped.rows), 0)

    @property
    def _reach(self) -> float:
        """A listed or named term counts in full however rare it is, since any later text may hold it."""
        if isinstance(self.cue, Style) or self.cue.family in (*FOUND_FAMILIES, "markup"):
            return reach_of(self.share)
        return 1.0
