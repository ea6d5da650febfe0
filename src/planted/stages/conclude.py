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
    """Writes a study's tables and the manifest into the report's folder.

    The study's `score` returns each table under its name. A dict in place of a table is a folder of exports, with the
    text of each file.
    """
    config = job.settings["config"]
    score_study = resolve_name(f"{job.context['package']}.score:score")
    outputs = score_study(check_config(config), _open_runs(job, job.settings))

    folder = OutputFolder(job.path.parent, REPORT_WRITER)
    for name, output in outputs.items():
        if isinstance(output, dict):
            _write_exports(folder, name, output)
        else:
            record = files.record_of(output) if output.schema.metadata else job.record(settings=config, inputs={})
            folder.write_table(f"{name}.parquet", files.with_record(output, record))
    manifest = {"format": files.FORMAT, **job.settings, "versions": versions()}
    folder.write_text("manifest.json", json.dumps(manifest, indent=1) + "\n")

    for earlier_stamp in job.path.parent.glob(".stamp-*"):  # a report keeps its name, so these files carry the hash
        earlier_stamp.unlink()
    files.write_text(job.path, job.code)


def _write_exports(folder: OutputFolder, name: str, texts: dict[str, str]) -> None:
    """Writes the subfolder `name`, with a file for each of the texts."""
    with folder.write(name) as subfolder:
        subfolder.mkdir()
        for file_name, text in texts.items():
            files.write_text(subfolder / file_name, text)


def report(job: Job) -> None:
    """Writes a study's page from its tables, and any other file whose text the study's `report` returns."""
    out = job.path.parent
    package = job.context["package"]
    manifest = json.loads((out / "manifest.json").read_bytes())
    config = check_config(manifest["config"])
    tables = {name: files.read_table(out / f"{name}.parquet") for name in job.context["tables"]}
    records = {name: files.read_record(Path(job.results, name)) for name in manifest["artifacts"]}
    page = Page(package, config, _open_runs(job, manifest), tables, records=records, versions=manifest["versions"])
    for name, record in records.items():
        code, runs_model = job.context["planned_code"][name]
        if changes(record, code, versions() if runs_model else {}):
            page.outdated += 1

    report_study = resolve_name(f"{package}.report:report")
    folder = OutputFolder(out, REPORT_WRITER)
    for name, text in report_study(page).items():
        folder.write_text(name, text)
    files.write_text(job.path, job.code)


def _open_runs(job: Job, manifest: dict[str, Any]) -> list[Any]:
    """Returns the manifest's runs as the type that they were planned in, with an `Artifact` for each artifact name."""
    artifacts = {name: files.Artifact(Path(job.results, name), name) for name in manifest["artifacts"]}

    def open_field(value: Any) -> Any:
        if isinstance(value, list):
            return [open_field(item) for item in value]
        return artifacts.get(value, value)

    run_type = resolve_name(job.context["run_type"])
    runs = []
    for entry in manifest["runs"]:
        fields = {key: open_field(value) for key, value in entry.items()}
        runs.append(run_type(**fields))
    return runs
