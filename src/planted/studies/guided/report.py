"""The study's page."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, get_args

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report import charts
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import Table, pivot, pooled
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.guided.choice import AUGMENTATIONS, IN_DISTRIBUTION, RANDOMISED, RULES
from planted.studies.guided.config import Remedy
from planted.studies.guided.findings import (
    behaviour_sentence,
    changes_by_objective,
    chosen_estimates,
    cosmetic_gains,
    grid_edge_sentence,
    reliance_sentence,
)
from planted.studies.guided.gallery import data_sheet, gallery_data
from planted.studies.guided.runs import GuidedRun, is_on_images
from planted.studies.guided.score import MEAN

_RULE_TITLES = {IN_DISTRIBUTION: "in-distribution accuracy", RANDOMISED: "shortcut-randomised accuracy"}
# The titles of the tables' columns, by metric.
_ACCURACY_COLUMNS = {
    "accuracy": "In distribution",
    "accuracy_change": "Change",
    "randomised_accuracy": "Shortcut randomised",
    "randomised_accuracy_change": "Change, randomised",
}
_RELIANCE_COLUMNS = {"foreground_accuracy": "Foreground only", "shortcut_accuracy": "Shortcut only"}
_SWEEP_COLUMNS = _ACCURACY_COLUMNS | {"importance_mass": "Importance mass", "dds": "DDS"}
# The titles of the tables that have a column for each method, by metric.
_EXPLANATION_TABLES = {
    "importance_mass": "Plausibility: importance mass on the rationale",
    "cue_ratio": "Plausibility: the cue's mass over its share of the tokens",
    "dds": "Fidelity: DDS",
}
_OBJECTIVE_KINDS = ["both", "augmentation", "attribution", "repair"]  # in the chart's legend


@dataclass(frozen=True)
class _Panel:
    """One model's results, with lambda chosen by one rule."""

    menu: dict[str, str]  # the choices that bring it up
    sentences: list[str]
    chart: str  # the name of its file among the page's downloads
    tables: list[Table]


def report(page: Page[Config, GuidedRun[Artifact]]) -> Files:
    """Returns the files of the study's page."""
    rows_by_key = grouped(page.table("guided"), "dataset", "shortcut", "model")
    runs_by_key = group_by(page.runs, lambda run: (run.dataset, run.shortcut, run.model))
    findings = []
    panels = []
    sweeps = []
    galleries = {}
    sheets = {}
    for (dataset, regime, model), runs in runs_by_key.items():
        rows = rows_by_key[dataset, regime, model]
        title = f"{model} on {dataset}, {regime}"
        findings.append(reliance_sentence(title, rows))
        for rule in RULES:
            estimates = chosen_estimates(rows, rule)
            chart = f"gains-{dataset}-{regime}-{model}-{rule}.svg"
            page.downloads[chart] = _gain_chart(estimates)
            sentences, rule_findings = _conclusions(title, estimates, rule, page.config)
            findings.extend(rule_findings)
            menu = {"Model": title, "Lambda chosen by": _RULE_TITLES[rule]}
            panels.append(_Panel(menu, sentences, chart, _result_tables(estimates, regime)))
        findings.extend(skipped_methods(title, [runs[0].evaluation]))

        sweep_rows = [row for row in rows if row["rule"] is None and row["method"] in (None, MEAN)]
        sweeps.append(({"Model": title}, _metric_table(title, sweep_rows, _SWEEP_COLUMNS)))
        galleries[title] = gallery_data(runs)
        if is_on_images(runs[0]):
            sheets[f"{dataset}, {regime}"] = data_sheet(runs[0].split)

    page.latex(_tables_for_latex(panels))
    return page.files("guided.html", findings, panels=panels, sweeps=sweeps, galleries=galleries, sheets=sheets)


def _conclusions(title: str, estimates: Rows, rule: str, config: Config) -> tuple[list[str], list[str]]:
    """Returns what one rule's choice of lambda achieved: as sentences for its panel, and as findings for the page."""
    lead = f"{title}, with lambda chosen by {_RULE_TITLES[rule]}:"
    sentences = []
    findings = []
    behaviour = behaviour_sentence(estimates, len(config.seeds))
    if behaviour:
        sentences.append(behaviour)
    # In-distribution accuracy favours the least guidance, so its choice at the grid's edge is no news.
    if behaviour and rule == RANDOMISED:
        grid_edge = grid_edge_sentence(estimates, config.guided)
        if grid_edge:
            sentences.append(grid_edge)
        findings.append(" ".join([lead, *sentences]))

    cosmetic = cosmetic_gains(estimates)
    if cosmetic:
        findings.append(f"{lead} under {', '.join(cosmetic)} the maps look better, and the reliance is unchanged.")
    for objective, gains in cosmetic.items():
        sentences.append(f"Under {objective} the reliance is unchanged, and yet the mass rose: {gains}.")
    return sentences, findings


def _result_tables(estimates: Rows, regime: str | None) -> list[Table]:
    """Returns the tables of accuracy, reliance, plausibility and fidelity, without any that would be empty."""
    if regime == "token":  # a lone token is one input for each class, and its accuracy a matter of luck
        estimates = [row for row in estimates if row["metric"] != "shortcut_accuracy"]
    tables = [
        _metric_table("Accuracy", estimates, _ACCURACY_COLUMNS),
        _metric_table("Reliance", estimates, _RELIANCE_COLUMNS),
    ]
    methods = {row["method"] for row in estimates} - {None, MEAN, "uniform"}
    method_order = [*sorted(methods), MEAN, "uniform"]
    for metric, title in _EXPLANATION_TABLES.items():
        tables.append(_objective_table(title, pooled(estimates, metric=metric), itemgetter("method"), method_order))
    return [table for table in tables if table.rows]


def _metric_table(title: str, rows: Rows, columns: dict[str, str]) -> Table:
    """Returns a table with a row for each objective and lambda, and a column for each metric that `columns` names."""
    return _objective_table(title, rows, lambda row: columns.get(row["metric"]), list(columns.values()))


def _objective_table(
    title: str, rows: Rows, column_of: Callable[[dict[str, Any]], str | None], column_order: list[str]
) -> Table:
    """Returns a table with a row for each objective and lambda. A row for which `column_of` gives None is left out."""
    return pivot(title, "Objective", rows, _objective_title, column_of, column_order, digits=3)


def _objective_title(row: dict[str, Any]) -> str:
    if row["lambda"]:
        return f"{row['objective']}, λ = {row['lambda']:g}"
    return row["objective"]


def _tables_for_latex(panels: list[_Panel]) -> list[Table]:
    """Returns the tables of all panels, each with its panel's menu choices in its title."""
    tables = []
    for panel in panels:
        choices = ", ".join(panel.menu.values())
        for table in panel.tables:
            tables.append(replace(table, title=f"{table.title}: {choices}"))
    return tables


def _gain_chart(estimates: Rows) -> str:
    """Returns an SVG chart of each objective's gain in randomised accuracy against its gain in importance mass."""
    points = []
    for objective, changes in changes_by_objective(estimates).items():
        mass_gain = changes.importance_mass["value"]
        accuracy_gain = changes.randomised_accuracy["value"]
        points.append(charts.Point(objective, mass_gain, accuracy_gain, _objective_kind(objective)))
    return charts.gain_plot(points, _OBJECTIVE_KINDS, "importance mass gained", "shortcut-randomised accuracy gained")


def _objective_kind(objective: str) -> str:
    """Returns whether an objective is a repair, augments the data, constrains attributions, or does both."""
    if objective in get_args(Remedy):
        return "repair"
    if objective == "visfis":
        return "both"
    if objective in AUGMENTATIONS:
        return "augmentation"
    return "attribution"
