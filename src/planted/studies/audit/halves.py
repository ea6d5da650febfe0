"""An audit's corpus stage: one half in which to search for cues, and one on which to test them."""

import random

from planted.data.rows import write_rows
from planted.errors import PlantedError
from planted.store.files import write_folder
from planted.store.jobs import Job
from planted.studies.corpus import read_planned

MIN_TEXTS = 20


def run(job: Job) -> None:
    dataset, corpus = read_planned(job, need_labels=False)
    rows = sorted(corpus.splits["train"], key=lambda row: row.texts)
    if len(rows) < MIN_TEXTS:
        raise PlantedError(f"{dataset.path} has {len(rows)} different texts. An audit needs at least {MIN_TEXTS}.")
    random.Random(dataset.split_seed).shuffle(rows)
    size = min(len(rows) // 2, job.settings["examples"])
    record = job.record(seed=dataset.split_seed, labels=corpus.labels, summary=corpus.summary())
    with write_folder(job.path, record | {"sizes": {"search": size, "test": size}}) as folder:
        write_rows(folder / "search.parquet", rows[:size])
        write_rows(folder / "test.parquet", rows[-size:])
