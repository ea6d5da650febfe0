"""Finding earlier tables that differ from a job's only in their examples or methods, so that it can copy their rows.

This is why raising `examples`, or adding a method to a group, computes only what is new.
"""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from planted.errors import PlantedError
from planted.pipeline.jobs import Job, provenance, versions
from planted.pipeline.paths import any_changed
from planted.store.files import Record, digest, read_record, read_table

_SELECTING_SETTINGS = ("methods", "examples", "start")  # they choose a table's rows, and change none of them
_SHARD_AND_HASH = r"(\.from\d+)?-\w+\.parquet$"


@dataclass(frozen=True)
class EarlierTable:
    """A stored table, with the numbers of the examples that it holds."""

    examples: range
    table: pa.Table


def basis(job: Job) -> str:
    """Returns a hash of all that a row of the job's table depends on, beside its example and its method.

    It goes into the table's record. Tables with the same basis can share rows.
    """
    settings = {key: value for key, value in job.settings.items() if key not in _SELECTING_SETTINGS}
    checksums = [checksum for name, checksum in job.input_checksums.items() if name != "race"]  # it selects methods
    return digest([settings, checksums, provenance(job.code, versions())])


def earlier_tables(job: Job) -> list[EarlierTable]:
    """Returns the stored tables from which the job may copy rows, the newest first. A forced job gets none.

    The user's files that those tables were made from are added to what the job has seen.
    """
    if job.forced:
        return []
    job_basis = basis(job)
    tables = []
    for file in _files_of_same_group(job):
        try:
            record = read_record(file)
            if record.get("basis") != job_basis or not _examples_overlap(record, job):
                continue
            if any_changed(record.get("seen", {})):
                continue
            table = read_table(file)
        except PlantedError:  # it is damaged, or has just been removed
            continue
        if table.num_rows:
            job.seen.update(record.get("seen", {}))
            start = record["settings"].get("start", 0)
            last = max(table["example_id"].to_pylist())
            tables.append(EarlierTable(range(start, last + 1), table))
    return tables


def _files_of_same_group(job: Job) -> list[Path]:
    """Returns the tables beside the job's output whose names start like its own, the newest first."""
    group = re.sub(_SHARD_AND_HASH, "", job.path.name)
    try:
        files = job.path.parent.glob(f"{glob.escape(group)}[.-]*.parquet")
        return sorted(files, key=lambda file: -file.stat().st_mtime_ns)
    except FileNotFoundError:  # Snakemake removes what it is about to make again
        return []


def _examples_overlap(record: Record, job: Job) -> bool:
    """Says whether the table with this record was asked for any of the job's examples."""
    stored = record["settings"]
    wanted = job.settings
    return stored.get("start", 0) < wanted["examples"] and stored["examples"] > wanted.get("start", 0)
