"""The stages of the rationale study."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from planted.annotations.rationales import to_instances
from planted.data.rows import read_splits, require_training_rows
from planted.methods.passes import Task
from planted.models.subjects.views import Views
from planted.models.training.clean import train_clean
from planted.pipeline.jobs import Job
from planted.stages.measure import Measurement
from planted.stages.train import recipe, store_model, untrained
from planted.studies.rationales.perturb import SCHEMA, Units, human_units, perturb_example, planted_units
from planted.studies.rationales.selector import select_tokens


def train_selected(job: Job) -> None:
    """Trains and stores a select-then-predict model, which reads only the tokens that people marked most often."""
    [corpus] = job.artifacts("corpus")
    model = untrained(job)
    assert isinstance(model, Views)
    require_training_rows(corpus.record["sizes"]["train"])
    splits = read_splits(job.input("corpus"), ("train", "validation"))
    instances = to_instances(corpus, "train")
    model.selection = select_tokens(model.encode(splits["train"]), instances, corpus.record["share"])
    history = train_clean(model, splits["train"], splits["validation"], recipe(job, model))
    store_model(job, model, training=history)


def perturb_human(job: Job) -> None:
    """Stores the model's outputs on perturbed test examples of a corpus with human rationales."""
    [corpus] = job.artifacts("rows")
    share = job.settings.get("share") or corpus.record["share"]
    instances = to_instances(corpus, "test", job.settings["examples"])
    units_of = partial(human_units, instances, share)
    _store_perturbed(job, units_of, [job.settings["perturbation"]], share=share)


def perturb_planted(job: Job) -> None:
    """Stores the model's outputs on perturbed examples with a planted shortcut, under deletion and under masking."""
    units_of = partial(planted_units, job.settings["level"])
    _store_perturbed(job, units_of, ["delete", "mask"])


def _store_perturbed(job: Job, units_of: Callable[[Task], Units], perturbations: list[str], **facts: Any) -> None:
    """Perturbs each of the job's examples by each method's ranking, and stores the table with `facts` in its record."""
    measurement = Measurement(job)
    fillers = {}
    for perturbation in perturbations:
        fillers[perturbation] = "erase" if perturbation == "delete" else measurement.model.blank
    tables = [stored.table(["example_id", "method", "scores"]) for stored in job.artifacts("attributions")]
    attributions = pa.concat_tables(tables)

    def rows_of(task: Task) -> Iterator[dict[str, Any]]:
        for result in perturb_example(task, units_of(task), attributions, fillers, job.settings.get("dds", True)):
            yield vars(result)

    measurement.store(measurement.table(SCHEMA, rows_of), fillers=fillers, **facts)
