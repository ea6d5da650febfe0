"""The merge stage: joins the shards of an attribution file."""

from planted.methods.table import join
from planted.store.files import read_table, record_of, write_table
from planted.store.jobs import Job


def run(job: Job) -> None:
    table = join([read_table(job.input(name)) for name in sorted(job.inputs)])
    write_table(job.path, table, record_of(table) | {"settings": job.settings, "inputs": job.inputs})
