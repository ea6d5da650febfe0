"""Taking over rows from an earlier table that differs only in its examples or its methods."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from planted.errors import PlantedError
from planted.pipeline.jobs import Job, makers, versions
from planted.pipeline.paths import any_changed
from planted.store.files import digest, read_record, read_table

_FREE = ("methods", "examples", "start")


def basis(job: Job) -> str:
    """All else that a row depends on. It goes into the table's record."""
    settings = {key: value for key, value in job.settings.items() if key not in _FREE}
    contents = [content for name, content in zip(sorted(job.inputs), job.contents, strict=True) if name != "race"]
    return digest([settings, contents, makers(job.code, versions())])


def earlier_tables(job: Job) -> Iterator[tuple[range, pa.Table]]:
    """Each with the numbers of its examples, the newest first. A forced job gets none."""
    name, wanted = re.sub(r"(\.from\d+)?-\w+\.parquet$", "", job.path.name), basis(job)
    first, end = job.settings.get("start", 0), job.settings["examples"]
    with suppress(FileNotFoundError):  # Snakemake removes what it is about to make again
        files = [] if job.forced else list(job.path.parent.glob(f"{glob.escape(name)}[.-]*.parquet"))
        for file in sorted(files, key=lambda file: -file.stat().st_mtime_ns):
            with suppress(PlantedError):
                record = read_record(file)
                start, stop = record["settings"].get("start", 0), record["settings"]["examples"]
                fits = record.get("basis") == wanted and start < end and stop > first
                if fits and not any_changed(record.get("seen", {})) and (table := read_table(file)):
                    job.seen.update(record.get("seen", {}))
                    yield range(start, max(table["example_id"].to_pylist()) + 1), table
