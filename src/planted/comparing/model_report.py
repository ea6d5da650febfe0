"""The part of the report that is about one model on one data set: its verdict, its tables and its figures."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from planted.comparing.caveats import drift_by_seed, qualified_verdict
from planted.comparing.deletion_scores import SHARES
from planted.comparing.results import UNSOUND, ModelResults, OpenedRun, seed_of
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.report import charts
from planted.report.tables import Table
from planted.store.runs import group_by

_LEGEND = ("best", "as good", "undecided", "worse", UNSOUND, "control")  # of the cost plot, in order
_CAPTIONS = {"precision": "Precision at k", "rank": "Mean rank", "placebo_percentile": "The placebo's percentile"}


class _Column(NamedTuple):
    """The scores that a column of a table shows."""

    shortcut: str
    seed: int | None  # None for the mean over the seeds


class ModelReport:
    """Lays out one model's results for the page. `runs` are those of this model and data set."""

    def __init__(self, results: ModelResults, runs: list[OpenedRun], config: Config | Compare) -> None:
        self.results = results
        self.runs = runs
        self.title = f"{results.model} on {results.dataset}"
        self.cost_figure = f"cost-{results.dataset}-{results.model}.svg"
        self.deletion_figure = f"deletion-{results.dataset}-{results.model}.svg"
        self.deletion = {result.method: result for result in results.deletion}
        self.verdict = qualified_verdict(results, config)
        self.costs = {cost.method: cost for cost in results.costs}

        ranked = [ranked.method for ranked in results.ranking]
        unranked = {score.method for score in results.scores}.difference(ranked)
        self.methods = ranked + sorted(unranked)  # the controls are among the unranked

        self._is_battery = config.battery is not None
        self._sample_sizes_vary = self._is_battery or (isinstance(config, Config) and bool(config.limits))
        self._scores = {(score.metric, score.shortcut, score.seed, score.method): score for score in results.scores}
        self.tables = self._score_tables()

    @property
    def has_scores(self) -> bool:
        return bool(self.tables["precision"].rows)

    def _score_tables(self) -> dict[str, Table]:
        """Returns the tables of the methods' precision, rank, precision in each seed, and placebo percentile."""
        with_placebo = {score.shortcut for score in self.results.scores if score.metric == "placebo_percentile"}
        shortcut_columns = {}
        seed_columns = {}
        placebo_columns = {}
        for verification in self.results.verifications:
            shortcut = str(verification.kind)
            seed = seed_of(verification)
            shortcut_columns[shortcut] = _Column(shortcut, None)
            seed_columns[f"{shortcut}, seed {seed}"] = _Column(shortcut, seed)
            if shortcut in with_placebo:
                placebo_columns[shortcut] = _Column(shortcut, None)
        return {
            "precision": self._table("precision", shortcut_columns),
            "rank": self._table("rank", shortcut_columns),
            "seeds": self._table("precision", seed_columns),
            "placebo": self._table("placebo_percentile", placebo_columns),
        }

    def _table(self, metric: str, columns: Mapping[str, _Column]) -> Table:
        """Returns a table of one metric, with a row for each method that has it. `columns` are keyed by heading."""
        measured = {score.method for score in self.results.scores if score.metric == metric}
        rows: dict[str, list[Any]] = {}
        for method in self.methods:
            if method in measured:
                rows[method] = [self._cell(metric, method, column) for column in columns.values()]
        caption = f"{_CAPTIONS[metric]} with 95% intervals: {self.title}."
        return Table(caption, "method", list(columns), rows, counts=self._sample_sizes_vary)

    def _cell(self, metric: str, method: str, column: _Column) -> dict[str, Any] | str:
        """Returns a score as a table's cell or, where there is none, the reason why."""
        score = self._scores.get((metric, column.shortcut, column.seed, method))
        if score is not None:
            return asdict(score)
        passed = []
        for verification in self.results.verifications:
            if verification.kind == column.shortcut and column.seed in (None, seed_of(verification)):
                passed.append(verification.verified)
        if all(passed):
            return "not run"
        return "no verified run" if any(passed) else "unverified"

    def figures(self) -> dict[str, str]:
        """Returns the SVG figures by their file names. There must be scores to draw."""
        figures = {f"precision-{self.results.dataset}-{self.results.model}.svg": self._heat_map()}
        if self.results.ranking:
            figures[self.cost_figure] = self._cost_plot()
        if self.results.deletion:
            figures[self.deletion_figure] = self._deletion_plot()
        return figures

    def _deletion_plot(self) -> str:
        curves = {result.method: result.probabilities for result in self.results.deletion}
        return charts.curve_plot(SHARES, curves, "top words deleted", "probability of the prediction")

    def _heat_map(self) -> str:
        """Draws the table of precisions, shaded by their values."""
        table = self.tables["precision"]
        values = []
        for cells in table.rows.values():
            values.append([cell["value"] if isinstance(cell, dict) else 0.0 for cell in cells])
        title = f"Precision: {self.title}"
        return charts.heat_map(title, list(table.rows), table.columns, np.array(values), table.texts())

    def _cost_plot(self) -> str:
        """Draws each method's precision against its cost, together with the strongest control's."""
        points = []
        for ranked in self.results.ranking:
            seeds = self._seed_precisions(ranked.method)
            points.append(charts.Point(ranked.method, ranked.work, ranked.score, ranked.standing, seeds))
        if self.results.controls:
            strongest = max(self.results.controls, key=lambda result: result.mean)
            seeds = self._seed_precisions(strongest.control)
            points.append(charts.Point(strongest.control, 0, strongest.mean, "control", seeds))
        y_label = "mean precision" if self._is_battery else "precision on the worst shortcut"
        return charts.cost_plot(points, _LEGEND, "cost, in predictions of the same text", y_label)

    def _seed_precisions(self, method: str) -> list[float]:
        """Returns a method's precision in each seed: its mean over a battery's kinds, or else its worst shortcut's."""
        scores = []
        for score in self.results.scores:
            if score.method == method and score.metric == "precision" and score.seed is not None:
                scores.append(score)
        precisions = []
        for seed_scores in group_by(scores, lambda score: score.seed).values():
            values = [score.value for score in seed_scores]
            precisions.append(float(np.mean(values)) if self._is_battery else min(values))
        return precisions

    @property
    def truncated_placebo_examples(self) -> int:
        """The most placebo examples of any one run that `max_length` has cut."""
        most = 0
        for run in self.runs:
            for attribution in run.placebo_attributions or ():
                most = max(most, attribution.record["truncated"])
        return most

    def first_verified_runs(self) -> dict[str, OpenedRun]:
        """Returns, for each shortcut or kind of rule, the first run in which it is verified."""
        first: dict[str, OpenedRun] = {}
        for verification in self.results.verifications:
            if not verification.verified:
                continue
            for run in self.runs:
                has_rule = self._is_battery or run.shortcut == verification.kind  # a battery's run has all kinds
                if has_rule and run.seed == seed_of(verification):
                    first.setdefault(str(verification.kind), run)
        return first

    def verdict_entry(self) -> dict[str, Any]:
        """Returns this model's entry of verdict.json. Its figures are the chosen method's, or else the best one's."""
        ranking = self.results.ranking
        featured = ranking[0] if ranking else None
        for ranked in ranking:
            if ranked.method == self.verdict.method:
                featured = ranked
        unverified = {}
        for verification in self.results.verifications:
            if not verification.verified:
                unverified[f"{verification.kind}, seed {seed_of(verification)}"] = verification.advice
        return {
            "dataset": self.results.dataset,
            "model": self.results.model,
            "architecture": self.runs[0].checkpoint.record["architecture"],
            "method": self.verdict.method,
            "precision": featured.precision if featured else None,
            "mean_precision": featured.mean if featured else None,
            "passes": featured.passes if featured else None,
            "work": featured.work if featured else None,
            "contenders": self.verdict.contenders,
            "fails_on": self.verdict.fails_on,
            "drift": drift_by_seed(self.results),
            "headline": self.verdict.headline,
            "details": self.verdict.details,
            "usage": self.verdict.usage,
            "runs": len(self.results.verifications),
            "unverified": unverified,
        }
