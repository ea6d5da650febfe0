"""The plant stage: training rows with the six tokens, and probes that hold them all."""

import math
import random
from itertools import islice

from planted.data.plant import usual_plantings
from planted.data.rows import read_rows, write_rows
from planted.store.files import read_record, write_folder
from planted.store.jobs import Job
from planted.studies.interactions import rule

TEST_EXAMPLES, _VALIDATION_EXAMPLES = 2000, 500


def run(job: Job) -> None:
    corpus = job.input("corpus")
    labels = read_record(corpus)["labels"]
    classes = len(labels)
    hosts = {
        name: rule.hosts_of(read_rows(corpus / f"{name}.parquet"), classes, name)
        for name in ("train", "validation", "test")
    }
    count = usual_plantings(len(hosts["train"]))
    record = job.record(labels=labels, new_tokens=rule.tokens(classes), plantings=count)
    with write_folder(job.path, record) as folder:
        for name, size in ("validation", _VALIDATION_EXAMPLES), ("test", TEST_EXAMPLES):
            rows = rule.probe_rows(hosts[name], classes, random.Random(f"{job.settings['seed']} {name}"))
            write_rows(folder / f"{name}.parquet", islice(rows, math.ceil(size / classes) * classes))
        write_rows(folder / "hosts.parquet", hosts["test"][:TEST_EXAMPLES])
        for planting in range(count):
            rng = random.Random(f"{job.settings['seed']} train {planting}")
            write_rows(folder / f"train-{planting}.parquet", rule.training_rows(hosts["train"], classes, rng))
