"""The race: all methods explain a few texts, and only those that are still in it go on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from planted.comparing.standings import RISK, Gap, Scores, standings


@dataclass(frozen=True)
class Lane:
    """One seed's verified texts, in the order in which they are explained."""

    kinds: np.ndarray
    values: Mapping[str, np.ndarray]  # method or control: its precision on the texts that it has explained


@dataclass
class Race:
    gaps: dict[str, Gap] = field(default_factory=dict)
    texts: dict[str, int] = field(default_factory=dict)  # of each seed, on which a method's standing rests
    due: list[str] = field(default_factory=list)  # the methods that have yet to explain the next look's texts


def scores_of(lanes: Sequence[Lane], names: Sequence[str], texts: int) -> Scores:
    """On each seed's first texts, with the kinds counting alike."""
    seeds = []
    for lane in lanes:
        kinds, values = lane.kinds[:texts], np.column_stack([lane.values[name][:texts] for name in names])
        seeds.append([[values[kinds == kind] for kind in np.unique(kinds)]])
    return Scores.of(seeds)


def race(lanes: Sequence[Lane], methods: Mapping[str, float], looks: Sequence[int], margin: float) -> Race:
    """Goes through the looks as far as the values reach. `methods` has their costs, the cheapest first.

    The looks share the risk equally. From the second on, the race ends unless all of the texts look likely to change
    the verdict. Ending early can only leave a method undecided, so it adds no risk.
    """
    state, left, risk = Race(), list(methods), RISK / len(looks)
    for number, texts in enumerate(looks if lanes and methods else ()):
        if any(len(lane.values[name]) < min(texts, len(lane.kinds)) for lane in lanes for name in left):
            state.due = left
            break
        scores = scores_of(lanes, left, texts)
        found = standings(scores, margin, risk)
        state.gaps |= zip(left, found, strict=True)
        state.texts |= dict.fromkeys(left, texts)
        if number:
            foreseen, costs = standings(scores, margin, risk, texts / looks[-1]), [methods[name] for name in left]
            if _outcome(found, costs) == _outcome(foreseen, costs):
                break
        left = [name for name in left if state.gaps[name].standing != "worse"]
    return state


def _outcome(gaps: Sequence[Gap], costs: Sequence[float]) -> tuple[float | None, list[bool]]:
    """The cost of the cheapest that is good enough, and which are worse."""
    good = (cost for cost, gap in zip(costs, gaps, strict=True) if gap.standing in ("best", "as good"))
    return min(good, default=None), [gap.standing == "worse" for gap in gaps]
