"""The report on which faithfulness metric can be believed."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from planted.report.exports import to_latex
from planted.report.tables import in_words, pivot, pooled
from planted.studies.page import Page, unverified
from planted.studies.rationales.layout import FAITHFULNESS_NAMES, by_method, lacking
from planted.studies.tables import Rows, grouped

_EXAMPLES = {"telling": "where the host gives another label", "all": "all"}
_METHODS = {"independent": "without the metric's own perturbation", "all": "all"}


def write_validity(page: Page) -> None:
    judged, scores = pooled(page.table("metric_validity")), pooled(page.table("rationales"))
    findings: list[str] = []
    validity = []
    for (dataset, model), rows in grouped(judged, "dataset", "model").items():
        title = f"{model} on {dataset}"
        findings += _most_valid(title, pooled(rows, examples="telling", methods="independent", metric="auroc"))
        for examples, methods in ((examples, methods) for examples in _EXAMPLES for methods in _METHODS):
            own = pooled(rows, examples=examples, methods=methods)
            tables = [
                pivot(f"{name}: {title}", "Metric", pooled(own, metric=metric), _metric_name, itemgetter("shortcut"))
                for metric, name in (("auroc", "AUROC"), ("kendall_tau", "Kendall's tau"))
            ]
            validity.append(({"Model": title, "Examples": _EXAMPLES[examples], "Methods": _METHODS[methods]}, tables))
    methods_tables = [
        (
            {"Model": f"{model} on {dataset}", "Shortcut": shortcut, "Perturbation": perturbation},
            by_method(shortcut, rows, {"precision": "Precision"} | FAITHFULNESS_NAMES),
        )
        for (dataset, model, shortcut, perturbation), rows in grouped(
            scores, "dataset", "model", "shortcut", "perturbation"
        ).items()
    ]
    leading = validity[:: len(_EXAMPLES) * len(_METHODS)]
    page.downloads["tables.tex"] = to_latex([table.latex() for _, tables in leading for table in tables])
    findings = findings or [
        "No metric can be judged: that needs a verified run, on which some methods find and some miss."
    ]
    findings += dict.fromkeys(note for run in page.runs for note in lacking(page, run))
    page.write(
        "validity.html", findings + unverified(page.table("verification")), validity=validity, methods=methods_tables
    )


def _metric_name(row: dict[str, Any]) -> str:
    return f"{FAITHFULNESS_NAMES[row['method']]}, {row['perturbation']}"


def _most_valid(title: str, rows: Rows) -> Iterator[str]:
    worst = [min(own, key=itemgetter("value")) for own in grouped(rows, "method", "perturbation").values()]
    if worst:
        best, last = (pick(worst, key=itemgetter("value")) for pick in (max, min))
        chance = "" if best["low"] > 0.5 else " No metric is shown to beat chance on every shortcut."
        yield (
            f"{title}: on its worst shortcut, the highest AUROC is that of {_metric_name(best)}, {in_words(best)}, and "
            f"the lowest that of {_metric_name(last)}, {in_words(last)}.{chance}"
        )
