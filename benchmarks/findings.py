"""Prints the table, and draws the chart, with which a study's page in docs/findings opens.

    python benchmarks/findings.py PAGE REPORT CHART.png

PAGE is rationales, metric_validity, interactions, prompts, reasoning or shortcuts. REPORT is its experiment's folder.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

COLUMNS = 3  # of panels


@dataclass(frozen=True)
class Page:
    """Which estimates a page shows. The chart has a panel for each value of `panel`, and shows the first metric."""

    query: str
    panel: str
    metrics: list[str]
    axis: str
    parts: tuple[str, ...] = ()  # columns by whose values the first metric is also printed


PAGES = {
    "rationales": Page(
        "method.notna()",
        "dataset",
        [
            "comprehensiveness_aopc",
            "sufficiency_aopc",
            "comprehensiveness",
            "sufficiency",
            "dds",
            "auprc",
            "average_precision",
            "token_f1",
            "iou_f1",
        ],
        "Fall in probability without the top words (AOPC)",
    ),
    "metric_validity": Page(
        "perturbation == 'delete' and examples == 'telling' and methods == 'independent'",
        "shortcut",
        ["auroc"],
        "AUROC: how often a metric prefers an explanation that found the planted words",
    ),
    "interactions": Page(
        "top == 3 and label.isna()",
        "dataset",
        ["comprehensiveness_normalised", "comprehensiveness", "sufficiency", "words", "highlight_precision"],
        "Fall in probability for each word of the top three pairs that is masked",
    ),
    "prompts": Page("shortcut.notna()", "shortcut", ["precision", "passes"], "Share of the planted sentences on top"),
    "reasoning": Page(
        "level.notna() and hinted.isna() and family.isna() and length.isna() and case.isna() and other.isna()",
        "level",
        ["auroc", "called_faithful"],
        "AUROC: how often a faithful chain or step scores above an unfaithful one",
        parts=("case", "length"),
    ),
    "shortcuts": Page("shortcut.notna()", "shortcut", ["precision"], "Share of the planted words on top"),
}


def chart(estimates: pd.DataFrame, page: Page) -> Figure:
    """Draws each method's estimate with its 95% interval."""
    methods = estimates.groupby("method").value.mean().sort_values().index.tolist()
    panels = estimates.groupby(page.panel)
    columns = COLUMNS if len(panels) > 4 else len(panels)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(9, rows * (0.6 + 0.22 * len(methods)) + 0.4), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (title, shown) in zip(grid, panels, strict=False):
        errors = [shown.value - shown.low, shown.high - shown.value]
        axes.errorbar(shown.value, shown.method.map(methods.index), xerr=errors, fmt="o", color="#0072B2", ms=4)
        axes.set_yticks(range(len(methods)), methods)
        axes.set_title(title)
        axes.grid(axis="x", color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    figure.supxlabel(page.axis, fontsize="medium")
    return figure


def without_guessers(pooled: pd.DataFrame) -> pd.DataFrame:
    """Leaves out the methods' figures on each model that is not shown to beat guessing."""
    guessers = pooled.query("metric == 'lead_over_guessing' and low <= 0")
    run = pooled.dataset + "/" + pooled.model
    return pooled[pooled.method.isna() | ~run.isin(run[guessers.index])]


def with_named_models(shown: pd.DataFrame, page: Page) -> pd.DataFrame:
    """Adds the model to each panel's title, where a method has the same estimate for several."""
    if not shown.duplicated([page.panel, "method", "metric"]).any():
        return shown
    return shown.assign(**{page.panel: shown[page.panel] + ", " + shown.model})


def main(name: str, report: Path, image: Path) -> None:
    page = PAGES[name]
    pooled = pd.read_parquet(report / f"{name}.parquet").query("seed.isna()")
    pooled["text"] = [f"{row.value:z.2f} ({row.low:z.2f} to {row.high:z.2f})" for row in pooled.itertuples()]
    shown = without_guessers(pooled).query(page.query).query("metric in @page.metrics")
    if shown.empty:
        sys.exit(f"{report} has no estimates to show. Its page says why.")
    shown = with_named_models(shown, page)
    chart(shown[shown.metric == page.metrics[0]], page).savefig(image, dpi=100)
    print(shown.pivot(index=[page.panel, "method"], columns="metric", values="text").to_string())
    for column in page.parts:
        by_part = pooled[(pooled.metric == page.metrics[0]) & pooled[column].notna()]
        print(by_part.pivot(index=[page.panel, "method"], columns=column, values="text").to_string())
    overall = pooled[pooled.metric.isin(["accuracy", "macro_f1", "lead_over_guessing", "less_auto", "seconds"])]
    if len(overall):
        print(overall[["dataset", "model", "method", "metric", "text", "n"]].to_string(index=False))


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in PAGES:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
