"""The frame that every report shares: one HTML file, which holds its downloads and fetches nothing."""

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
from planted.store.runs import Run

_MEDIA_TYPES = {"svg": "image/svg+xml", "csv": "text/csv", "json": "application/json"}
_PROVENANCE_KEYS = ("code", "versions", "device", "precision", "revision")

Settings = TypeVar("Settings", bound=WorkflowConfig)
AnyRun = TypeVar("AnyRun", bound=Run[Any])
Files = dict[str, str]  # each file's text, under its name


@dataclass
class Shell:
    """Gathers a report's downloads and provenance, and renders its page."""

    package: str  # whose `templates` are used, beside the shared ones
    _: KW_ONLY
    records: dict[str, Record] = field(default_factory=dict)  # of every artifact behind the page
    versions: dict[str, str] = field(default_factory=dict)  # of the libraries that make the page
    downloads: Files = field(default_factory=dict)
    model: ModelFacts | None = None  # that an audit, a comparison or a repair is about
    outdated: int = 0  # the number of artifacts that other code or libraries made

    def html(self, template: str, title: str, **values: Any) -> str:
        """Renders a template with these values. It also gets the downloads, as data URLs under `files`."""
        if self.records:
            self.downloads["provenance.json"] = json.dumps(self._provenance(), indent=1)
        values["title"] = title
        values["files"] = {name: _data_url(name, text) for name, text in self.downloads.items()}
        values["versions"] = self.versions
        values["sources"] = self._sources()
        return render(template, self.package, outdated=self.outdated, **values)

    def _provenance(self) -> dict[str, dict[str, Any]]:
        """Returns, for each artifact, what its record says of the code, libraries and hardware that made it."""
        provenance = {}
        for name, record in self.records.items():
            provenance[name] = {key: record[key] for key in _PROVENANCE_KEYS if record.get(key)}
        return provenance

    def _sources(self) -> list[str]:
        """Names a verb's model or, for an experiment, what came from the hub, each with its revision."""
        if self.model:
            return [self.model.description]
        sources = []
        for record in self.records.values():
            if record["stage"] == "fetch" and record.get("revision"):
                sources.append(f"{record['settings']['hub']} at revision {record['revision']}")
        return sources


@dataclass
class Page(Shell, Generic[Settings, AnyRun]):
    """What the workflow hands to a study's report: its config, its runs, and the tables that scoring returned."""

    config: Settings
    runs: list[AnyRun]
    tables: dict[str, pa.Table]

    def __post_init__(self) -> None:
        if isinstance(self.config, Verb):
            self.model = self.config.model_facts

    def table(self, name: str) -> Rows:
        """Returns the rows of a result table, and adds the table to the page's downloads as CSV."""
        rows = self.tables[name].to_pylist()
        self.downloads[f"{name}.csv"] = to_csv(self.tables[name].column_names, rows)
        return rows

    def latex(self, tables: Iterable[Table], name: str = "tables.tex") -> None:
        """Adds these tables to the page's downloads, as one LaTeX document."""
        self.downloads[name] = to_latex([table.latex() for table in tables])

    @property
    def first_runs(self) -> list[AnyRun]:
        """Returns the run of the first seed, for each data set, shortcut and model."""
        first: dict[tuple[Any, ...], AnyRun] = {}
        for run in self.runs:
            first.setdefault((run.dataset, run.shortcut, run.model), run)
        return list(first.values())

    def files(self, template: str, findings: list[str], **values: Any) -> Files:
        """Renders a study's report, and returns index.html and findings.json.

        `findings` are the sentences that lead the page, and that the terminal prints when the run ends.
        """
        self.downloads["config.yaml"] = yaml.safe_dump(self.config.model_dump(), sort_keys=False, allow_unicode=True)
        html = self.html(template, self.config.name, findings=findings, config=self.config, **values)
        return {"index.html": html, "findings.json": json.dumps(findings, indent=1) + "\n"}


def _data_url(name: str, text: str) -> str:
    """Returns a URL that holds a file's text, with the media type that its name's extension implies."""
    extension = name.rpartition(".")[2]
    media_type = _MEDIA_TYPES.get(extension, "text/plain")
    encoded = base64.b64encode(text.encode()).decode()
    return f"data:{media_type};charset=utf-8;base64,{encoded}"


def skipped_methods(title: str, artifacts: Iterable[Artifact]) -> Iterator[str]:
    """Yields a sentence, which starts with `title`, for each method that these artifacts record as skipped."""
    for artifact in artifacts:
        for method, reason in artifact.record.get("skipped", {}).items():
            yield f"{title}: skipped {method}, since {reason}."


def method_warnings(title: str, attributions: Iterable[Artifact]) -> Iterator[str]:
    """Yields a sentence, which starts with `title`, for each method that has warnings in these attribution tables."""
    tables = (artifact.table() for artifact in attributions)
    for method, warning in warnings_by_method(tables).items():
        yield f"{title}: on {warning.share:.0%} of the texts, {method} is {warning.reason}."
