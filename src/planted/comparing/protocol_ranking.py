"""Ranks the methods under the paper's protocol, where each shortcut has models of its own."""

from collections.abc import Collection, Mapping

import numpy as np

from planted.comparing.results import UNSOUND, MethodCost, RankedMethod, best_first
from planted.comparing.standings import Gap, Scores, standings
from planted.comparing.values import ValuesByShortcut, common_examples

_Precisions = dict[str, dict[int, np.ndarray]]  # shortcut: seed: an (example, method) array


def rank_methods(
    values: ValuesByShortcut, costs: Mapping[str, MethodCost], margin: float, unsound: Collection[str] = ()
) -> list[RankedMethod]:
    """Ranks the methods of one data set and model by their precision on their worst shortcut, the best first.

    The comparison is paired, so under `limits` it keeps to the methods that ran on every shortcut, and to the seeds and
    examples that they all have. An `unsound` method, whose scores mean nothing, is listed last and compared with none.
    """
    methods = sorted(_methods_on_every_shortcut(values))
    if not methods:
        return []
    methods.sort(key=lambda method: costs[method].work or 0)  # of exact ties, the cheapest is called the best
    precisions = _paired_precisions(values, methods)

    shortcuts = list(precisions)
    shortcut_means = []
    example_counts: list[int] = []
    for by_seed in precisions.values():
        seed_means = [array.mean(axis=0) for array in by_seed.values()]
        shortcut_means.append(np.mean(seed_means, axis=0))
        example_counts.extend(map(len, by_seed.values()))
    means = np.array(shortcut_means)  # (shortcut, method)

    common_seeds = sorted(set.intersection(*map(set, precisions.values())))
    sound_columns = [column for column, method in enumerate(methods) if method not in unsound]
    gaps = _gaps(precisions, common_seeds, sound_columns, margin)

    ranking = []
    for column, method in enumerate(methods):
        worst = int(means[:, column].argmin())
        ranked = RankedMethod(
            method=method,
            worst_shortcut=shortcuts[worst],
            precision=float(means[worst, column]),
            standing=UNSOUND if method in unsound else "undecided",
            passes=costs[method].passes or 0.0,
            work=costs[method].work or 0.0,
            seeds=len(common_seeds),
            examples=min(example_counts),
        )
        ranking.append(ranked.with_gap(gaps.get(column)))
    return best_first(ranking)


def _methods_on_every_shortcut(values: ValuesByShortcut) -> set[str]:
    """Returns the methods that are in each shortcut's run with the most methods. Shortcuts with none do not count."""
    method_sets = []
    for by_seed in values.values():
        methods_by_run = [set(run["precision"]) for run in by_seed.values()]
        if any(methods_by_run):
            method_sets.append(max(methods_by_run, key=len))
    return set.intersection(*method_sets) if method_sets else set()


def _paired_precisions(values: ValuesByShortcut, methods: list[str]) -> _Precisions:
    """Returns the precisions of the runs that have all of these methods, on the examples that all have explained."""
    precisions: _Precisions = {}
    for shortcut, by_seed in values.items():
        for seed, run in by_seed.items():
            if set(methods) <= set(run["precision"]):
                precisions.setdefault(shortcut, {})[seed] = common_examples(run["precision"], methods)
    return precisions


def _gaps(precisions: _Precisions, seeds: list[int], columns: list[int], margin: float) -> dict[int, Gap]:
    """Tests the methods in these columns against one another on these seeds, and returns each column's gap."""
    if not seeds or not columns:
        return {}
    conditions_by_seed = []
    for seed in seeds:
        # Each shortcut is a condition, whose examples form a single stratum.
        conditions_by_seed.append([[by_seed[seed][:, columns]] for by_seed in precisions.values()])
    gaps = standings(Scores.from_texts(conditions_by_seed), margin)
    return dict(zip(columns, gaps, strict=True))
