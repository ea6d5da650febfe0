"""The stages of an audit and of a repair."""

import time
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.findings import audit
from planted.auditing.outcomes import Answers, Asker
from planted.config.auditing import Auditing, Repairing
from planted.data.rows import read_splits
from planted.errors import PlantedError
from planted.models.devices import training_precision
from planted.models.precision import frozen
from planted.pipeline.jobs import Job
from planted.progress import log
from planted.repairing.course import Course, choose, trainable
from planted.repairing.proof import prove
from planted.stages.models import store_table, subject
from planted.stages.train import store_model
from planted.store.files import Record, read_table, record_of, write_table

_EVERY = 20  # seconds between two stores of a model's answers


def probe(job: Job) -> None:
    salient: list[dict[str, Any]] = []
    for file in job.artifacts("attributions"):
        for method, reason in file.record["skipped"].items():
            if job.settings["asked"]:
                raise PlantedError(f"The method {method} cannot run here: {reason}. Name another with --method.")
        salient = file.table(["scores", "segment_ids", "tokens"]).to_pylist()
    ask, splits = _asker(job, "source"), read_splits(job.input("corpus"), ("search", "test", "rest"))
    found = audit(ask, splits, job.facts("corpus")["summary"], Auditing(**job.settings["options"]), salient)
    store_table(job, ask.subject, found, **record_of(found))


def mend(job: Job) -> None:
    """One of a repair's trainings. A trial, and a twin that has no words to hold out, store only their record."""
    original, options = frozen(trainable(subject(job))), Repairing(**job.settings["options"])
    training_precision(original.device)
    course = Course(
        original, read_splits(job.input("corpus"), ("train", "validation")), job.facts("corpus")["summary"], options
    )
    model, facts = course.train(job.settings.get("strategy") or choose(_trials(job)), job.settings["part"], job.scratch)
    if model:
        return store_model(job, model, repair=facts)
    with job.write_folder(repair=facts):
        return None


def proof(job: Job) -> None:
    names = {"before": "source", "after": "repaired", "control": "control"}
    names |= {"held_out": "twin"} if "labels" in job.facts("twin") else {}
    models, options = {side: _asker(job, name) for side, name in names.items()}, Repairing(**job.settings["options"])
    found = prove(models, read_splits(job.input("corpus")), job.facts("corpus")["summary"], options, _trials(job))
    store_table(job, models["after"].subject, found, **record_of(found))


def _trials(job: Job) -> list[Record]:
    return [each.record["repair"] for each in job.artifacts("sweep")]


def _asker(job: Job, name: str) -> Asker:
    """It stores the model's answers now and then. A job that starts again asks the same, and finds them."""
    files, known = sorted(job.scratch.glob(f"{name}-*.parquet")), Answers()
    for table in map(read_table, files):
        known |= zip(
            table["key"].to_pylist(), np.array(table["logits"].to_pylist(), record_of(table)["type"]), strict=True
        )
    if known:
        log.info("resuming with %d of the model's answers", len(known))
    waiting, last = Answers(), time.monotonic()

    def keep(new: Answers) -> None:
        nonlocal last
        waiting.update(new)
        if time.monotonic() - last > _EVERY:
            job.check_reads()
            files.append(job.scratch / f"{name}-{len(files)}.parquet")
            logits = np.array(list(waiting.values()))
            write_table(
                files[-1], pa.table({"key": list(waiting), "logits": logits.tolist()}), {"type": str(logits.dtype)}
            )
            waiting.clear()
            last = time.monotonic()

    return Asker(frozen(subject(job, name)), known, keep)
