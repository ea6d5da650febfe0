"""The model of a job, on its device."""

from planted.models.classifier import Classifier
from planted.models.devices import claim_process
from planted.models.load import load_classifier
from planted.store.jobs import Job


def load_planned(job: Job, name: str = "source") -> Classifier:
    """`name` is one of the job's inputs, or the user's own folder in its context."""
    device = claim_process(job.context["device"], job.context["threads"])
    model = load_classifier(job.input(name) if name in job.inputs else job.context[name]).to(device)
    model.token_budget = job.context["token_budget"]
    return model
