"""The stages of the rationale study."""

from functools import partial
from typing import Any

import pyarrow as pa

from planted.annotations.rationales import to_instances
from planted.data.rows import read_splits, require_training_rows
from planted.models.subjects.views import Views
from planted.models.training.clean import train_clean
from planted.pipeline.jobs import Job
from planted.stages.measure import Measurement
from planted.stages.train import recipe, store_model, untrained
from planted.studies.rationales.perturb import SCHEMA, UnitsOf, human_units, perturbed, planted_units
from planted.studies.rationales.selector import selection


def train_selected(job: Job) -> None:
    [corpus], model = job.artifacts("corpus"), untrained(job)
    require_training_rows(corpus.record["sizes"]["train"])
    splits, instances = read_splits(job.input("corpus"), ("train", "validation")), to_instances(corpus, "train")
    assert isinstance(model, Views)
    model.selection = selection(model.encode(splits["train"]), instances, corpus.record["share"])
    store_model(job, model, training=train_clean(model, splits["train"], splits["validation"], recipe(job, model)))


def perturb_human(job: Job) -> None:
    [corpus], settings = job.artifacts("rows"), job.settings
    share = settings.get("share") or corpus.record["share"]
    instances = to_instances(corpus, "test", settings["examples"])
    _perturb(job, partial(human_units, instances, share), [settings["perturbation"]], share=share)


def perturb_planted(job: Job) -> None:
    _perturb(job, partial(planted_units, job.settings["level"]), ["delete", "mask"])


def _perturb(job: Job, units_of: UnitsOf, perturbations: list[str], **facts: Any) -> None:
    measurement = Measurement(job)
    fillers = {name: "erase" if name == "delete" else measurement.model.blank for name in perturbations}
    columns = ["example_id", "method", "scores"]
    scores = pa.concat_tables([each.table(columns) for each in job.artifacts("attributions")])
    table = measurement.table(SCHEMA, lambda task: perturbed(task, units_of(task), scores, fillers))
    measurement.store(table, fillers=fillers, **facts)
