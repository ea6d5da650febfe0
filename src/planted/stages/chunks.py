"""Long work on examples, in chunks that outlive a crash."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from planted.models.batcher import CHUNK
from planted.pipeline.jobs import Job
from planted.progress import Progress, log
from planted.store.files import read_table, record_of, write_table

Item = TypeVar("Item")


def in_chunks(
    job: Job, items: Iterable[Item], count: int, work: Callable[[list[Item], int], pa.Table], first: int = 0
) -> list[pa.Table]:
    """The tables of `work(chunk, number of its first item)`. Those that an earlier try finished are read back."""
    progress, remaining = Progress("examples", count), islice(items, count)
    tables: list[pa.Table] = []
    while chunk := list(islice(remaining, CHUNK)):
        start = first + CHUNK * len(tables)
        path = job.scratch / f"{start}.parquet"
        if path.exists():
            log.debug("resumed the examples from %d", start)
        else:
            table = work(chunk, start)
            write_table(path, table, record_of(table) if table.schema.metadata else {})
        tables.append(read_table(path))
        progress.advance(len(chunk))
    return tables
