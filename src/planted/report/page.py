"""The shell that every report shares: one HTML file, which fetches nothing."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar

import pyarrow as pa
import yaml

from planted.config.schema import WorkflowConfig
from planted.config.subjects import ModelFacts
from planted.config.verbs import Verb
from planted.metrics.grouping import Rows
from planted.metrics.score_warnings import warnings_by_method
from planted.report.exports import to_csv, to_latex
from planted.report.tables import Table
from planted.report.templating import render
from planted.store.files import Artifact, Record

_TYPES = {"svg": "image/svg+xml", "csv": "text/csv", "json": "application/json"}

Settings = TypeVar("Settings", bound=WorkflowConfig)
AnyRun = TypeVar("AnyRun")
Files = dict[str, str]  # name: text


@dataclass
class Shell:
    """It gathers the downloads, and renders the page."""

    package: str  # whose `templates` are used, beside the shared ones
    _: KW_ONLY
    records: dict[str, Record] = field(default_factory=dict)  # of every artifact behind the page
    versions: dict[str, str] = field(default_factory=dict)
    downloads: Files = field(default_factory=dict)
    model: ModelFacts | None = None  # of a verb
    outdated: int = 0  # artifacts that other code or libraries made

    def html(self, template: str, title: str, **values: Any) -> str:
        """Templates find the downloads as data URLs under `files`."""
        keys = ("code", "versions", "device", "precision", "revision")
        made = {name: {key: record[key] for key in keys if record.get(key)} for name, record in self.records.items()}
        if made:
            self.downloads["provenance.json"] = json.dumps(made, indent=1)
        values |= {"files": {name: _data_url(name, text) for name, text in self.downloads.items()}, "title": title}
        values |= {"versions": self.versions, "sources": self._sources()}
        return render(template, self.package, outdated=self.outdated, **values)

    def _sources(self) -> list[str]:
        """Names a verb's model or, for an experiment, what came from the hub, each with its revision."""
        if self.model:
            return [self.model.description]
        fetched = [record for record in self.records.values() if record["stage"] == "fetch" and record.get("revision")]
        return [f"{record['settings']['hub']} at revision {record['revision']}" for record in fetched]


@dataclass
class Page(Shell, Generic[Settings, AnyRun]):
    """What a report of the workflow is made from."""

    config: Settings
    runs: list[AnyRun]
    tables: dict[str, pa.Table]

    def __post_init__(self) -> None:
        if isinstance(self.config, Verb):
            self.model = self.config.model_facts

    def table(self, name: str) -> Rows:
        """Its rows. It also becomes a download."""
        rows = self.tables[name].to_pylist()
        self.downloads[f"{name}.csv"] = to_csv(self.tables[name].column_names, rows)
        return rows

    def latex(self, tables: Iterable[Table], name: str = "tables.tex") -> None:
        self.downloads[name] = to_latex([table.latex() for table in tables])

    @property
    def first_runs(self) -> list[AnyRun]:
        """The runs of the first seed."""
        first: dict[tuple[Any, ...], AnyRun] = {}
        for run in self.runs:
            keys = run if isinstance(run, dict) else vars(run)  # TRANSITIONAL
            first.setdefault((keys["dataset"], keys["shortcut"], keys["model"]), run)
        return list(first.values())

    def files(self, template: str, findings: list[str], **values: Any) -> Files:
        """A study's page. `findings` lead it, and end the run in the terminal."""
        self.downloads["config.yaml"] = yaml.safe_dump(self.config.model_dump(), sort_keys=False, allow_unicode=True)
        html = self.html(template, self.config.name, findings=findings, config=self.config, **values)
        return {"index.html": html, "findings.json": json.dumps(findings, indent=1) + "\n"}


def _data_url(name: str, text: str) -> str:
    kind = _TYPES.get(name.rpartition(".")[2], "text/plain")
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"


def skipped_methods(title: str, artifacts: Iterable[Artifact]) -> Iterator[str]:
    for artifact in artifacts:
        for method, reason in artifact.record.get("skipped", {}).items():
            yield f"{title}: skipped {method}, since {reason}."


def method_warnings(title: str, attributions: Iterable[Artifact]) -> Iterator[str]:
    for method, doubt in warnings_by_method(each.table() for each in attributions).items():
        yield f"{title}: on {doubt.share:.0%} of the texts, {method} is {doubt.reason}."


def unverified(verification: Rows) -> list[str]:
    form = "Left out as unverified: {model} on {dataset}, {shortcut}, seed {seed}. {advice}"
    return [form.format_map(row) for row in verification if not row["verified"]]
