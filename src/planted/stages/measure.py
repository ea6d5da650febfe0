"""What the measure stages on text share, and the one that any study may use."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from planted.data.labels import below_chance
from planted.data.rows import Row, read_rows
from planted.methods.passes import Task
from planted.models.batcher import labels_of, predict
from planted.models.precision import use_faster_backend
from planted.pipeline.jobs import Job
from planted.progress import log
from planted.stages.models import classifier, in_chunks, store_table
from planted.stages.reuse import basis, earlier_tables


class Measurement:
    """A frozen model, and its test examples one at a time."""

    def __init__(self, job: Job) -> None:
        rows = job.input("rows")  # a battery's are its verification table
        self._job, self.model = job, classifier(job).requires_grad_(False)
        self.rows = read_rows(rows / "test.parquet" if rows.is_dir() else rows)[: job.settings["examples"]]
        use_faster_backend(self.model)

    def table(self, schema: pa.Schema, measure: Callable[[Task], Iterable[dict[str, Any]]]) -> pa.Table:
        """`measure` gives the table's rows for a task of one example. An earlier table's rows are taken over."""
        earlier = list(earlier_tables(self._job))

        def rows_of(task: Task) -> Iterable[dict[str, Any]]:
            known = (table for held, table in earlier if task.ids[0] in held)
            if (found := next(known, None)) is None:
                return measure(task)
            return found.filter(found["example_id"].to_numpy() == task.ids[0]).to_pylist()

        def work(chunk: list[Row], first: int) -> pa.Table:
            task = Task.of(self.model, chunk, self._job.seed, first)
            return pa.Table.from_pylist([row for part in task.runs(1) for row in rows_of(part)], schema)

        return pa.concat_tables([schema.empty_table(), *in_chunks(self._job, self.rows, len(self.rows), work)])

    def store(self, table: pa.Table, **facts: Any) -> None:
        store_table(self._job, self.model, table, labels=self.model.labels, basis=basis(self._job), **facts)


def predictions(job: Job) -> None:
    """A model's class for each row of the test split."""
    model, rows = classifier(job), read_rows(job.input("rows") / "test.parquet")

    def work(chunk: list[Row], first: int) -> pa.Table:
        examples = model.encoder.encode(chunk)
        return pa.table({"label": labels_of(examples), "predicted": predict(model, examples).argmax(axis=1)})

    table = pa.concat_tables(in_chunks(job, rows, len(rows), work))
    if below_chance(table["label"].to_pylist(), table["predicted"].to_pylist()):
        log.warning("Warning: the model is right far less often than chance. Its 'labels' may be swapped.")
    store_table(job, model, table, labels=model.labels)
