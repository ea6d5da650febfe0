"""The explain stage: one group of methods over a file of rows. It resumes from its last finished chunk."""

from itertools import islice
from pathlib import Path

from planted.data.rows import iter_rows
from planted.methods.run import CHUNK, Explainer
from planted.methods.table import join
from planted.models.devices import describe
from planted.progress import Progress, log
from planted.store.files import read_table, record_of, write_table
from planted.store.jobs import Job
from planted.studies.loading import load_planned


def run(job: Job) -> None:
    settings = job.settings
    model = load_planned(job)
    explainer = Explainer(model, settings["methods"], settings["seed"], settings["precision"])

    first, end = settings.get("start", 0), settings["examples"]
    rows = islice(iter_rows(job.input("rows") / settings["file"]), first, end)
    progress = Progress("examples", end - first)
    chunks: list[Path] = []
    while chunk := list(islice(rows, CHUNK)):
        start = first + CHUNK * len(chunks)
        chunks.append(job.scratch / f"{start}.parquet")
        if chunks[-1].exists():
            log.debug("resumed the examples from %d", start)
        else:
            table = explainer.explain(chunk, start)
            write_table(chunks[-1], table, record_of(table))
        progress.advance(len(chunk))

    table = join([read_table(path) for path in chunks])
    record = record_of(table)
    for name, reason in record["skipped"].items():
        log.info("skipped %s: %s", name, reason)
    write_table(job.path, table, job.record(**record, device=describe(model.device)))
