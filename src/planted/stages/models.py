"""A job's model on its device, and the tables that are made with it."""

from collections.abc import Callable
from typing import Any, TypeVar

import pyarrow as pa
import torch

from planted.models.classifier import Classifier
from planted.models.devices import claim_process, describe
from planted.models.load import load_classifier
from planted.models.network import Network
from planted.pipeline.jobs import Job
from planted.progress import log
from planted.store.files import Record

AnyNetwork = TypeVar("AnyNetwork", bound=Network)


def on_device(job: Job, make: Callable[[torch.device], AnyNetwork]) -> AnyNetwork:
    """Sets the threads and the seed before `make` builds or loads the model."""
    device = claim_process(job.context["device"], job.context["threads"])
    torch.manual_seed(job.seed)
    model = make(device)
    model.token_budget = job.context["token_budget"] or model.token_budget
    return model.to(device)


def classifier(job: Job, name: str = "source") -> Classifier:
    return on_device(job, lambda device: load_classifier(job.source(name)))


def ran_on(model: Network) -> Record:
    return {"device": describe(model.device), "precision": model.precision}


def store_table(job: Job, model: Network | None, table: pa.Table, **facts: Any) -> None:
    for name, reason in facts.get("skipped", {}).items():
        log.info("skipped %s: %s", name, reason)
    job.write_table(table, **(ran_on(model) if model else {}) | facts)
