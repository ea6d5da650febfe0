"""`sieve`: finds the few units that decide the output by keeping and removing groups, and shares it out among them."""

import heapq
import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from planted.config.methods import SIEVE_BUDGET, Method, parse_method
from planted.methods.passes import Salience, Task, lead, masked_passes, read_share
from planted.methods.tokens.gradient import gradients
from planted.models.subjects.subject import Unsupported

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

    def __init__(self, size: int, budget: int, suspicion: np.ndarray | None = None) -> None:
        """`suspicion` only says where to look first. It has a score for each unit."""
        self.everything, self.budget, self._guided = frozenset(range(size)), budget, suspicion is not None
        self._ranks = np.arange(size) if suspicion is None else np.argsort(np.argsort(-suspicion, kind="stable"))
        self.known: dict[Units, float] = {}
        self.players: list[int] = []
        self._dropped: Units = frozenset()  # former players, which stay in every text

    def steps(self) -> Steps:
        yield from self._ask([self.everything, frozenset()])
        for phase in self._causes, self._necessary, self._narrowest:
            with suppress(_Spent):
                yield from phase()

    def shapley(self) -> dict[int, float]:
        """Exact among the players."""
        rest, count = self.everything - {*self.players}, len(self.players)
        return {
            unit: math.fsum(
                (self.known[rest | kept | {unit}] - self.known[rest | kept]) / (count * math.comb(count - 1, len(kept)))
                for kept in subsets(self.players)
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
        while others := self._ranked(self.everything - {*self.players} - self._dropped):
            values = self.shapley()
            bases = [self._dropped | kept for kept in subsets(sorted(values, key=values.__getitem__)[1 - _PLAYERS :])]
            alone = np.array((yield from self._ask(bases)))
            joined = np.array((yield from self._ask([base | {*others} for base in bases])))
            gaps = np.where(joined > self.known[self.everything] - _HIGH * self._extent, joined - alone, -np.inf)
            if gaps.max() <= _GAP * self._extent:
                return
            order = others[:: -1 if self._guided or len(self.players) % 2 else 1]
            yield from self._admit((yield from self._bisect(bases[gaps.argmax()], order)))

    def _bisect(self, base: Units, units: list[int]) -> Steps:
        """Returns a unit at which the output crosses a level, as these are added to the base in turn."""
        level = self.known[base] + _CROSSING * (self.known[base | {*units}] - self.known[base])
        while len(units) > 1:
            half = self._split(units, 2)[0]
            [value] = yield from self._ask([base | {*half}], self._admission)
            base, units = (base, half) if value >= level else (base | {*half}, units[len(half) :])
        return units[0]

    def _sweep(self, absent: Units, least: float) -> Steps:
        """Removes ever smaller groups from the text. Those that move the output by less than `least` are left."""
        text, others = self.everything - absent, self._ranked(self.everything - {*self.players})
        groups, effects = [(-math.inf, others)] if others else [], dict[int, float]()
        with suppress(_Spent):
            while groups and -groups[0][0] > max(least, self._weakest, _FAINT * max([0, *effects.values()])):
                group = heapq.heappop(groups)[1]
                parts = self._split(group, 8 if group is others else 4)
                outputs = yield from self._ask([text - {*part} for part in parts], self._admission)
                for part, output in zip(parts, outputs, strict=True):
                    if len(part) == 1:
                        effects[part[0]] = _weight(self.known[text] - output)
                    else:
                        heapq.heappush(groups, (-_weight(self.known[text] - output), part))
        for unit in sorted(effects, key=lambda unit: -effects[unit])[:_PLAYERS]:
            if effects[unit] > max(least, self._weakest):
                yield from self._admit(unit)

    def _necessary(self) -> Steps:
        """A cause that the whole text needs, although the few words beside the players do not."""
        yield from self._sweep(frozenset(), _GAP / 2 * self._extent)

    def _narrowest(self) -> Steps:
        """A saturated output hides a weak cause, so this starts from the text that keeps the target most narrowly."""
        outputs = {absent: self.known[self.everything - absent] for absent in subsets(self.players)}
        kept = (absent for absent in outputs if outputs[absent] > 0)
        yield from self._sweep(min(kept, key=outputs.__getitem__, default=frozenset()), 0)

    @property
    def _extent(self) -> float:
        return self.known[self.everything] - min(self.known.values())

    @property
    def _weakest(self) -> float:
        """The effect that earns a unit a place."""
        return min(map(_weight, self.shapley().values())) if len(self.players) == _PLAYERS else 0

    def _admit(self, unit: int) -> Steps:
        values = self.shapley()
        stay = sorted(values, key=lambda each: _weight(values[each]))[1 - _PLAYERS :]
        rest = self.everything - {*stay, unit}
        yield from self._ask([rest | kept for kept in subsets([*stay, unit])])
        self.players, self._dropped = [*stay, unit], self._dropped | ({*self.players} - {*stay})

    def _ranked(self, units: Units) -> list[int]:
        return sorted(units, key=self._ranks.__getitem__)

    def _split(self, units: list[int], count: int) -> list[list[int]]:
        """Runs that are about equally likely to hold a cause."""
        ranks = np.argsort(np.argsort(self._ranks[units])) + 1 + self._ranks[units].min() - len(self.players)
        chances = 1 / (2 + ranks.clip(0)) if self._guided else np.ones(len(units))
        middles = (chances.cumsum() - chances / 2) / chances.sum()
        return [part.tolist() for part in np.split(np.array(units), np.flatnonzero(np.diff(middles * count // 1)) + 1)]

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


def _weight(effect: float) -> float:
    """What speaks against the target counts half."""
    return max(effect, -effect / 2)


def subsets(units: Sequence[int]) -> list[Units]:
    return [frozenset(kept) for size in range(len(units) + 1) for kept in combinations(units, size)]


def sieve(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    [method] = methods
    return {method.name: searched(task, int(method.options.get("budget", SIEVE_BUDGET)), suspicions_of(task))}


def searched(task: Task, budget: int, suspicions: Sequence[np.ndarray] | None) -> list[Salience]:
    results, extra = [], int(suspicions is not None)
    for example, search in zip(task.examples, finished(task, budget, suspicions, lead), strict=True):
        values, scores = search.shapley(), np.zeros(example.size)
        scores[list(values)] = list(values.values())
        masks = np.array([np.isin(np.arange(example.size), list(kept)) for kept in search.known])
        share = read_share(example, masks, "erase")
        passes = len(search.known) + extra
        results.append(Salience(example.spread(scores), passes, extra, accounted=search.accounted(), read_share=share))
    return results


def finished(
    task: Task,
    budget: int,
    suspicions: Sequence[np.ndarray] | None,
    output: Callable[[Task, np.ndarray, int], np.ndarray],
) -> list[Search]:
    """The searches of all texts go step by step together, so that they share batches. The suspicions took a pass."""
    searches = [
        Search(example.size, budget - 1, suspicions[at]) if suspicions else Search(example.size, budget)
        for at, example in enumerate(task.examples)
    ]
    steps = [search.steps() for search in searches]
    waiting = {index: next(each) for index, each in enumerate(steps)}
    while waiting:
        part = task.among(list(waiting))
        masks = [_masks(wanted, task.examples[index].size) for index, wanted in waiting.items()]
        for index, logits in zip(list(waiting), masked_passes(part, masks, "erase"), strict=True):
            try:
                waiting[index] = steps[index].send(output(task, logits, index).tolist())
            except StopIteration:
                del waiting[index]
        task.work += part.work
    return searches


def suspicions_of(task: Task) -> list[np.ndarray] | None:
    """Each unit's gradient norm, where the model has gradients."""
    try:
        [found] = gradients(task, [parse_method("grad-l2-logit")]).values()
    except Unsupported:
        return None
    return [example.gather(each.scores) for example, each in zip(task.examples, found, strict=True)]


def _masks(wanted: Iterable[Units], size: int) -> np.ndarray:
    return np.array([np.isin(np.arange(size), list(kept)) for kept in wanted])
