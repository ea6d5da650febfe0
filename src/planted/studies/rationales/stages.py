"""The stages of the rationale study."""

from functools import partial
from typing import Any

import pyarrow as pa

from planted.data.rationales import to_instances
from planted.pipeline.jobs import Job
from planted.stages.measure import Measurement
from planted.studies.rationales.perturb import SCHEMA, UnitsOf, human_units, perturbed, planted_units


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
    scores = pa.concat_tables(
        [each.table(["example_id", "method", "scores"]) for each in job.artifacts("attributions")]
    )
    table = measurement.table(SCHEMA, lambda task: perturbed(task, units_of(task), scores, fillers))
    measurement.store(table, fillers=fillers, **facts)
