"""Where a job's model runs, and the record of that."""

from typing import Any, TypeVar

import torch

from planted.models.devices import claim_process, describe
from planted.models.network import Network
from planted.store.files import Record
from planted.store.jobs import Job

AnyNetwork = TypeVar("AnyNetwork", bound=Network)


def claim_device(job: Job) -> torch.device:
    """Call it before a model is built or loaded, since it also sets the threads."""
    return claim_process(job.context["device"], job.context["threads"])


def placed(job: Job, device: torch.device, model: AnyNetwork) -> AnyNetwork:
    model.token_budget = job.context["token_budget"] or model.token_budget
    return model.to(device)


def model_record(job: Job, model: Network, **facts: Any) -> Record:
    return job.record(**{"device": describe(model.device), "precision": model.precision} | facts)
