"""The explain stage: one group of methods over a file of rows. It computes only what no earlier table or try holds."""

from itertools import islice

import pyarrow as pa

from planted.config.methods import parse_method
from planted.data.rows import Row, iter_rows
from planted.methods.run import Explainer
from planted.methods.table import SCHEMA, excerpt, join, side_by_side
from planted.models.batcher import CHUNK
from planted.pipeline.jobs import Job
from planted.stages.models import in_chunks, store_table, subject
from planted.stages.reuse import basis, earlier_tables
from planted.store.files import read_table, record_of


def explain(job: Job) -> None:
    settings, methods = job.settings, job.settings["methods"]
    first, end = settings.get("start", 0), settings["examples"]
    file = job.input("rows") / settings.get("file", "")  # a battery's rows are its verification table
    if job.has("race"):
        methods = [name for name in read_table(job.input("race"))["method"].to_pylist() if name in methods]
    if not (methods and next(islice(iter_rows(file), first, end), None)):
        return job.write_table(SCHEMA.empty_table(), seconds={}, skipped={}, truncated=0)
    model, earlier = subject(job), list(earlier_tables(job))
    explainer = Explainer(model, methods, job.seed, settings["precision"], level=settings.get("level", "token"))
    alone = "target" in parse_method(methods[0]).options  # a user's method sees one example at a time

    def work(rows: list[Row], first: int) -> pa.Table:
        """The last digits depend on the examples that share a batch, so a chunk is taken over whole or not at all."""
        missing, end = set(methods), first + len(rows)
        parts = [explainer.explain(rows, first, ())] if earlier else []
        for held, table in earlier:
            stop = min(held.stop, first + CHUNK)
            names = missing & set(record_of(table)["seconds"])
            if names and first in held and (alone or stop == end):
                parts.append(excerpt(table, names, range(first, min(stop, end))))
                missing -= names
                if stop < end:
                    parts.append(explainer.explain(rows[stop - first :], stop, names))
        return side_by_side([*parts, *([explainer.explain(rows, first, missing)] if missing else [])])

    table = join(in_chunks(job, islice(iter_rows(file), first, end), end - first, work, first))
    return store_table(job, model, table, **record_of(table), basis=basis(job))
