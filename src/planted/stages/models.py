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
from planted.models.word_patch import WordPatch
from planted.pipeline.jobs import Job
from planted.progress import Progress, log
from planted.store.files import Record, read_table, record_of, write_table

PATCH = "patch"

AnyNetwork = TypeVar("AnyNetwork", bound=Network)
Item = TypeVar("Item")


def on_device(job: Job, make: Callable[[torch.device], AnyNetwork]) -> AnyNetwork:
    """Returns the model that `make` builds or loads, on the job's device. The threads and the seed are set first."""
    device = _set_up_torch(job)
    return _move_to_device(job, make(device), device)


def _set_up_torch(job: Job) -> torch.device:
    """Sets torch's threads and seed for the job, and returns its device."""
    device = claim_process(job.context["device"], job.context["threads"])
    torch.manual_seed(job.seed)
    return device


def _move_to_device(job: Job, model: AnyNetwork, device: torch.device) -> AnyNetwork:
    """Gives a loaded model the job's token budget and device, after checking that its files did not change."""
    job.check_reads()
    model.token_budget = job.context["token_budget"] or model.token_budget
    return model.to(device)


def classifier(job: Job, name: str = "source") -> Classifier:
    """Loads the classifier that the job has under `name`, onto the job's device."""
    return on_device(job, lambda device: load_classifier(job.source(name)))


def subject(job: Job, name: str = "source") -> Subject:
    """Loads the model that the user named, or the checkpoint that is the job's input of another name.

    If the job has the input `patch`, that is applied to the model.
    """
    if job.has(name):
        source = job.source(name)
    else:  # a function or a pickle
        source = job.context["subject"]
        sys.path.insert(0, os.getcwd())  # the user's code may import more when it is called
    is_users_model = name == "source"
    options = ModelOptions(threshold=job.settings.get("threshold") if is_users_model else None)
    device = _set_up_torch(job)
    model = load_subject(source, options)
    if not isinstance(model, Classifier):
        return model
    if is_users_model and "content" in job.settings and content_digest(model) != job.settings["content"]:
        raise PlantedError(
            f"{source} gives other weights than when this run began. Run again, with a model that stays."
        )
    model = _move_to_device(job, model, device)
    if job.has(PATCH):
        return WordPatch.load(job.input(PATCH)).applied_to(model)
    return model


def ran_on(model: Network | Subject) -> Record:
    """Returns a model's device and precision, for the record of what it made."""
    device = describe(model.device) if isinstance(model, Network) else None
    return {"device": device, "precision": model.precision}


def store_table(job: Job, model: Network | Subject | None, table: pa.Table, **facts: Any) -> None:
    """Stores a table that was made with `model` as the job's output, and logs the methods that were `skipped`."""
    for name, reason in facts.get("skipped", {}).items():
        log.info("skipped %s: %s", name, reason)
    if model:
        facts = ran_on(model) | facts
    job.write_table(table, **facts)


def in_chunks(
    job: Job,
    items: Iterable[Item],
    count: int,
    work: Callable[[list[Item], int], pa.Table],
    first: int = 0,
    size: int = CHUNK,
) -> list[pa.Table]:
    """Returns the table of `work(chunk, number of its first item)` for each chunk of the first `count` items.

    Items are numbered from `first`. Each table is saved at once, and those that an earlier try saved are read back.
    """
    progress = Progress("examples", count)
    remaining = islice(items, count)
    tables: list[pa.Table] = []
    while True:
        chunk = list(islice(remaining, size))
        if not chunk:
            return tables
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
