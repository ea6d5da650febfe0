"""The score and report stages. They call the functions of those names in a study's modules of those names."""

import json
import shutil
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planted.config.load import check_config
from planted.pipeline.jobs import Job, versions
from planted.pipeline.outdated import changes
from planted.report.page import Page
from planted.store import files
from planted.store.exports import export_model


def score(job: Job) -> None:
    """The study gives each table by its name or, for a folder of exports, its files' texts."""
    config, out = job.settings["config"], Path(job.context["out"])
    found = resolve_name(f"{job.context['package']}.score:score")(check_config(config), _runs(job, job.settings))
    for stamp in job.path.parent.glob(".stamp-*"):  # a report keeps its name, so these files carry the hash
        stamp.unlink()
    for name, content in found.items():
        if isinstance(content, dict):
            files.remove(out / name)
            for file, text in content.items():
                files.write_text(out / name / file, text)
        else:
            record = files.record_of(content) if content.schema.metadata else job.record(settings=config, inputs={})
            files.write_table(out / f"{name}.parquet", content, record)
    files.write_json(
        job.path.parent / "manifest.json", {"format": files.FORMAT, **job.settings, "versions": versions()}
    )
    files.write_text(job.path, job.code)


def report(job: Job) -> None:
    """The study gives the text of each of its files."""
    manifest, out = json.loads((job.path.parent / "manifest.json").read_bytes()), Path(job.context["out"])
    tables = {name: files.read_table(out / f"{name}.parquet") for name in job.context["tables"]}
    records = {name: files.read_record(Path(job.results, name)) for name in manifest["artifacts"]}
    package, config = job.context["package"], check_config(manifest["config"])
    page = Page(package, config, _runs(job, manifest), tables, records=records, versions=manifest["versions"])
    for name, record in records.items():
        code, runs_model = job.context["made"][name]
        page.outdated += bool(changes(record, code, versions() if runs_model else {}))
    for run in (run for run in manifest["runs"] if "export" in run):
        files.check_folder(stored := Path(job.results, run["export"]))
        export_model(
            out, partial(shutil.copytree, stored, ignore=shutil.ignore_patterns(files.RECORD), dirs_exist_ok=True)
        )
    for name, text in resolve_name(f"{package}.report:report")(page).items():
        files.write_text(out / name, text)
    files.write_text(job.path, job.code)


def _runs(job: Job, manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """The manifest's runs, with an `Artifact` in place of each artifact's name."""
    artifacts = {name: files.Artifact(Path(job.results, name), name) for name in manifest["artifacts"]}

    def opened(value: Any) -> Any:
        return list(map(opened, value)) if isinstance(value, list) else artifacts.get(value, value)

    return [{key: opened(value) for key, value in run.items()} for run in manifest["runs"]]
