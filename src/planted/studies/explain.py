"""The explain stage: one group of methods over a file of rows. It resumes from its last finished chunk."""

from itertools import islice

from planted.data.rows import iter_rows
from planted.methods.run import Explainer
from planted.methods.table import join
from planted.progress import log
from planted.store.files import record_of, write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.loading import load_planned
from planted.studies.placing import model_record


def run(job: Job) -> None:
    settings = job.settings
    model = load_planned(job)
    explainer = Explainer(model, settings["methods"], settings["seed"], settings["precision"])

    first, end = settings.get("start", 0), settings["examples"]
    rows = islice(iter_rows(job.input("rows") / settings["file"]), first, end)
    table = join(in_chunks(job, rows, end - first, explainer.explain, first))
    record = record_of(table)
    for name, reason in record["skipped"].items():
        log.info("skipped %s: %s", name, reason)
    write_table(job.path, table, model_record(job, model, **record))
