"""The merge stage, for attributions that were made in several jobs."""

from planted.methods.table import join
from planted.pipeline.jobs import Job
from planted.store.files import read_table, record_of


def merge(job: Job) -> None:
    """Joins the job's inputs, which are shards of one attribution table, in the order of their names."""
    shards = [read_table(job.input(name)) for name in sorted(job.inputs)]
    table = join(shards)
    job.write_table(table, **job.as_copy(record_of(table)))
