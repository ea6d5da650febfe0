"""What the measure stages on text share, and the one that any study may use."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from planted.data.labels import below_chance
from planted.data.rows import Row, read_rows
from planted.errors import PlantedError
from planted.methods.passes import Task
from planted.models.batcher import labels_of, predict
from planted.models.precision import use_faster_backend
from planted.pipeline.jobs import Job
from planted.stages.models import classifier, in_chunks, store_table
from planted.stages.reuse import basis, earlier_tables


class Measurement:
    """A job's frozen model and test rows, for a stage that measures something of one example at a time."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.model = classifier(job).requires_grad_(False)
        rows = job.input("rows")
        file = rows / "test.parquet" if rows.is_dir() else rows  # a battery's rows are its verification table
        self.rows = read_rows(file)[: job.settings["examples"]]
        use_faster_backend(self.model)

    def table(self, schema: pa.Schema, measure: Callable[[Task], Iterable[dict[str, Any]]]) -> pa.Table:
        """Returns the table of all examples. `measure` gives its rows for a task of one example.

        The rows of an example that an earlier table holds are copied.
        """
        earlier = earlier_tables(self._job)

        def measure_example(task: Task) -> Iterable[dict[str, Any]]:
            example_id = task.ids[0]
            for stored in earlier:
                if example_id in stored.examples:
                    is_example = stored.table["example_id"].to_numpy() == example_id
                    return stored.table.filter(is_example).to_pylist()
            return measure(task)

        def measure_chunk(chunk: list[Row], first: int) -> pa.Table:
            task = Task.of(self.model, chunk, self._job.seed, first)
            table_rows: list[dict[str, Any]] = []
            for single_example in task.runs(1):
                table_rows.extend(measure_example(single_example))
            return pa.Table.from_pylist(table_rows, schema)

        chunks = in_chunks(self._job, self.rows, len(self.rows), measure_chunk)
        return pa.concat_tables([schema.empty_table(), *chunks])

    def store(self, table: pa.Table, **facts: Any) -> None:
        """Stores the table as the job's output, with these facts in its record."""
        store_table(self._job, self.model, table, labels=self.model.labels, basis=basis(self._job), **facts)


def predictions(job: Job) -> None:
    """Stores the label and the model's predicted class for each row of the test split."""
    model = classifier(job)
    rows = read_rows(job.input("rows") / "test.parquet")

    def predict_chunk(chunk: list[Row], first: int) -> pa.Table:
        examples = model.encoder.encode(chunk)
        return pa.table({"label": labels_of(examples), "predicted": predict(model, examples).argmax(axis=1)})

    table = pa.concat_tables(in_chunks(job, rows, len(rows), predict_chunk))
    if below_chance(table["label"].to_pylist(), table["predicted"].to_pylist()):
        raise PlantedError(
            "The model is right far less often than chance, so its labels seem to be swapped. Say under the model's "
            f"`labels` which of its outputs is which of the data's ({', '.join(model.labels)})."
        )
    store_table(job, model, table, labels=model.labels)
