"""Artifacts that other code or other libraries made. Their own records tell, wherever they have been copied."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from planted.errors import PlantedError
from planted.pipeline.jobs import STATE, Job, provenance
from planted.pipeline.paths import any_changed
from planted.store.files import Record, read_record, write_json

# Under "code" or a library's name: the version that made an artifact, and the one that would make it now.
Changes = dict[str, list[str]]
FILES = "files"  # the only key of the changes if a file of the user's that the artifact was made from has changed
_ACCEPTED = f"{STATE}/accepted.json"


def changes(record: Record, code: str, versions: dict[str, str]) -> Changes:
    """Returns how what made an artifact differs from this code and these versions, which are those that bear on it."""
    recorded = provenance(record.get("code", ""), record.get("versions", {}))
    differences = {}
    for key, current in provenance(code, versions).items():
        if key in recorded and recorded[key] != current:
            differences[key] = [recorded[key], current]
    return differences


def outdated(jobs: Iterable[Job], results: Path, versions: dict[str, str]) -> dict[str, Changes]:
    """Returns the jobs' stored outputs that are outdated, and that the user has not accepted, with their changes."""
    accepted = _read_accepted(results)
    outputs = {}
    for job in jobs:
        try:
            job_changes = _changes_of_output(job, versions)
        except PlantedError:  # the job that reads a damaged artifact says so
            continue
        if job_changes and accepted.get(job.output) != job_changes:
            outputs[job.output] = job_changes
    return outputs


def _changes_of_output(job: Job, versions: dict[str, str]) -> Changes:
    """Returns what has changed since a job's output was stored. Libraries count only for a job that runs a model."""
    if not job.path.exists():
        return {}
    record: Record = {"code": job.path.read_text()} if job.is_stamp else read_record(job.path)
    if any_changed(record.get("seen", {})):
        return {FILES: []}
    return changes(record, job.code, versions if job.runs_model else {})


def accept(results: Path, artifacts: dict[str, Changes]) -> None:
    """Notes that the user takes these outdated artifacts as they are, until the code or a library changes again."""
    if artifacts:
        print(f"Accepted as they are: {len(artifacts)} result(s) of older code or libraries.", file=sys.stderr)
        write_json(results / _ACCEPTED, _read_accepted(results) | artifacts)


def warning(artifacts: dict[str, Changes], results: Path) -> str:
    """Returns a warning that counts these outdated artifacts by cause and folder, and says what to do."""
    names_by_cause: dict[str, list[str]] = {}
    for name, artifact_changes in artifacts.items():
        for key, (before, now) in artifact_changes.items():
            cause = "the code" if key == "code" else f"{key} {now} (made with {before})"
            names_by_cause.setdefault(cause, []).append(name)

    lines = [f"Warning: {len(artifacts)} of the results in {results} are outdated, and are used as they are."]
    for cause, names in names_by_cause.items():
        folders = Counter(name.partition("/")[0] for name in names)
        counts = ", ".join(f"{count} in {folder}/" for folder, count in folders.items())
        lines.append(f"  Older than {cause}: {counts}, such as {names[-1]}")
    lines.append("  To rerun them, add `--config rerun_outdated=true`. To accept them, add `--touch` once.")
    return "\n".join(lines)


def _read_accepted(results: Path) -> dict[str, Changes]:
    try:
        return json.loads((results / _ACCEPTED).read_bytes())
    except (OSError, ValueError):
        return {}
