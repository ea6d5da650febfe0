"""The study's page on which faithfulness metric can be believed."""

from collections.abc import Iterator
from itertools import product
from operator import itemgetter
from typing import Any

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.verification import Verification, unverified_notes
from planted.report.page import Files, Page
from planted.report.tables import Table, in_words, pivot, pooled
from planted.store.files import Artifact
from planted.studies.rationales.records import ValidityRun
from planted.studies.rationales.report_parts import FAITHFULNESS_TITLES, method_table, run_warnings

Menu = dict[str, str]  # the choices that bring up a panel of the page

# The menus' texts for the subsets on which a metric is judged. The first of each is the main view.
_EXAMPLE_SUBSETS = {"telling": "where the shortcut decides the prediction", "all": "all"}
_METHOD_SUBSETS = {"independent": "without the metric's own perturbation", "all": "all"}
_STATISTIC_TITLES = {"auroc": "AUROC", "kendall_tau": "Kendall's tau"}
_METRICS_THAT_KNOW_K = ("comprehensiveness", "sufficiency")  # k is the number of planted words
_NOTHING_TO_JUDGE = "No metric can be judged: that needs a verified run, on which some methods find and some miss."


def validity_report(page: Page[Config, ValidityRun[Artifact]]) -> Files:
    """Returns the files of the page."""
    validity_estimates = pooled(page.table("metric_validity"))
    method_estimates = pooled(page.table("rationales"))

    findings: list[str] = []
    validity_panels = []
    main_tables = []
    for (dataset, model), rows in grouped(validity_estimates, "dataset", "model").items():
        title = f"{model} on {dataset}"
        findings.extend(_metric_rankings(title, rows))
        panels = _validity_panels(title, rows)
        validity_panels.extend(panels)
        _, tables = panels[0]
        main_tables.extend(tables)
    page.latex(main_tables)

    if not findings:
        findings.append(_NOTHING_TO_JUDGE)
    for run in page.runs:
        for warning in run_warnings(run):
            if warning not in findings:  # a model's seeds often give the same
                findings.append(warning)
    verifications = [Verification.from_row(row) for row in page.table("verification")]
    findings.extend(unverified_notes(verifications))
    return page.files("validity.html", findings, validity=validity_panels, methods=_method_panels(method_estimates))


def _validity_panels(title: str, rows: Rows) -> list[tuple[Menu, list[Table]]]:
    """Returns one model's tables of AUROC and tau for each subset of examples and methods, with the main view first."""
    panels = []
    for examples, methods in product(_EXAMPLE_SUBSETS, _METHOD_SUBSETS):
        tables = []
        for statistic, statistic_title in _STATISTIC_TITLES.items():
            estimates = pooled(rows, examples=examples, methods=methods, metric=statistic)
            table_title = f"{statistic_title}: {title}"
            tables.append(pivot(table_title, "Metric", estimates, row=_judged_metric, column=itemgetter("shortcut")))
        menu = {"Model": title, "Examples": _EXAMPLE_SUBSETS[examples], "Methods": _METHOD_SUBSETS[methods]}
        panels.append((menu, tables))
    return panels


def _judged_metric(row: dict[str, Any]) -> str:
    """Returns the title of the faithfulness metric that a row judges, with its perturbation."""
    return f"{FAITHFULNESS_TITLES[row['method']]}, {row['perturbation']}"


def _method_panels(estimates: Rows) -> list[tuple[Menu, Table]]:
    """Returns a table of the methods' precision and faithfulness for each model, shortcut and perturbation."""
    metric_titles = {"precision": "Precision"} | FAITHFULNESS_TITLES
    groups = grouped(estimates, "dataset", "model", "shortcut", "perturbation")
    panels = []
    for (dataset, model, shortcut, perturbation), rows in groups.items():
        menu = {"Model": f"{model} on {dataset}", "Shortcut": shortcut, "Perturbation": perturbation}
        panels.append((menu, method_table(shortcut, rows, metric_titles)))
    return panels


def _metric_rankings(title: str, rows: Rows) -> Iterator[str]:
    """Yields, for each shortcut, a finding that ranks the metrics by AUROC: in the main view, and under deletion.

    Deletion is the perturbation that ERASER uses.
    """
    aurocs = pooled(rows, examples="telling", methods="independent", metric="auroc", perturbation="delete")
    for (shortcut,), estimates in grouped(aurocs, "shortcut").items():
        k_known = []
        k_unknown = []
        for estimate in sorted(estimates, key=itemgetter("value"), reverse=True):
            entry = f"{FAITHFULNESS_TITLES[estimate['method']]} {in_words(estimate)}"
            if estimate["method"] in _METRICS_THAT_KNOW_K:
                k_known.append(entry)
            else:
                k_unknown.append(entry)
        yield f"{title}, {shortcut}, AUROC. With k known: {', '.join(k_known)}. With k unknown: {', '.join(k_unknown)}."
