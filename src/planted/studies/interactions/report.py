"""The interaction study's report page."""

from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.verification import Verification, unverified_notes
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import Table, in_words, pivot, pooled
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.interactions.drawing import Drawing, draw_pairs
from planted.studies.interactions.records import extracted_pairs_in
from planted.studies.interactions.runs import InteractionRun

Menu = dict[str, Any]  # the choices in the page's menus that show a table or an example
MenuTable = tuple[Menu, Table]

# The heading of each metric's column.
_PLANTED_COLUMNS = {
    "precision": "Precision",
    "touches": "Touches both spans",
    "mistaken": "Additive pair first",
    "passes": "Passes",
}
_MASKING_COLUMNS_BY_FORM = {
    "plain": {
        "comprehensiveness": "AOPC comprehensiveness",
        "sufficiency": "AOPC sufficiency",
        "post_hoc_accuracy": "Post-hoc accuracy",
        "words": "Words",
        "overlap_precision": "Overlap precision",
        "overlap_recall": "Overlap recall",
        "highlight_precision": "Words that people highlighted",
        "highlight_recall": "Highlights found",
    },
    "normalised": {
        "comprehensiveness_normalised": "AOPC comprehensiveness",
        "sufficiency_normalised": "AOPC sufficiency",
        "post_hoc_accuracy_normalised": "Post-hoc accuracy",
    },
}
_PLANTED_DIGITS = 2
_MASKING_DIGITS = 3
_BREAKDOWN_KEYS = ("relation", "level", "label", "agreement")
_EXAMPLES_SHOWN = 8


@dataclass(frozen=True)
class ShownExample:
    """A sentence pair on the page, with a drawing of each method's best pairs."""

    menu: Menu
    predicted: str
    drawings: dict[str, Drawing]


def report(page: Page[Config, InteractionRun[Artifact]]) -> Files:
    """Returns the page and the list of findings, by file name."""
    scores = pooled(page.table("interactions"))
    verifications = [Verification.from_row(row) for row in page.table("verification")]
    annotator_tables = _annotator_tables(page.table("annotators"))

    findings = unverified_notes(verifications)
    planted_tables = []
    method_tables = []
    human_tables = []
    for (dataset, kind, model), rows in grouped(scores, "dataset", "shortcut", "model").items():
        title = f"{model} on {dataset}"
        if kind is None:
            findings.append(f"{title}, real pairs: {_real_pairs_finding(rows)}")
            method_tables += _method_tables(title, rows)
            human_tables += _human_tables(title, rows)
        else:
            findings.append(f"{title}, {kind}: {_planted_finding(rows)}")
            planted_tables.append(_score_table(f"{title}: {kind}", rows, _PLANTED_COLUMNS, _PLANTED_DIGITS))
    masking_tables = [table for _, table in method_tables + human_tables]
    page.latex(planted_tables + masking_tables + annotator_tables)

    examples = []
    for run in page.first_runs:
        findings += _run_notes(run)
        examples += _shown_examples(run)
    return page.files(
        "interactions.html",
        findings,
        verifications=verifications,
        planted_tables=planted_tables,
        method_tables=method_tables,
        human_tables=human_tables,
        annotator_tables=annotator_tables,
        examples=examples,
    )


def _planted_finding(rows: Rows) -> str:
    """Says which method finds a planted relation most often, and which most often names the additive pair instead."""
    precisions = pooled(rows, metric="precision")
    best = max(precisions, key=itemgetter("value"))
    finding = f"precision is highest for {best['method']}, at {in_words(best)}"
    close_methods = []
    for row in precisions:
        if row is not best and row["high"] >= best["value"]:
            close_methods.append(row["method"])
    if close_methods:
        finding += f", and not shown to be lower for {', '.join(close_methods)}"
    misled = max(pooled(rows, metric="mistaken"), key=itemgetter("value"))
    return f"{finding}. The additive pair comes first most often for {misled['method']}, at {in_words(misled)}."


def _real_pairs_finding(rows: Rows) -> str:
    """Gives the model's accuracy, and the method whose best three pairs are the most comprehensive for each word."""
    accuracy = pooled(rows, metric="accuracy")[0]
    comprehensiveness = pooled(rows, metric="comprehensiveness_normalised", top=3, label=None)
    best = max(comprehensiveness, key=itemgetter("value"))
    [baseline] = pooled(comprehensiveness, method="random-phrase")
    return (
        f"accuracy {in_words(accuracy)}. Normalised comprehensiveness at top 3 is highest for {best['method']}, "
        f"at {in_words(best, _MASKING_DIGITS)}; Random Phrase has {baseline['value']:.3f}."
    )


def _method_tables(title: str, rows: Rows) -> list[MenuTable]:
    """Returns a table of the methods' overall masking scores for each form of the metrics and number of top pairs."""
    overall_rows = pooled(rows, relation=None, level=None, label=None, agreement=None)
    method_rows = [row for row in overall_rows if row["top"] is not None]
    tables = []
    for form, columns in _MASKING_COLUMNS_BY_FORM.items():
        for (top,), top_rows in grouped(method_rows, "top").items():
            menu = {"Model": title, "Form": form, "Top": top}
            tables.append((menu, _score_table(f"{title}, top {top}", top_rows, columns, _MASKING_DIGITS)))
    return tables


def _human_tables(title: str, rows: Rows) -> list[MenuTable]:
    """Returns a table of the masking scores of SpanEx's relations for each form of the metrics and each breakdown."""
    rows_by_breakdown = _spanex_rows_by_breakdown(rows)
    tables = []
    for form, columns in _MASKING_COLUMNS_BY_FORM.items():
        for keys, breakdown_rows in rows_by_breakdown.items():
            menu = {"Model": title, "Form": form, "By": ", ".join(keys) or "nothing"}
            tables.append((menu, _score_table(title, breakdown_rows, columns, _MASKING_DIGITS)))
    return tables


def _spanex_rows_by_breakdown(rows: Rows) -> dict[tuple[str, ...], Rows]:
    """Groups the scores of SpanEx's relations by the keys that they are broken down by.

    Each group ends with the baselines' scores: by label if that is one of its keys, and otherwise overall.
    """
    groups: dict[tuple[str, ...], Rows] = {}
    overall_baselines = []
    baselines_by_label = []
    for row in rows:
        if row["method"] in ("human", "automatic"):
            groups.setdefault(_breakdown_keys(row), []).append(row)
        elif row["method"] in ("random-phrase", "part-phrase") and row["top"] is None:
            if row["label"] is None:
                overall_baselines.append(row)
            else:
                baselines_by_label.append(row)
    for keys, group in groups.items():
        group.extend(baselines_by_label if "label" in keys else overall_baselines)
    return groups


def _breakdown_keys(row: dict[str, Any]) -> tuple[str, ...]:
    """Returns the keys by which a score is broken down, which are none for an overall score."""
    return tuple(key for key in _BREAKDOWN_KEYS if row[key] is not None)


def _row_heading(row: dict[str, Any]) -> str:
    """Returns a score's method, followed by the values that it is broken down by, as in "human, Antonym"."""
    values = [str(row[key]) for key in _breakdown_keys(row)]
    return ", ".join([row["method"], *values])


def _score_table(title: str, rows: Rows, columns: dict[str, str], digits: int) -> Table:
    """Lays out scores with a row for each method, the random ones last. `columns` has the heading of each metric."""

    def sort_key(row: dict[str, Any]) -> tuple[bool, str]:
        return row["method"].startswith("random"), _row_heading(row)

    def column_heading(row: dict[str, Any]) -> str | None:
        return columns.get(row["metric"])

    sorted_rows = sorted(rows, key=sort_key)
    return pivot(title, "Method", sorted_rows, _row_heading, column_heading, list(columns.values()), digits)


def _annotator_tables(rows: Rows) -> list[Table]:
    """Returns a table of the annotators' agreement for each data set."""

    def row_heading(row: dict[str, Any]) -> str:
        return f"{row['level']}, {row['method']}"

    tables = []
    for (dataset,), dataset_rows in grouped(rows, "dataset").items():
        title = f"Annotators of {dataset}"
        tables.append(pivot(title, "Level, matching", dataset_rows, row_heading, itemgetter("metric")))
    return tables


def _run_title(run: InteractionRun[Artifact]) -> str:
    """Returns the name of a run on the page, such as "bert on snli, real pairs"."""
    source = "real" if run.shortcut is None else "planted"
    return f"{run.model} on {run.dataset}, {source} pairs"


def _run_notes(run: InteractionRun[Artifact]) -> list[str]:
    """Returns a sentence on each thing that a run left out: methods, the ends of long texts, and human relations."""
    title = _run_title(run)
    notes = list(skipped_methods(title, run.interactions))
    if run.perturbed is None:
        return notes
    truncated = run.perturbed.record.get("truncated")
    if truncated:
        notes.append(f"{title}: {truncated:,} example(s) were cut to 'max_length'.")
    lost_relations = run.perturbed.record.get("lost_relations")
    if lost_relations:
        notes.append(f"{title}: left out {lost_relations:,} human relation(s) that were cut, or hold no whole word.")
    return notes


def _shown_examples(run: InteractionRun[Artifact]) -> list[ShownExample]:
    """Returns a run's first examples, each with a drawing of every method's best pairs."""
    labels = run.interactions[0].record["labels"]
    first_extracted = []
    for artifact in run.interactions:
        first_extracted += extracted_pairs_in(artifact.table()[:_EXAMPLES_SHOWN])
    examples = []
    for example_id, by_method in group_by(first_extracted, attrgetter("example_id")).items():
        menu = {"Model": _run_title(run), "Example": example_id}
        drawings = {extracted.method: draw_pairs(extracted) for extracted in by_method}
        examples.append(ShownExample(menu, labels[by_method[0].predicted], drawings))
    return examples
