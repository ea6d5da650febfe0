"""The predictions stage: a model's class for each row of the test split."""

import pyarrow as pa

from planted.data.rows import Row, read_rows
from planted.models.batcher import labels_of, predict
from planted.store.files import write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.loading import load_planned
from planted.studies.placing import model_record


def run(job: Job) -> None:
    model, rows = load_planned(job), read_rows(job.input("rows") / "test.parquet")

    def work(chunk: list[Row], first: int) -> pa.Table:
        examples = model.encoder.encode(chunk)
        return pa.table({"label": labels_of(examples), "predicted": predict(model, examples).argmax(axis=1)})

    table = pa.concat_tables(in_chunks(job, rows, len(rows), work))
    write_table(job.path, table, model_record(job, model, labels=model.labels))
