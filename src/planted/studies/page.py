"""What the report stages of all studies share. It is apart from the tables, so that a new look reruns no scoring."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from planted.report.exports import to_csv
from planted.report.page import render
from planted.store.files import read_record, read_table, write_json, write_text
from planted.store.jobs import Job
from planted.studies.tables import Rows


class Page:
    """A report stage's view of an experiment. It gathers the downloads, and writes the page."""

    def __init__(self, job: Job) -> None:
        self._job, self.root, self.folder = job, Path(job.results), job.path.parent
        self._manifest = json.loads((self.folder / "manifest.json").read_text())
        self.config, self.runs = self._manifest["config"], self._manifest["runs"]
        self.downloads: dict[str, str] = {}

    def table(self, name: str) -> Rows:
        """Its rows. It also becomes a download."""
        table = read_table(self.folder / f"{name}.parquet")
        rows = table.to_pylist()
        self.downloads[f"{name}.csv"] = to_csv(table.column_names, rows)
        return rows

    def write(self, template: str, findings: list[str], **values: Any) -> None:
        """`findings` lead the page, and end the run in the terminal."""
        self.downloads["config.yaml"] = yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True)
        self.downloads["provenance.json"] = json.dumps(self._provenance(), indent=1)
        values |= {"title": self.config["name"], "config": self.config, "versions": self._manifest["versions"]}
        write_text(self.folder / "index.html", render(template, self.downloads, findings=findings, **values))
        write_json(self.folder / "findings.json", findings)
        write_text(self._job.path, "")

    def _provenance(self) -> dict[str, Any]:
        """What made each artifact. Cached ones may be older than this report, and made with other versions."""
        keys = ("code", "versions", "device", "precision", "revision")
        records = {name: read_record(self.root / name) for name in self._manifest["artifacts"]}
        return {name: {key: record[key] for key in keys if record.get(key)} for name, record in records.items()}


def skipped_methods(page: Page, title: str, files: Iterable[str]) -> Iterator[str]:
    for file in files:
        for method, reason in read_record(page.root / file).get("skipped", {}).items():
            yield f"{title}: skipped {method}, since {reason}."


def unverified(verification: Rows) -> list[str]:
    form = "Left out as unverified: {model} on {dataset}, {shortcut}, seed {seed}. {advice}"
    return [form.format_map(row) for row in verification if not row["verified"]]
