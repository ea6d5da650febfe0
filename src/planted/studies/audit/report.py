"""An audit's table and page."""

import json
from pathlib import Path
from typing import Any

from planted.data.words import finder
from planted.report.exports import to_csv
from planted.report.page import render
from planted.store.files import (
    read_record,
    read_table,
    record_of,
    remove_stamps,
    write_table,
    write_text,
)
from planted.store.jobs import Job, versions
from planted.studies.tables import write_manifest

_CONTEXT = 160  # characters shown on each side of a cue


def run(job: Job) -> None:
    config, folder = job.settings["config"], job.path.parent
    out = Path(config["out"])
    remove_stamps(folder)
    table = read_table(job.input("findings"))
    rows = table.to_pylist()
    flat = [row | {"words": " ".join(row["words"])} for row in rows]
    downloads = {
        "audit.csv": to_csv([name for name in table.column_names if name != "examples"], flat),
        "settings.json": json.dumps(config, indent=1, ensure_ascii=False),
    }
    page = render(
        "audit.html",
        downloads,
        title=f"audit of {config['model']}",
        versions=versions(),
        config=config,
        corpus=read_record(job.input("corpus")),
        truncated=read_record(job.input("attributions"))["truncated"],
        confirmed=[row for row in rows if row["score"] > 0],
        candidates=len(rows),
        marked=_marked,
    )
    write_table(out / "audit.parquet", table, record_of(table) | {"config": config})
    write_text(out / "index.html", page)
    write_manifest(job)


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
