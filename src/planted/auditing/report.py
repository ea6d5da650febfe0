"""An audit's page."""

import json
from typing import Any

from planted.config.schema import Audit
from planted.data.words import finder
from planted.report.exports import to_csv
from planted.report.page import Files, Page

_CONTEXT = 160  # characters shown on each side of a cue


def report(page: Page[Audit]) -> Files:
    [run], rows = page.runs, page.tables["audit"].to_pylist()
    columns = [name for name in page.tables["audit"].column_names if name != "examples"]
    page.downloads["audit.csv"] = to_csv(columns, [row | {"words": " ".join(row["words"])} for row in rows])
    page.downloads["settings.json"] = json.dumps(page.config.model_dump(), indent=1, ensure_ascii=False)
    values = {"corpus": run["corpus"].record, "truncated": run["attributions"].record["truncated"], "marked": _marked}
    values |= {"confirmed": [row for row in rows if row["score"] > 0], "candidates": len(rows)}
    return {"index.html": page.html("audit.html", f"audit of {page.config.model}", **values)}


def _marked(example: dict[str, Any]) -> list[tuple[str, bool]]:
    """The text around the cue in pieces, each with whether it is one of the cue's words."""
    text, pieces, end = example["text"], [], 0
    for match in finder(example["words"]).finditer(text):
        before = text[end : match.start()]
        if len(before) > 2 * _CONTEXT:
            before = (before[:_CONTEXT] if end else "") + " … " + before[-_CONTEXT:]
        pieces += [(before, False), (match[0], True)]
        end = match.end()
    return [*pieces, (text[end : end + _CONTEXT] + " …" * (len(text) > end + _CONTEXT), False)]
