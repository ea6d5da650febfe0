"""`sieve`: finds the few units that decide the output by keeping and removing groups, and shares it out among them."""

import heapq
import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, masked_passes

BUDGET = 100
_PLAYERS = 4  # units whose every subset is tried
_GAP = 0.2  # the share of the outputs' range from which a gap is worth a search
_HIGH = 0.5  # and the share of it that the output must reach there
_CROSSING = 0.7  # how far up its gap a unit must take the output
_TIE = 1e-5  # outputs this close count as equal
_FAINT = 0.3  # groups are no longer split once they move the output by this share of the best unit's effect

Units = frozenset[int]
Steps = Generator[list[Units], list[float], Any]  # it yields the sets of units to keep, and is sent their outputs


class _Spent(Exception):
    """The budget does not cover the next step."""


class Search:
    """One text's. Whenever it stops, every subset of the `players` has been tried beside the rest of the text."""

    def __init__(self, size: int, budget: int) -> None:
        self.everything, self.budget = frozenset(range(size)), budget
        self.known: dict[Units, float] = {}
        self.players: list[int] = []
        self._dropped: Units = frozenset()  # former players, which stay in every text

    def steps(self) -> Steps:
        yield from self._ask([self.everything, frozenset()])
        for phase in self._causes, self._sweep:
            with suppress(_Spent):
                yield from phase()

    def shapley(self) -> dict[int, float]:
        """Exact among the players."""
        rest, count = self.everything - {*self.players}, len(self.players)
        return {
            unit: math.fsum(
                (self.known[rest | kept | {unit}] - self.known[rest | kept]) / (count * math.comb(count - 1, len(kept)))
                for kept in _subsets(self.players)
                if unit not in kept
            )
            for unit in self.players
        }

    def accounted(self) -> float | None:
        """The share of the text's lead over the empty text that goes with the players that speak for the target."""
        lead = self.known[self.everything] - self.known[frozenset()]
        without = self.everything - {unit for unit, value in self.shapley().items() if value > 0}
        return float(np.clip((self.known[self.everything] - self.known[without]) / lead, 0, 1)) if lead > 0 else None

    def _causes(self) -> Steps:
        """If, beside some of the players, the other units raise the output, then one of those is a cause too.

        Beside all of them, that finds a joint cause. Beside few or none, it finds a redundant one.
        """
        while others := sorted(self.everything - {*self.players} - self._dropped):
            values = self.shapley()
            bases = [self._dropped | kept for kept in _subsets(sorted(values, key=values.__getitem__)[1 - _PLAYERS :])]
            alone = np.array((yield from self._ask(bases)))
            joined = np.array((yield from self._ask([base | {*others} for base in bases])))
            lowest = min(self.known.values())
            extent = self.known[self.everything] - lowest
            gaps = np.where(joined > lowest + _HIGH * extent, joined - alone, -np.inf)
            if gaps.max() <= _GAP * extent:
                return
            order = others[:: (-1) ** len(self.players)]
            yield from self._admit((yield from self._bisect(bases[gaps.argmax()], order)))

    def _bisect(self, base: Units, units: list[int]) -> Steps:
        """Returns a unit at which the output crosses a level, as these are added to the base in turn."""
        level = self.known[base] + _CROSSING * (self.known[base | {*units}] - self.known[base])
        while half := units[: len(units) // 2]:
            [value] = yield from self._ask([base | {*half}], self._admission)
            base, units = (base, half) if value >= level else (base | {*half}, units[len(half) :])
        return units[0]

    def _sweep(self) -> Steps:
        """Fills the free places by removing ever smaller groups. This finds a weak cause among opposing evidence.

        They are removed from the text that keeps the target most narrowly, since a saturated output shows nothing.
        """
        free, others = _PLAYERS - len(self.players), sorted(self.everything - {*self.players})
        texts = [kept | {*others} for kept in _subsets(self.players)]
        text = min(
            (each for each in texts if self.known[each] > 0), key=self.known.__getitem__, default=self.everything
        )
        groups, effects = [(-math.inf, others)] if free and others else [], dict[int, float]()
        with suppress(_Spent):
            while groups and -groups[0][0] > _FAINT * max([0, *effects.values()]):
                group = heapq.heappop(groups)[1]
                parts = [part.tolist() for part in np.array_split(group, min(len(group), 8 if group is others else 4))]
                outputs = yield from self._ask([text - {*part} for part in parts], self._admission)
                for part, output in zip(parts, outputs, strict=True):
                    effect = self.known[text] - output
                    if len(part) == 1:
                        effects[part[0]] = effect
                    else:  # a group that speaks against the target may still hide a cause
                        heapq.heappush(groups, (-max(effect, -effect / 2), part))
        ranked = sorted(effects, key=lambda unit: -max(effects[unit], -effects[unit] / 2))
        for unit in (unit for unit in ranked[:free] if effects[unit]):
            yield from self._admit(unit)

    def _admit(self, unit: int) -> Steps:
        values = self.shapley()
        stay = sorted(values, key=lambda each: abs(values[each]))[1 - _PLAYERS :]
        rest = self.everything - {*stay, unit}
        yield from self._ask([rest | kept for kept in _subsets([*stay, unit])])
        self.players, self._dropped = [*stay, unit], self._dropped | ({*self.players} - {*stay})

    @property
    def _admission(self) -> int:
        """The passes that one more player will take."""
        return 2 ** min(len(self.players), _PLAYERS - 1)

    def _ask(self, wanted: Sequence[Units], reserve: int = 0) -> Steps:
        if new := [each for each in dict.fromkeys(wanted) if each not in self.known]:
            if len(self.known) + len(new) + reserve > self.budget:
                raise _Spent
            for units, output in zip(new, (yield new), strict=True):
                # Erasing either of two equal neighbours gives one text. Rounding errors must not break that tie.
                alike = (seen for seen in self.known.values() if math.isclose(seen, output, rel_tol=1e-5, abs_tol=_TIE))
                self.known[units] = next(alike, output)
        return [self.known[each] for each in wanted]


def _subsets(units: Sequence[int]) -> list[Units]:
    return [frozenset(kept) for size in range(len(units) + 1) for kept in combinations(units, size)]


def sieve(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """The searches of all texts go step by step together, so that they share batches."""
    [method] = methods
    searches = [Search(example.size, int(method.options.get("budget", BUDGET))) for example in task.examples]
    steps = [search.steps() for search in searches]
    waiting = {index: next(each) for index, each in enumerate(steps)}
    while waiting:
        part = task.among(list(waiting))
        masks = [_masks(wanted, task.examples[index].size) for index, wanted in waiting.items()]
        for index, logits in zip(list(waiting), masked_passes(part, masks, "erase"), strict=True):
            try:
                waiting[index] = steps[index].send(_lead(task, logits, index).tolist())
            except StopIteration:
                del waiting[index]
        task.work += part.work
    results = []
    for example, search in zip(task.examples, searches, strict=True):
        values, scores = search.shapley(), np.zeros(example.size)
        scores[list(values)] = list(values.values())
        results.append(Salience(example.spread(scores), len(search.known), accounted=search.accounted()))
    return {method.name: results}


def _masks(wanted: Iterable[Units], size: int) -> np.ndarray:
    return np.array([np.isin(np.arange(size), list(kept)) for kept in wanted])


def _lead(task: Task, logits: np.ndarray, index: int) -> np.ndarray:
    """The target's log-odds under a softmax, whose logits mean nothing one by one. Otherwise its logit."""
    value = task.value(logits, index, "logit")
    if task.subject.link != "softmax" or task.against is not None:
        return value
    return value - np.logaddexp.reduce(np.delete(logits, task.targets[index], axis=1).astype(np.float64), axis=1)
