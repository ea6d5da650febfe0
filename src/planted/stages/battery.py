"""The stages that teach and verify a battery, for a model that is trained here or for a copy of the user's."""

from dataclasses import replace

from planted.comparing.battery import Battery
from planted.comparing.teaching import EPOCHS, copyable, taught, taught_copy
from planted.comparing.truth import verify_battery
from planted.config.battery import BatteryOptions
from planted.config.parts import Model
from planted.config.sizes import MAX_EPOCHS
from planted.data.rows import read_splits
from planted.models.devices import training_precision
from planted.models.precision import frozen
from planted.pipeline.jobs import Job
from planted.stages.models import classifier, store_table, subject
from planted.stages.train import recipe, store_model, untrained
from planted.store.files import record_of


def train(job: Job) -> None:
    model, given = untrained(job), Model(**job.context["model"])
    most = given.max_epochs or max(MAX_EPOCHS, given.epochs or 0)
    how = replace(recipe(job, model), epochs=min(given.epochs or EPOCHS, most), max_epochs=most)
    splits = read_splits(job.input("corpus"), ("train", "validation"))
    store_model(job, model, **taught(model, splits, BatteryOptions(**job.settings["battery"]), how))


def copy(job: Job) -> None:
    original, options = frozen(copyable(subject(job))), BatteryOptions(**job.settings["battery"])
    training_precision(original.device)
    splits = read_splits(job.input("corpus"), ("train", "validation"))
    model, facts = taught_copy(original, splits, options, job.settings["epochs"], job.seed, job.scratch)
    store_model(job, model, **facts)


def verify(job: Job) -> None:
    model, battery = frozen(classifier(job, "mixed")), Battery(**job.facts("mixed")["battery"])
    original = frozen(copyable(subject(job))) if job.has("source") or job.has("subject") else None
    splits, options = read_splits(job.input("corpus"), ("train", "test")), BatteryOptions(**job.settings["battery"])
    found = verify_battery(model, battery, splits, options, job.seed, original)
    store_table(job, model, found, **record_of(found))
