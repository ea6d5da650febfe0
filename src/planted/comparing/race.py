"""The race: all methods explain a few texts, and only those that are not shown to be worse go on to more.

The methods are compared in *interim analyses*, after fixed numbers of each seed's texts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from planted.comparing.standings import ALPHA, GOOD_STANDINGS, Gap, Scores, standings


@dataclass(frozen=True)
class SeedScores:
    """The precisions on one seed's verified texts, in the order in which the texts are explained."""

    kinds: np.ndarray  # the kind of rule in each text
    values: Mapping[str, np.ndarray]  # for each method or control, its precision on the texts that it has explained


@dataclass
class Race:
    """Where a race stands."""

    gaps: dict[str, Gap] = field(default_factory=dict)  # from the last analysis that each method took part in
    texts: dict[str, int] = field(default_factory=dict)  # how many of each seed's texts that analysis used
    due: list[str] = field(default_factory=list)  # the methods that must explain more texts for the next analysis


class _Conclusion(NamedTuple):
    """What a verdict takes from an analysis."""

    cheapest_good_cost: float | None
    is_worse: list[bool]


def scores_on_first_texts(seeds: Sequence[SeedScores], names: Sequence[str], texts: int) -> Scores:
    """Returns the scores of these methods or controls on each seed's first `texts`, with the kinds counting alike."""
    conditions_by_seed = []
    for seed in seeds:
        kinds = seed.kinds[:texts]
        precisions = np.column_stack([seed.values[name][:texts] for name in names])
        strata = [precisions[kinds == kind] for kind in np.unique(kinds)]
        conditions_by_seed.append([strata])  # a battery has one condition
    return Scores.from_texts(conditions_by_seed)


def race(seeds: Sequence[SeedScores], costs: Mapping[str, float], interim_sizes: Sequence[int], margin: float) -> Race:
    """Goes through the interim analyses as far as the scores reach, and returns where the race then stands.

    `costs` has the methods that take part, the cheapest first. The analyses share alpha equally. From the second on,
    the race ends unless all of the texts look likely to change the verdict. Ending early can only leave a method
    undecided, so it adds no false claims.
    """
    state = Race()
    if not seeds or not costs:
        return state
    alpha = ALPHA / len(interim_sizes)
    remaining = list(costs)
    for analysis, texts in enumerate(interim_sizes):
        if not _have_explained(seeds, remaining, texts):
            state.due = remaining
            break
        scores = scores_on_first_texts(seeds, remaining, texts)
        gaps = standings(scores, margin, alpha)
        for method, gap in zip(remaining, gaps, strict=True):
            state.gaps[method] = gap
            state.texts[method] = texts
        if analysis > 0:
            forecast = standings(scores, margin, alpha, text_variance_share=texts / interim_sizes[-1])
            remaining_costs = [costs[method] for method in remaining]
            if _conclusion(gaps, remaining_costs) == _conclusion(forecast, remaining_costs):
                break
        remaining = [method for method in remaining if state.gaps[method].standing != "worse"]
    return state


def _have_explained(seeds: Sequence[SeedScores], methods: Sequence[str], texts: int) -> bool:
    """Returns whether each method has explained each seed's first `texts`, or all of them where it has fewer."""
    for seed in seeds:
        needed = min(texts, len(seed.kinds))
        if any(len(seed.values[method]) < needed for method in methods):
            return False
    return True


def _conclusion(gaps: Sequence[Gap], costs: Sequence[float]) -> _Conclusion:
    """Returns the cost of the cheapest method that is good enough, and which methods are worse."""
    good_costs = [cost for cost, gap in zip(costs, gaps, strict=True) if gap.standing in GOOD_STANDINGS]
    is_worse = [gap.standing == "worse" for gap in gaps]
    return _Conclusion(min(good_costs, default=None), is_worse)
