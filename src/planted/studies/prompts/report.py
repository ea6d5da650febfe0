"""The study's page."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import in_words, pivot, pooled
from planted.studies.prompts.score import scored

_SHOWN = 3  # cases of each variant


def report(page: Page[Config, Any]) -> Files:
    scores, outcomes = pooled(page.table("prompts")), page.table("yield")
    findings, tables = list[str](), []
    for (model,), rows in grouped(scores, "model").items():
        findings += _worst(model, pooled(rows, metric="precision"))
        for metric, title, digits in ("precision", "Precision", 2), ("passes", "Passes for a case", 0):
            found, names = pooled(rows, metric=metric), (itemgetter("method"), itemgetter("shortcut"))
            tables.append(pivot(f"{title}: {model}", "Method", found, *names, digits=digits, counts=bool(digits)))
    for (model, variant), rows in grouped(outcomes, "model", "shortcut").items():
        kept = sum(row["cases"] for row in rows if row["outcome"] == "verified")
        if kept < page.config.examples * len(page.config.seeds):
            tried = sum(row["cases"] for row in rows)
            findings.append(
                f"{model}, {variant}: the answer rests on the planted sentence in only {kept} of {tried} cases."
            )
    findings += dict.fromkeys(note for run in page.runs for note in skipped_methods(run["model"], run["scores"]))
    page.latex(tables)
    examples = [example for run in page.first_runs for example in _examples(run)]
    return page.files("prompts.html", findings, tables=tables, outcomes=outcomes, examples=examples)


def _worst(model: str, rows: Rows) -> Iterator[str]:
    worst = [min(group, key=itemgetter("value")) for group in grouped(rows, "method").values()]
    for row in sorted(worst, key=lambda row: -row["value"]):
        where = "every variant" if row["value"] == 1 else f"its worst variant, {row['shortcut']}"
        yield f"{model}: {row['method']} has a precision of {in_words(row)} on {where}."


def _examples(run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for row in (row for row in scored(run) if row["example_id"] < _SHOWN):
        case, scaled = row["case"], np.array(row["scores"]) / (np.abs(row["scores"]).max() or 1)
        yield {
            "menu": {
                "Model": run["model"],
                "Variant": run["shortcut"],
                "Case": row["example_id"],
                "Method": row["method"],
            },
            "case": case,
            "sentences": list(zip(case.sentences, scaled.tolist(), case.truth, strict=True)),
        }
