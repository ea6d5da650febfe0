"""Artifacts that other code or other libraries made. Their own records tell, wherever they have been copied."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from planted.errors import PlantedError
from planted.pipeline.jobs import STATE, Job, makers
from planted.pipeline.paths import any_changed
from planted.store.files import Record, read_record, write_json

FILES = "files"  # in place of `code`: a file of the user's that it was made from has changed
_ACCEPTED = f"{STATE}/accepted.json"

Changes = dict[str, list[str]]  # `code` or a library: what made the artifact, and what would make it now


def changes(record: Record, code: str, versions: dict[str, str]) -> Changes:
    """`versions` are those that bear on this artifact."""
    made = makers(record.get("code", ""), record.get("versions", {}))
    return {key: [made[key], now] for key, now in makers(code, versions).items() if made.get(key, now) != now}


def outdated(jobs: Iterable[Job], results: Path, versions: dict[str, str]) -> dict[str, Changes]:
    """Those that the user has not accepted as they are."""
    accepted, found = _accepted(results), {}
    for job in jobs:
        with suppress(PlantedError):  # the job that reads a damaged artifact says so
            if job.path.exists():
                record: Record = {"code": job.path.read_text()} if job.is_stamp else read_record(job.path)
                found[job.output] = changes(record, job.code, versions if job.runs_model else {})
                if any_changed(record.get("seen", {})):
                    found[job.output] = {FILES: []}
    return {name: each for name, each in found.items() if each and accepted.get(name) != each}


def accept(results: Path, found: dict[str, Changes]) -> None:
    """It holds until the code or a library changes again."""
    if found:
        print(f"Accepted as they are: {len(found)} result(s) of older code or libraries.", file=sys.stderr)
        write_json(results / _ACCEPTED, _accepted(results) | found)


def warning(found: dict[str, Changes], results: Path) -> str:
    causes: dict[str, list[str]] = {}
    for name, each in found.items():
        for key, (before, now) in each.items():
            causes.setdefault("the code" if key == "code" else f"{key} {now} (made with {before})", []).append(name)
    lines = [f"Warning: {len(found)} of the results in {results} are outdated, and are used as they are."]
    for cause, names in causes.items():
        kinds = ", ".join(f"{count} in {kind}/" for kind, count in Counter(n.split("/")[0] for n in names).items())
        lines.append(f"  Older than {cause}: {kinds}, such as {names[-1]}")
    return "\n".join(
        [*lines, "  To rerun them, add `--config rerun_outdated=true`. To accept them, add `--touch` once."]
    )


def _accepted(results: Path) -> dict[str, Changes]:
    with suppress(OSError, ValueError):
        return json.loads((results / _ACCEPTED).read_bytes())
    return {}
