"""The study's page."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from planted.comparing.controls import CONTROLS
from planted.comparing.examples import browser_run
from planted.comparing.kinds import KINDS
from planted.comparing.verdict import verdict
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.metrics.grouping import Rows, grouped
from planted.report import charts
from planted.report.page import Files, Page
from planted.report.tables import Table
from planted.report.tables import pooled as pooled_rows

_STANDINGS = ("best", "as good", "undecided", "worse", "unsound", "control")
_FLATTERED = "These kinds favour occlusion and, with new tokens, methods that react to novelty. The battery does not."
_CAPTIONS = {"precision": "Precision at k", "rank": "Mean rank", "placebo_percentile": "The placebo's percentile"}


class Cell:
    """Everything about one data set and model."""

    def __init__(self, dataset: str, model: str, tables: dict[str, Rows], config: Config | Compare) -> None:
        cell = {
            name: [row for row in rows if (row["dataset"], row["model"]) == (dataset, model)]
            for name, rows in tables.items()
        }
        self.dataset, self.model, self.title = dataset, model, f"{model} on {dataset}"
        self.verification, self.controls = cell["verification"], cell.get("controls", [])
        self.limited = isinstance(config, Compare) or bool(config.battery or config.limits)
        self.ranking = {row["method"]: row for row in cell["ranking"]}
        singles = [row for row in cell["shortcuts"] if row["seed"] is not None]
        self.methods = list(dict.fromkeys([*self.ranking, *sorted(row["method"] for row in singles)]))
        self.verified = {(run["shortcut"], run["seed"]) for run in self.verification if run["verified"]}
        precisions = [row for row in singles if row["metric"] == "precision"]
        self.costs = {row["method"]: row for row in cell["costs"]}
        self._by_seed = grouped(precisions, "method", "seed")
        self._summary = np.mean if config.battery else np.min
        if isinstance(config, Config) and not config.battery:
            limits = self._limits(precisions, [shortcut.name for shortcut in config.shortcuts])
            self.verdict = verdict(cell["ranking"], self.verification, [*limits, _FLATTERED])
        else:
            by_kind = grouped(pooled_rows(cell["shortcuts"], metric="precision"), "method")
            kinds = {name: {row["shortcut"]: row["value"] for row in rows} for (name,), rows in by_kind.items()}
            notes, objection = list(self._notes(config)), self._objection(config)
            self.verdict = verdict(cell["ranking"], self.verification, notes, objection, kinds)
        self.cost_figure = f"cost-{dataset}-{model}.svg"
        self._scores: dict[tuple[Any, ...], Any] = {
            (row["metric"], row["shortcut"], row["seed"], row["method"]): row for row in cell["shortcuts"]
        }
        pooled = {run["shortcut"]: (run["shortcut"], None) for run in self.verification}
        seeds = {f"{run['shortcut']}, seed {run['seed']}": (run["shortcut"], run["seed"]) for run in self.verification}
        probed = {shortcut for metric, shortcut, _, _ in self._scores if metric == "placebo_percentile"}
        self.grids = {
            "precision": self._grid("precision", pooled),
            "rank": self._grid("rank", pooled),
            "seeds": self._grid("precision", seeds),
            "placebo": self._grid("placebo_percentile", {name: pooled[name] for name in pooled if name in probed}),
        }

    def _objection(self, config: Config | Compare) -> str | None:
        drift = max(run.get("drift", 0) for run in self.verification)
        if isinstance(config, Compare) and drift > config.max_drift:
            return f"a copy drifted by {drift:.1%}, and the limit is {config.max_drift:.0%}"
        unbeaten = [row["control"] for row in self.controls if row["beaten"] is False]
        return f"a cheating control is not clearly beaten ({', '.join(unbeaten)})" if unbeaten else None

    def _notes(self, config: Config | Compare) -> Iterator[str]:
        if drifts := [run["drift"] for run in self.verification if "drift" in run]:
            yield (
                f"This was measured on copies of the model. Their drift, the share of changed predictions with each "
                f"class counting alike, is {min(drifts):.1%} to {max(drifts):.1%}."
            )
        if self.verified and not {"any_of", "vote"} & {kind for kind, _ in self.verified}:
            yield "No kind with redundant causes was scored, which flatters occlusion."
        if config.battery and config.battery.kinds and any(row["beaten"] is False for row in self.controls):
            yield "With few 'kinds', the word list may be too good to beat. Leave that key out."
        if config.battery and self.ranking:
            yield f"Texts were cut to {config.battery.words} words. On longer ones, precision and costs may differ."
        spent, whole = (sum(row[key] or 0 for row in self.costs.values()) for key in ("spent", "whole"))
        if spent < whole:
            yield f"The race spent {spent / whole:.0%} of the passes that all methods on all texts would take."

    def _limits(self, precisions: Rows, shortcuts: list[str]) -> Iterator[str]:
        ran = {row["shortcut"] for row in precisions} | {
            run["shortcut"] for run in self.verification if not run["verified"]
        }
        if self.methods and (absent := [name for name in shortcuts if name not in ran]):
            yield f"The 'limits' leave out {', '.join(absent)}, on which the methods may rank differently."
        if unranked := [method for method in self.methods if method not in self.ranking]:
            yield f"Not ranked, for lack of verified runs that they share with the rest: {', '.join(unranked)}."
        ranked = [row["n"] for row in precisions if row["method"] in self.ranking]
        if len(set(ranked)) > 1 or len(ranked) < len(self.ranking) * len(self.verified):
            yield (
                f"Under the 'limits', methods are compared on the seeds and examples that they all have: as few as "
                f"{min(row['examples'] for row in self.ranking.values())} in a run. "
                "The table of scores uses all that each has."
            )

    def _grid(self, metric: str, columns: dict[str, Any]) -> Table:
        def cell(method: str, shortcut: str, seed: int | None) -> Any:
            runs = (run for run in self.verification if run["shortcut"] == shortcut and seed in (None, run["seed"]))
            passed = [run["verified"] for run in runs]
            reason = "not run" if all(passed) else "no verified run" if any(passed) else "unverified"
            return self._scores.get((metric, shortcut, seed, method), reason)

        measured = {method for kind, _, _, method in self._scores if kind == metric}
        methods = [method for method in self.methods if method in measured]
        rows = {method: [cell(method, *key) for key in columns.values()] for method in methods}
        return Table(
            f"{_CAPTIONS[metric]} with 95% intervals: {self.title}.",
            "method",
            list(columns),
            rows,
            counts=self.limited,
        )

    def figures(self) -> dict[str, str]:
        grid = self.grids["precision"]
        values = np.array(
            [[cell["value"] if isinstance(cell, dict) else 0.0 for cell in row] for row in grid.rows.values()]
        )
        title = f"Precision: {self.title}"
        heat_map = charts.heat_map(title, list(grid.rows), grid.columns, values, grid.texts())
        figures = {f"precision-{self.dataset}-{self.model}.svg": heat_map}
        key, words = ("mean", "mean precision") if self.controls else ("precision", "precision on the worst shortcut")
        strongest = max(self.controls, key=lambda row: row["mean"], default={}).get("control")
        places = [(name, row["passes"], row[key], row["standing"]) for name, row in self.ranking.items()]
        places += [(row["control"], 0, row["mean"], "control") for row in self.controls if row["control"] == strongest]
        if self.ranking:
            points = [charts.Point(*place, self._seeds(place[0])) for place in places]
            figures[self.cost_figure] = charts.cost_plot(points, _STANDINGS, "model passes for one text", words)
        return figures

    def _seeds(self, method: str) -> list[float]:
        runs = (rows for (name, _), rows in self._by_seed.items() if name == method)
        return [float(self._summary([row["value"] for row in rows])) for rows in runs]


def report(page: Page[Config, Any] | Page[Compare, Any]) -> Files:
    runs = page.runs
    tables = {name: page.table(name) for name in page.tables}
    cells = [
        Cell(dataset, model, tables, page.config)
        for dataset, model in dict.fromkeys((run["dataset"], run["model"]) for run in runs)
    ]
    scored = [cell for cell in cells if cell.grids["precision"].rows]
    corpora = {run["dataset"]: run["corpus"].record for run in runs}

    page.latex([cell.grids["precision"] for cell in scored], "precision.tex")
    for cell in scored:
        page.downloads |= cell.figures()
    shown = [(cell, name, run) for cell in scored for name, run in _first_verified(cell, runs).items()]
    browser = [
        {"model": cell.title, **browser_run(run, name, cell.methods, page.config.level, len(shown))}
        for cell, name, run in shown
    ]
    browser = [run for run in browser if run["examples"]]
    verdicts = {"verdict.json": json.dumps([_summary(cell, runs) for cell in cells], indent=1) + "\n"}
    findings = [f"{cell.title}: {cell.verdict.headline}." for cell in cells]
    values = {"cells": cells, "verification": tables["verification"], "corpora": corpora, "browser": browser}
    values["cut_probes"] = {cell.title: _cut_probes(_runs_of(cell, runs)) for cell in scored}
    return page.files("shortcuts.html", findings, shade=charts.shade, kinds=KINDS, cheats=CONTROLS, **values) | verdicts


def _runs_of(cell: Cell, runs: Rows) -> Rows:
    return [run for run in runs if (run["dataset"], run["model"]) == (cell.dataset, cell.model)]


def _cut_probes(runs: Rows) -> int:
    """The most placebo examples of one run that `max_length` has cut."""
    files = (file for run in runs for file in run.get("placebo_attributions", ()))
    return max((file.record["truncated"] for file in files), default=0)


def _first_verified(cell: Cell, runs: Rows) -> dict[str, dict[str, Any]]:
    first: dict[str, dict[str, Any]] = {}
    for row, run in product(cell.verification, _runs_of(cell, runs)):
        holds = run["shortcut"] == row["shortcut"] or "holds" in row  # a battery's run holds all kinds
        if row["verified"] and holds and run["seed"] == row["seed"]:
            first.setdefault(row["shortcut"], run)
    return first


def _summary(cell: Cell, runs: Rows) -> dict[str, Any]:
    chosen = cell.ranking.get(cell.verdict.method or next(iter(cell.ranking), ""), {})
    return {
        "dataset": cell.dataset,
        "model": cell.model,
        "architecture": _runs_of(cell, runs)[0]["checkpoint"].record["architecture"],
        "method": cell.verdict.method,
        "precision": chosen.get("precision"),
        "mean_precision": chosen.get("mean"),
        "passes": chosen.get("passes"),
        "contenders": cell.verdict.contenders,
        "fails_on": cell.verdict.fails_on,
        "drift": {run["seed"]: run["drift"] for run in cell.verification if "drift" in run},
        "headline": cell.verdict.headline,
        "details": cell.verdict.details,
        "runs": len(cell.verification),
        "unverified": {
            f"{run['shortcut']}, seed {run['seed']}": run["advice"] for run in cell.verification if not run["verified"]
        },
    }
