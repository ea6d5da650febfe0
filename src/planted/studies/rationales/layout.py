"""What the study's two reports share."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from planted.report.tables import Table, pivot
from planted.store.files import read_record
from planted.studies.page import Page, skipped_methods
from planted.studies.tables import Rows

FAITHFULNESS_NAMES = {"comprehensiveness": "Comprehensiveness", "comprehensiveness_aopc": "Comprehensiveness AOPC"}
FAITHFULNESS_NAMES |= {"sufficiency": "Sufficiency", "sufficiency_aopc": "Sufficiency AOPC", "dds": "DDS"}


def by_method(title: str, rows: Rows, names: dict[str, str]) -> Table:
    rows = sorted(rows, key=lambda row: row["method"] == "random")
    return pivot(
        title, "Method", rows, itemgetter("method"), lambda row: names.get(row["metric"]), [*names.values()], 3
    )


def lacking(page: Page, run: dict[str, Any]) -> Iterator[str]:
    title, filler = (
        f"{run['model']} on {run['dataset']}",
        read_record(page.root / run["perturbed"])["fillers"].get("mask"),
    )
    if filler not in (None, "mask"):
        yield f"{title}: the model has no MASK token, so masking uses {filler.upper()}."
    yield from skipped_methods(page, title, run["attributions"])
