"""Compares the methods on a battery's runs of one data set and model: it runs the race, and reports on its outcome."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from planted.comparing.race import SeedScores, race, scores_on_first_texts
from planted.comparing.results import UNSOUND, ControlResult, MethodCost, OpenedRun, RankedMethod, Readable, best_first
from planted.comparing.standings import ALPHA, gap_bounds
from planted.comparing.values import METRICS, RunValues, ValuesByShortcut, inert_percentiles, mean_costs, per_example
from planted.config.methods import parse_method
from planted.data.rows import rows_in
from planted.metrics.score_warnings import TOO_MANY, warnings_by_method


@dataclass(frozen=True)
class ExplainedSeed:
    """One seed's verified texts, and the attributions that have been made for them so far."""

    seed: int
    verification: Readable
    attributions: Sequence[Readable]

    @classmethod
    def of_run(cls, run: OpenedRun) -> Self:
        return cls(run.seed, run.verification, run.attributions)


class MethodComparison:
    """The race among the methods, as far as their attributions reach. Only seeds with verified texts take part.

    `interim_sizes` has the numbers of a seed's texts after which the methods are compared. A method within `margin` of
    the best is as good. `level` says whether tokens or words are ranked.
    """

    def __init__(self, seeds: Sequence[ExplainedSeed], interim_sizes: Sequence[int], margin: float, level: str) -> None:
        self._interim_sizes = interim_sizes
        self._margin = margin
        self._level = level
        self._seed_scores: dict[int, SeedScores] = {}
        self._seed_values: dict[int, RunValues] = {}
        self._controls: list[str] = []
        self._tables: list[pa.Table] = []
        self._explained: list[tuple[list[pa.Table], Readable]] = []  # each seed's attributions and verified texts
        for seed in seeds:
            self._add_seed(seed)

        self._costs = mean_costs(self._tables)
        self._work = {}  # of the methods that ran, the cheapest first
        for cost in sorted(self._costs.values(), key=lambda cost: cost.work or 0):
            if cost.work is not None:
                self._work[cost.method] = cost.work

        # Warnings are judged on the first analysis alone, so that later texts cannot change who was in the race.
        first_texts = (table.filter(table["example_id"].to_numpy() < interim_sizes[0]) for table in self._tables)
        self._warnings = warnings_by_method(first_texts)
        entrants = {method: work for method, work in self._work.items() if self._is_sound(method)}
        self.race = race(list(self._seed_scores.values()), entrants, interim_sizes, margin)

    def _add_seed(self, seed: ExplainedSeed) -> None:
        """Scores one seed's attributions, and reads its controls' precisions. A seed without texts is left out."""
        texts = seed.verification.table(["kind", "controls"])[: self._interim_sizes[-1]].to_pydict()
        if not texts["kind"]:
            return
        tables = [attribution.table() for attribution in seed.attributions]
        self._tables += tables
        self._explained.append((tables, seed.verification))
        self._controls = list(texts["controls"][0])
        values = per_example(tables, METRICS, self._level)
        for control in self._controls:
            precisions = [by_control[control][self._level] for by_control in texts["controls"]]
            values["precision"][control] = np.array(precisions)
        self._seed_values[seed.seed] = values
        self._seed_scores[seed.seed] = SeedScores(np.array(texts["kind"]), values["precision"])

    def _is_sound(self, method: str) -> bool:
        """Returns whether few enough of the method's scores mean nothing for it to be ranked."""
        return method not in self._warnings or self._warnings[method].share <= TOO_MANY

    def values_by_kind(self) -> ValuesByShortcut:
        """Returns each example's values, split by the kind of rule and then by the seed."""
        by_kind: ValuesByShortcut = defaultdict(dict)
        for seed, values in self._seed_values.items():
            kinds = self._seed_scores[seed].kinds
            for kind in dict.fromkeys(kinds.tolist()):
                by_kind[kind][seed] = _select_examples(values, kinds == kind)
        return by_kind

    def ranking(self) -> list[RankedMethod]:
        """Returns every method that ran, the best first. Its mean is on the texts of its last analysis."""
        by_kind = self.values_by_kind()
        inert = self._inert_percentiles()
        ranking = []
        for method, work in self._work.items():
            kind_precisions = {}
            for kind, seeds in by_kind.items():
                seed_means = [values["precision"][method].mean() for values in seeds.values()]
                kind_precisions[kind] = float(np.mean(seed_means))
            worst_kind = min(kind_precisions, key=kind_precisions.__getitem__)
            texts = self.race.texts.get(method, self._interim_sizes[0])
            ranked = RankedMethod(
                method=method,
                worst_shortcut=worst_kind,
                precision=kind_precisions[worst_kind],
                mean=self._mean_precision(method, texts),
                standing=UNSOUND,  # unless it was in the race, whose gap then gives its standing
                passes=self._costs[method].passes or 0.0,
                work=work,
                inert=inert.get(method),
                seeds=len(self._seed_scores),
                examples=min(len(seed.kinds[:texts]) for seed in self._seed_scores.values()),
            )
            ranking.append(ranked.with_gap(self.race.gaps.get(method)))
        return best_first(ranking)

    def _inert_percentiles(self) -> dict[str, float]:
        """Returns how high each method ranks the inert word, as a mean over the seeds."""
        by_method = defaultdict(list)
        for tables, verification in self._explained:
            for method, percentile in inert_percentiles(tables, rows_in(verification.table())).items():
                by_method[method].append(percentile)
        return {method: float(np.mean(percentiles)) for method, percentiles in by_method.items()}

    def controls(self, method: str | None) -> list[ControlResult]:
        """Returns how each control did. It is beaten if the chosen `method` is shown to lead it by the margin."""
        results = []
        for control in self._controls:
            result = ControlResult(control=control, mean=self._mean_precision(control, self._interim_sizes[-1]))
            if method:
                lead = self._least_lead(method, control)
                result = replace(result, method=method, lead_low=lead, beaten=lead > self._margin)
            results.append(result)
        return results

    def _mean_precision(self, name: str, texts: int) -> float:
        """Returns a method's or control's precision on each seed's first `texts`, over the kinds and the seeds."""
        scores = scores_on_first_texts(list(self._seed_scores.values()), [name], texts)
        return float(scores.worst[0])

    def _least_lead(self, method: str, control: str) -> float:
        """Returns the lower confidence bound on the method's lead over the control.

        Any method could have been chosen, at any analysis, so they all share alpha.
        """
        alpha = ALPHA / len(self._interim_sizes) / len(self._work)
        scores = scores_on_first_texts(list(self._seed_scores.values()), [method, control], self.race.texts[method])
        return float(gap_bounds(scores, alpha).low[0, 1])

    def costs(self) -> list[MethodCost]:
        """Returns the skipped methods, and then the others from the costliest down, with what the race spent on each.

        Methods of one group share their passes, so a method is charged only for the texts that no costlier method of
        its group has explained.
        """
        costs = [cost for cost in self._costs.values() if cost.passes is None]
        all_texts = sum(len(seed.kinds) for seed in self._seed_scores.values())
        covered_texts: dict[str, int] = {}  # group: the most texts that a costlier method of it has explained
        for method, work in reversed(self._work.items()):
            group = parse_method(method).group
            explained = sum(len(seed.values[method]) for seed in self._seed_scores.values())
            covered = covered_texts.get(group, 0)
            spent = max(explained - covered, 0) * work
            whole = 0.0 if group in covered_texts else all_texts * work
            covered_texts[group] = max(covered, explained)
            cost = replace(self._costs[method], spent=spent, whole=whole)
            costs.append(cost.with_warning(self._warnings.get(method)))
        return costs


def _select_examples(values: RunValues, is_selected: np.ndarray) -> RunValues:
    """Returns the values of the selected examples. A method that stopped early has a shorter array."""
    selected: RunValues = {}
    for metric, by_method in values.items():
        selected[metric] = {}
        for method, method_values in by_method.items():
            selected[metric][method] = method_values[is_selected[: len(method_values)]]
    return selected
