"""The prompt study's report page."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import Table, in_words, pivot, pooled
from planted.store.files import Artifact
from planted.studies.prompts.cases import Case
from planted.studies.prompts.runs import PromptRun
from planted.studies.prompts.score import explained_cases

_CASES_SHOWN = 3  # of each variant


@dataclass(frozen=True)
class ShownCase:
    """A case on the page, shaded by one method's scores."""

    menu: dict[str, Any]  # the choices in the page's menus that show it
    case: Case
    sentences: list[tuple[str, float, bool]]  # the text, its score from -1 to 1, and whether it gives the answer


def report(page: Page[Config, PromptRun[Artifact]]) -> Files:
    """Returns the page and the list of findings, by file name."""
    scores = pooled(page.table("prompts"))
    outcomes = page.table("yield")
    findings = []
    tables = []
    for (model,), rows in grouped(scores, "model").items():
        findings += _precision_findings(model, pooled(rows, metric="precision"))
        findings += [_gap_finding(model, row) for row in pooled(rows, metric="less_auto")]
        tables += _score_tables(model, rows)
    page.latex(tables)

    cases_wanted = page.config.examples * len(page.config.seeds)
    findings += _shortfall_findings(outcomes, cases_wanted)
    for run in page.runs:
        for note in skipped_methods(run.model, run.scores):
            if note not in findings:
                findings.append(note)

    examples = []
    for run in page.first_runs:
        examples += _shown_cases(run)
    return page.files("prompts.html", findings, tables=tables, outcomes=outcomes, examples=examples)


def _precision_findings(model: str, precisions: Rows) -> list[str]:
    """Returns a sentence on each method's precision on its worst variant, starting with the best method."""
    worst_rows = [min(rows, key=itemgetter("value")) for rows in grouped(precisions, "method").values()]
    findings = []
    for row in sorted(worst_rows, key=itemgetter("value"), reverse=True):
        variants = "every variant" if row["value"] == 1 else f"its worst variant, {row['shortcut']}"
        findings.append(f"{model}: {row['method']} has a precision of {in_words(row)} on {variants}.")
    return findings


def _gap_finding(model: str, gap: dict[str, Any]) -> str:
    """Says how a method compares with `auto` over all cases."""
    standing = "is not shown to differ from"
    if gap["high"] < 0:
        standing = "is worse than"
    elif gap["low"] > 0:
        standing = "is better than"
    return f"{model}: over all {gap['n']} cases, {gap['method']} {standing} auto, by {in_words(gap)}."


def _shortfall_findings(outcomes: Rows, cases_wanted: int) -> list[str]:
    """Returns a sentence for each model and variant of which fewer cases were verified than were wanted."""
    findings = []
    for (model, variant), rows in grouped(outcomes, "model", "shortcut").items():
        verified = sum(row["cases"] for row in rows if row["outcome"] == "verified")
        tried = sum(row["cases"] for row in rows)
        if verified < cases_wanted:
            findings.append(
                f"{model}, {variant}: the answer rests on the planted sentence in only {verified} of {tried} cases."
            )
    return findings


def _score_tables(model: str, rows: Rows) -> list[Table]:
    """Returns a table of precisions and one of passes, with a row for each method and a column for each variant."""
    method = itemgetter("method")
    variant = itemgetter("shortcut")
    precisions = pooled(rows, metric="precision")
    passes = pooled(rows, metric="passes")
    return [
        pivot(f"Precision: {model}", "Method", precisions, method, variant, digits=2, counts=True),
        pivot(f"Passes for a case: {model}", "Method", passes, method, variant, digits=0),
    ]


def _shown_cases(run: PromptRun[Artifact]) -> list[ShownCase]:
    """Returns a run's first cases, once for each method and control, with scores scaled to at most 1 in size."""
    shown = []
    for explained in explained_cases(run):
        case = explained.case
        explanation = explained.explanation
        if explanation.example_id >= _CASES_SHOWN:
            continue
        scores = np.array(explanation.scores)
        largest = np.abs(scores).max()
        if largest > 0:
            scores = scores / largest
        sentences = list(zip(case.sentences, scores.tolist(), case.truth, strict=True))
        menu = {
            "Model": run.model,
            "Variant": run.shortcut,
            "Case": explanation.example_id,
            "Method": explanation.method,
        }
        shown.append(ShownCase(menu, case, sentences))
    return shown
