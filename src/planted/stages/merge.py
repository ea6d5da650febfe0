"""The merge stage: joins the shards of an attribution file."""

from planted.methods.table import join
from planted.pipeline.jobs import Job
from planted.store.files import read_table, record_of


def merge(job: Job) -> None:
    table = join([read_table(job.input(name)) for name in sorted(job.inputs)])
    job.write_table(table, **job.as_copy(record_of(table)))
