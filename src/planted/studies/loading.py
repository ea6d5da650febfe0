"""The model of a job, on its device."""

from planted.models.classifier import Classifier
from planted.models.load import load_classifier
from planted.store.jobs import Job
from planted.studies.placing import claim_device, placed


def load_planned(job: Job, name: str = "source") -> Classifier:
    return placed(job, claim_device(job), load_classifier(job.source(name)))
