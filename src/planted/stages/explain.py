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
from planted.stages.reuse import EarlierTable, basis, earlier_tables
from planted.store.files import read_table, record_of


def explain(job: Job) -> None:
    """Stores the attributions of the job's methods for its rows, from the setting `start` up to `examples`."""
    settings = job.settings
    start = settings.get("start", 0)
    end = settings["examples"]
    file = job.input("rows") / settings.get("file", "")  # a battery's rows are its verification table
    methods = _remaining_methods(job)
    first_row = next(islice(iter_rows(file), start, end), None)
    if not methods or first_row is None:
        job.write_table(SCHEMA.empty_table(), seconds={}, skipped={}, truncated=0)
        return

    model = subject(job)
    earlier = earlier_tables(job)
    explainer = Explainer(model, methods, job.seed, settings["precision"], level=settings.get("level", "token"))

    def explain_chunk(rows: list[Row], first: int) -> pa.Table:
        return _explain_chunk(explainer, methods, earlier, rows, first)

    chunks = in_chunks(job, islice(iter_rows(file), start, end), end - start, explain_chunk, start)
    table = join(chunks)
    store_table(job, model, table, **record_of(table), basis=basis(job))


def _remaining_methods(job: Job) -> list[str]:
    """Returns the job's methods, less those that a race has dropped."""
    methods = job.settings["methods"]
    if not job.has("race"):
        return methods
    still_racing = read_table(job.input("race"))["method"].to_pylist()
    return [name for name in still_racing if name in methods]


def _explain_chunk(
    explainer: Explainer, methods: list[str], earlier: list[EarlierTable], rows: list[Row], first: int
) -> pa.Table:
    """Returns the attributions for one chunk of rows, numbered from `first`, copying what earlier tables hold.

    The last digits depend on the examples that share a batch, so a method's chunk is copied whole or not at all. Only a
    user's own method, which sees one example at a time, can have part of a chunk copied.
    """
    is_unbatched = "target" in parse_method(methods[0]).options
    end = first + len(rows)
    missing = set(methods)
    parts = []
    if earlier:
        parts.append(explainer.explain(rows, first, ()))  # with no method, for what is recorded of the rows themselves
    for stored in earlier:
        stored_end = min(stored.examples.stop, first + CHUNK)
        copied = missing & set(record_of(stored.table)["seconds"])
        can_copy = first in stored.examples and (is_unbatched or stored_end == end)
        if not (copied and can_copy):
            continue
        parts.append(excerpt(stored.table, copied, range(first, min(stored_end, end))))
        missing -= copied
        if stored_end < end:
            parts.append(explainer.explain(rows[stored_end - first :], stored_end, copied))
    if missing:
        parts.append(explainer.explain(rows, first, missing))
    return side_by_side(parts)
