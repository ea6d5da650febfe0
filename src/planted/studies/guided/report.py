"""The study's page."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from statistics import fmean
from typing import Any, get_args

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report import charts
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import Table, in_words, pivot, pooled
from planted.studies.guided.choice import AUGMENTATIONS, RULES
from planted.studies.guided.config import Guided, Remedy
from planted.studies.guided.gallery import cell_gallery, data_sheet
from planted.studies.guided.score import MEAN

RELIES = 0.1  # the accuracy that the unguided model must lose when the shortcut is randomised
GAIN = 0.01  # the least change that is called one
UNCHANGED = 0.05  # the most change in randomised accuracy at which the reliance counts as unchanged
_TRAINED = ("grad-l2-logit", "grad-l2-prob", "grad-l1-logit", "grad-l1-prob", "saliency")  # or their like
_KEYS = ("objective", "method", "metric")
_RULES = dict(zip(RULES, ("in-distribution accuracy", "shortcut-randomised accuracy"), strict=True))
_ACCURACY = {"accuracy": "In distribution", "accuracy_change": "Change"}
_ACCURACY |= {"randomised_accuracy": "Shortcut randomised", "randomised_accuracy_change": "Change, randomised"}
_SWEEP = _ACCURACY | {"importance_mass": "Importance mass", "dds": "DDS"}
_RELIANCE = {"foreground_accuracy": "Foreground only", "shortcut_accuracy": "Shortcut only"}


def report(page: Page[Config, Any]) -> Files:
    scores = grouped(page.table("guided"), "dataset", "shortcut", "model")
    findings: list[str] = []
    panels: Rows = []
    sweeps, galleries, sheets = [], {}, {}
    for (dataset, regime, model), runs in grouped(page.runs, "dataset", "shortcut", "model").items():
        rows, title = scores[dataset, regime, model], f"{model} on {dataset}, {regime}"
        findings.append(_reliance(title, pooled(rows, rule=RULES[0], objective="none")))
        for rule, name in _RULES.items():
            chosen, figure = _chosen(rows, rule), f"gains-{dataset}-{regime}-{model}-{rule}.svg"
            page.downloads[figure] = _gains(chosen)
            words, cosmetic = [*_in_words(chosen, len(page.config.seeds))], dict(_cosmetic(chosen))
            lead = f"{title}, with lambda chosen by {name}:"
            if rule == RULES[1] and words:  # by the other rule, the less guidance the better
                words += _at_the_edge(chosen, page.config.guided)
                findings.append(" ".join([lead, *words]))
            if cosmetic:
                findings.append(
                    f"{lead} under {', '.join(cosmetic)} the maps look better, and the reliance is unchanged."
                )
            words += (
                f"Under {key} the reliance is unchanged, and yet the mass rose: {how}." for key, how in cosmetic.items()
            )
            menu = {"Model": title, "Lambda chosen by": name}
            panels.append({"menu": menu, "axes": _axes(chosen, regime), "figure": figure, "words": words})
        swept = [row for row in rows if row["rule"] is None and row["method"] in (None, MEAN)]
        sweeps.append(
            ({"Model": title}, _table(title, swept, lambda row: _SWEEP.get(row["metric"]), [*_SWEEP.values()]))
        )
        galleries[title] = cell_gallery(runs)
        record = runs[0]["evaluation"].record
        findings += skipped_methods(title, [runs[0]["evaluation"]])
        if "tokens" not in record:
            sheets[f"{dataset}, {regime}"] = data_sheet(runs[0]["split"])
    axes = [(table, ", ".join(panel["menu"].values())) for panel in panels for table in panel["axes"]]
    page.latex(replace(table, title=f"{table.title}: {menu}") for table, menu in axes)
    return page.files("guided.html", findings, panels=panels, sweeps=sweeps, galleries=galleries, sheets=sheets)


def _chosen(rows: Rows, rule: str) -> Rows:
    """The seeds share their test examples, so that their range says nothing of those. `floor` allows for both."""
    seeds = grouped((row for row in rows if row["rule"] == rule and row["seed"] is not None), *_KEYS)
    return [
        row | {"floor": min(row["low"], fmean(each["low"] for each in seeds[itemgetter(*_KEYS)(row)]))}
        for row in pooled(rows, rule=rule)
    ]


def _table(title: str, rows: Rows, column: Callable[[dict[str, Any]], str | None], order: list[str]) -> Table:
    def name(row: dict[str, Any]) -> str:
        return row["objective"] + (f", λ = {row['lambda']:g}" if row["lambda"] else "")

    return pivot(title, "Objective", rows, name, column, order, 3)


def _axes(rows: Rows, regime: str) -> list[Table]:
    if regime == "token":  # a lone token is one input for each class, and its accuracy a matter of luck
        rows = [row for row in rows if row["metric"] != "shortcut_accuracy"]
    methods = [*sorted({row["method"] for row in rows} - {None, MEAN, "uniform"}), MEAN, "uniform"]
    tables = [
        _table("Accuracy", rows, lambda row: _ACCURACY.get(row["metric"]), list(_ACCURACY.values())),
        _table("Reliance", rows, lambda row: _RELIANCE.get(row["metric"]), list(_RELIANCE.values())),
    ]
    titles = {"importance_mass": "Plausibility: importance mass on the rationale"}
    titles |= {"cue_ratio": "Plausibility: the cue's mass over its share of the tokens", "dds": "Fidelity: DDS"}
    tables += [
        _table(title, pooled(rows, metric=metric), itemgetter("method"), methods) for metric, title in titles.items()
    ]
    return [table for table in tables if table.rows]


def _changes(rows: Rows) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """Each objective's gain in importance mass, and in accuracy with the shortcut randomised."""
    robustness = {row["objective"]: row for row in pooled(rows, metric="randomised_accuracy_change")}
    masses = pooled(rows, metric="importance_mass_change", method=MEAN)
    return {row["objective"]: (row, robustness[row["objective"]]) for row in masses if row["objective"] != "none"}


def _gains(rows: Rows) -> str:
    points = [
        charts.Point(name, mass["value"], robust["value"], _family(name))
        for name, (mass, robust) in _changes(rows).items()
    ]
    kinds = ["both", "augmentation", "attribution", "repair"]
    return charts.gain_plot(points, kinds, "importance mass gained", "shortcut-randomised accuracy gained")


def _family(objective: str) -> str:
    if objective in get_args(Remedy):
        return "repair"
    return "both" if objective == "visfis" else "augmentation" if objective in AUGMENTATIONS else "attribution"


def _reliance(title: str, rows: Rows) -> str:
    usual, randomised = (pooled(rows, metric=metric)[0]["value"] for metric in ("accuracy", "randomised_accuracy"))
    verdict = (
        "It relies on it." if usual - randomised >= RELIES else "That is under 10 points: there is little to mend."
    )
    return f"{title}: unguided, accuracy goes from {usual:.3f} to {randomised:.3f} with the cue randomised. {verdict}"


def _gained(row: dict[str, Any]) -> bool:
    return row["value"] >= GAIN and row["floor"] > 0


def _in_words(rows: Rows, seeds: int = 1) -> Iterator[str]:
    changes = _changes(rows)
    if mended := {name: robust for name, (_, robust) in changes.items() if _gained(robust)}:
        best = max(mended, key=lambda name: mended[name]["value"])
        gain = in_words(mended[best], 3).replace("(", "(over the seeds, " if seeds > 1 else "(")
        yield f"The behaviour improved under {', '.join(mended)}; most under {best}, by {gain}."
    elif changes:
        yield "No objective is shown to improve the behaviour."


def _cosmetic(rows: Rows) -> Iterator[tuple[str, str]]:
    """Objectives that left the reliance as it was, with the maps that look better all the same."""
    for name, (_, robust) in _changes(rows).items():
        masses = pooled(rows, objective=name, metric="importance_mass_change")
        better = [row for row in masses if row["method"] != MEAN and _gained(row)]
        if better and not _gained(robust) and max(robust["high"], -robust["low"]) <= UNCHANGED:
            said = (
                f"{row['method']}{' (trained)' * (row['method'] in _TRAINED)} {row['value']:+.2f}" for row in better
            )
            yield name, ", ".join(said)


def _at_the_edge(rows: Rows, options: Guided) -> Iterator[str]:
    chosen = {row["objective"]: row["lambda"] for row in rows if row["lambda"]}
    grids = {name: options.lambdas_of(name) for name in chosen}
    if edge := [f"{name} ({value:g})" for name, value in chosen.items() if value not in grids[name][1:-1]]:
        yield f"Lambda is at the edge of its grid for {', '.join(edge)}, so a better one may lie beyond it."
