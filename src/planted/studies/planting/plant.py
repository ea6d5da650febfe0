"""The plant stage: mixed training data, and synthetic validation and test sets."""

import math
import random
from itertools import islice

from planted.config.parts import Shortcut
from planted.data.plant import Rule, mixed, placebo_probes, synthetic, synthetic_share, usual_plantings
from planted.data.rows import read_rows, write_rows
from planted.progress import Progress
from planted.store.files import read_record, write_folder
from planted.store.jobs import Job


def run(job: Job) -> None:
    shortcut = Shortcut(name=job.context["name"], **job.settings["shortcut"])
    corpus = job.input("corpus")
    labels = read_record(corpus)["labels"]
    rule = Rule(shortcut, labels)

    def rng(purpose: str) -> random.Random:
        return random.Random(f"{job.settings['seed']} {shortcut.kind} {purpose}")

    record = job.record(labels=labels, tokens=rule.tokens, new_tokens=rule.new_tokens)
    with write_folder(job.path, record) as folder:
        size = math.ceil(shortcut.test_examples / len(labels)) * len(labels)
        for name in "validation", "test":
            rows = read_rows(corpus / f"{name}.parquet")
            hosts = [row for row, free in zip(rows, rule.can_host(rows, name), strict=True) if free]
            write_rows(folder / f"{name}.parquet", islice(synthetic(hosts, rule, rng(name)), size))
        if shortcut.placebo:
            write_rows(folder / "placebo.parquet", islice(placebo_probes(hosts, rule, rng("placebo")), size))

        rows = read_rows(corpus / "train.parquet")
        free = rule.can_host(rows, "train")
        record["plantings"] = shortcut.plantings or usual_plantings(len(rows))
        record["share"] = synthetic_share(shortcut, rows)
        progress = Progress("plantings", record["plantings"])
        for planting in range(record["plantings"]):
            write_rows(folder / f"train-{planting}.parquet", mixed(rows, free, rule, rng(f"train {planting}")))
            progress.advance(1)
