"""A job's model on its device, and the tables that are made with it, in chunks that outlive a crash."""

import os
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa
import torch

from planted.config.subjects import ModelOptions
from planted.errors import PlantedError
from planted.models.batcher import CHUNK
from planted.models.devices import claim_process, describe
from planted.models.network import Network
from planted.models.predictor import content_digest
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.load import load_classifier, load_subject
from planted.models.subjects.subject import Subject
from planted.pipeline.jobs import Job
from planted.progress import Progress, log
from planted.store.files import Record, read_table, record_of, write_table

AnyNetwork = TypeVar("AnyNetwork", bound=Network)
Item = TypeVar("Item")


def on_device(job: Job, make: Callable[[torch.device], AnyNetwork]) -> AnyNetwork:
    """Sets the threads and the seed before `make` builds or loads the model."""
    device = _claim_device(job)
    return _placed(job, make(device), device)


def _claim_device(job: Job) -> torch.device:
    device = claim_process(job.context["device"], job.context["threads"])
    torch.manual_seed(job.seed)
    return device


def _placed(job: Job, model: AnyNetwork, device: torch.device) -> AnyNetwork:
    job.check_reads()
    model.token_budget = job.context["token_budget"] or model.token_budget
    return model.to(device)


def classifier(job: Job, name: str = "source") -> Classifier:
    return on_device(job, lambda device: load_classifier(job.source(name)))


def subject(job: Job, name: str = "source") -> Subject:
    """Loads the model that the user named, or the checkpoint that is the job's input of another name."""
    if not job.has(name):
        sys.path.insert(0, os.getcwd())  # the user's code may import more when it is called
    source = job.source(name) if job.has(name) else job.context["subject"]
    options = ModelOptions(threshold=job.settings.get("threshold") if name == "source" else None)
    device = _claim_device(job)
    model = load_subject(source, options)
    if not isinstance(model, Classifier):
        return model
    if name == "source" and "content" in job.settings and content_digest(model) != job.settings["content"]:
        raise PlantedError(
            f"{source} gives other weights than when this run began. Run again, with a model that stays."
        )
    return _placed(job, model, device)


def ran_on(model: Network | Subject) -> Record:
    return {"device": describe(model.device) if isinstance(model, Network) else None, "precision": model.precision}


def store_table(job: Job, model: Network | Subject | None, table: pa.Table, **facts: Any) -> None:
    for name, reason in facts.get("skipped", {}).items():
        log.info("skipped %s: %s", name, reason)
    job.write_table(table, **(ran_on(model) if model else {}) | facts)


def in_chunks(
    job: Job,
    items: Iterable[Item],
    count: int,
    work: Callable[[list[Item], int], pa.Table],
    first: int = 0,
    size: int = CHUNK,
) -> list[pa.Table]:
    """The tables of `work(chunk, number of its first item)`. Those that an earlier try finished are read back."""
    progress, remaining = Progress("examples", count), islice(items, count)
    tables: list[pa.Table] = []
    while chunk := list(islice(remaining, size)):
        start = first + size * len(tables)
        path = job.scratch / f"{start}.parquet"
        if path.exists():
            log.debug("resumed the examples from %d", start)
        else:
            table = work(chunk, start)
            job.check_reads()
            write_table(path, table, record_of(table) if table.schema.metadata else {})
        tables.append(read_table(path))
        progress.advance(len(chunk))
    return tables
