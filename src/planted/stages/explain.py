"""The explain stage: one group of methods over a file of rows. It resumes from its last finished chunk."""

from itertools import islice

from planted.data.rows import iter_rows
from planted.methods.run import Explainer
from planted.methods.table import join
from planted.pipeline.jobs import Job
from planted.stages.models import classifier, in_chunks, store_table
from planted.store.files import record_of


def explain(job: Job) -> None:
    settings, model = job.settings, classifier(job)
    explainer = Explainer(model, settings["methods"], job.seed, settings["precision"])
    first, end = settings.get("start", 0), settings["examples"]
    rows = islice(iter_rows(job.input("rows") / settings["file"]), first, end)
    table = join(in_chunks(job, rows, end - first, explainer.explain, first))
    store_table(job, model, table, **record_of(table))
