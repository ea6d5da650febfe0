"""The score and report stages. They call the functions of those names in a study's modules of those names."""

import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planted.config.load import check_config
from planted.pipeline.jobs import REPORT_WRITER, Job, versions
from planted.pipeline.outdated import changes
from planted.report.page import Page
from planted.store import files
from planted.store.outputs import OutputFolder


def score(job: Job) -> None:
    """Writes the tables. The study gives each by its name or, for a folder of exports, its files' texts."""
    config, folder = job.settings["config"], OutputFolder(job.path.parent, REPORT_WRITER)
    outputs = resolve_name(f"{job.context['package']}.score:score")(check_config(config), _runs(job, job.settings))
    for name, content in outputs.items():
        if isinstance(content, dict):
            with folder.write(name) as path:
                path.mkdir()
                for file, text in content.items():
                    files.write_text(path / file, text)
        else:
            record = files.record_of(content) if content.schema.metadata else job.record(settings=config, inputs={})
            folder.write_table(f"{name}.parquet", files.with_record(content, record))
    manifest = {"format": files.FORMAT, **job.settings, "versions": versions()}
    folder.write_text("manifest.json", json.dumps(manifest, indent=1) + "\n")
    for stamp in job.path.parent.glob(".stamp-*"):  # a report keeps its name, so these files carry the hash
        stamp.unlink()
    files.write_text(job.path, job.code)


def report(job: Job) -> None:
    """Writes the page, and the other files whose texts the study gives."""
    out = job.path.parent
    manifest = json.loads((out / "manifest.json").read_bytes())
    tables = {name: files.read_table(out / f"{name}.parquet") for name in job.context["tables"]}
    records = {name: files.read_record(Path(job.results, name)) for name in manifest["artifacts"]}
    package, config = job.context["package"], check_config(manifest["config"])
    page = Page(package, config, _runs(job, manifest), tables, records=records, versions=manifest["versions"])
    for name, record in records.items():
        code, runs_model = job.context["made"][name]
        page.outdated += bool(changes(record, code, versions() if runs_model else {}))
    folder = OutputFolder(out, REPORT_WRITER)
    for name, text in resolve_name(f"{package}.report:report")(page).items():
        folder.write_text(name, text)
    files.write_text(job.path, job.code)


def _runs(job: Job, manifest: dict[str, Any]) -> list[Any]:
    """The manifest's runs, with an `Artifact` in place of each artifact's name."""
    artifacts = {name: files.Artifact(Path(job.results, name), name) for name in manifest["artifacts"]}

    def opened(value: Any) -> Any:
        return list(map(opened, value)) if isinstance(value, list) else artifacts.get(value, value)

    run_type = resolve_name(job.context["run_type"]) if job.context["run_type"] else dict
    return [run_type(**{key: opened(value) for key, value in run.items()}) for run in manifest["runs"]]
