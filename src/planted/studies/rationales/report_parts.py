"""What the study's two pages share."""

from collections.abc import Iterator
from operator import itemgetter

from planted.metrics.grouping import Rows
from planted.report.page import method_warnings, skipped_methods
from planted.report.tables import Table, pivot
from planted.store.files import Artifact
from planted.studies.rationales.records import HumanRun, ValidityRun

FAITHFULNESS_TITLES = {
    "comprehensiveness": "Comprehensiveness",
    "comprehensiveness_aopc": "Comprehensiveness AOPC",
    "sufficiency": "Sufficiency",
    "sufficiency_aopc": "Sufficiency AOPC",
    "dds": "DDS",
}


def method_table(title: str, rows: Rows, metric_titles: dict[str, str]) -> Table:
    """Returns a table with a row for each method, `random` last, and a column for each metric in `metric_titles`."""
    random_last = sorted(rows, key=lambda row: row["method"] == "random")
    return pivot(
        title,
        "Method",
        random_last,
        row=itemgetter("method"),
        column=lambda row: metric_titles.get(row["metric"]),
        order=list(metric_titles.values()),
        digits=3,
    )


def run_warnings(run: HumanRun[Artifact] | ValidityRun[Artifact]) -> Iterator[str]:
    """Yields a sentence if the model has no MASK token, and one for each method that was skipped or gave warnings."""
    title = f"{run.model} on {run.dataset}"
    mask_filler = run.perturbed.record["fillers"].get("mask")
    if mask_filler not in (None, "mask"):
        yield f"{title}: the model has no MASK token, so masking uses {mask_filler.upper()}."
    yield from skipped_methods(title, run.attributions)
    yield from method_warnings(title, run.attributions)
