"""What the measure stages on text share: a frozen model, its test examples one at a time, and the table."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from planted.data.rows import Row, read_rows
from planted.methods.passes import Task
from planted.models.precision import use_faster_backend
from planted.store.files import write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.loading import load_planned
from planted.studies.placing import model_record


class Measurement:
    def __init__(self, job: Job) -> None:
        self._job, self.model = job, load_planned(job).requires_grad_(False)
        self.rows = read_rows(job.input("rows") / "test.parquet")[: job.settings["examples"]]
        use_faster_backend(self.model)

    def table(self, schema: pa.Schema, measure: Callable[[Task], Iterable[dict[str, Any]]]) -> pa.Table:
        """`measure` gives the table's rows for a task of one example."""

        def work(chunk: list[Row], first: int) -> pa.Table:
            task = Task.of(self.model, chunk, self._job.settings["seed"], first)
            return pa.Table.from_pylist([row for part in task.runs(1) for row in measure(part)], schema)

        return pa.concat_tables(in_chunks(self._job, self.rows, len(self.rows), work))

    def write(self, table: pa.Table, **facts: Any) -> None:
        write_table(self._job.path, table, model_record(self._job, self.model, labels=self.model.labels, **facts))
