"""The verb `audit`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from planted.auditing.linear import fit_linear_model
from planted.auditing.result import AuditResult
from planted.auditing.run import run_audit
from planted.auditing.sample import Sample, counted_rows
from planted.comparing.stored_verdict import method_of
from planted.config.auditing import Auditing
from planted.config.load import check
from planted.config.methods import parse_method
from planted.config.parts import Dataset
from planted.config.verbs import Audit
from planted.cues.files import accepted, named_cues
from planted.errors import PlantedError
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.models.sentence_encoder import ENCODERS, load_encoder
from planted.pipeline.jobs import versions
from planted.progress import log
from planted.report.page import Shell
from planted.verbs.request import DataRequest, ModelRequest, Workflow, answers_folder, files_among

_FEWEST_EXAMPLES = 10


@dataclass(frozen=True)
class AuditRequest:
    """An audit as the user asked for it. `planted.audit` describes the fields."""

    model: ModelRequest
    data: DataRequest
    cues: Any
    only: bool
    budget: int | None
    gate: bool
    method: Any
    accept: Any
    limit: float
    labels: Mapping[Any, str] | None
    encoder: str
    examples: int | None
    trials: int | None
    screen: int
    results: Path | None
    has_baseline: bool = False

    def inputs(self) -> list[Path]:
        return [*self.data.files(), *files_among(self.cues, self.accept, self.method, self.model.source)]

    def options(self) -> Auditing:
        settings = named_cues(self.cues) | {
            "accepted": accepted(self.accept),
            "labels": self.labels or {},
            "only": self.only,
            "limit": self.limit,
            "budget": self.budget,
            "gate": self.gate,
            "has_baseline": self.has_baseline,
            "examples": None if self.examples is None else max(self.examples, _FEWEST_EXAMPLES),
            "trials": self.trials,
            "screen": self.screen,
            "method": parse_method(method_of(self.method)).name if self.method else None,
            "encoder": self.encoder,
            "seed": self.data.seed,
        }
        return check(Auditing, settings, "the options")


def audit(request: AuditRequest, workflow: Workflow | None = None) -> AuditResult:
    """Audits the model in this process or, with a `workflow`, in one of its jobs. Without a model, audits the data."""
    options = request.options()
    if options.encoder not in ENCODERS:
        load_encoder(options.encoder)  # a faulty one is refused before the work
    reading = {"keep_variants": True, **request.data.reading, "split": None}  # all rows are used, in the file's order
    request = replace(request, data=replace(request.data, reading=reading))
    if request.model.source is None:
        table = _audit_data_alone(request, options, workflow)
    elif workflow is None:
        table = _audit_here(request, options)
    else:
        table = _audit_in_workflow(request, options, workflow)
    result = AuditResult(table, Shell("planted.auditing", versions=versions()))
    result.inputs = request.inputs()
    if not options.gate and options.budget is None:
        result.as_gate = partial(audit, replace(request, gate=True, has_baseline=True), workflow)
    for note in result.notes:
        log.warning("%s", note)
    return result


def _audit_here(request: AuditRequest, options: Auditing) -> pa.Table:
    """A checkpoint is slow to load, so its data is read first. Any other model may name the columns that it reads."""
    data = request.data
    sample = _sample(data, data.dataset(), options) if request.model.is_checkpoint else None
    with request.model.open() as subject:
        sample = sample or _sample(data, data.dataset(subject.text_columns), options)
        with Predictor(frozen(subject), answers_folder(request.results)) as predictor:
            return run_audit(predictor, sample, options, request.model.facts(subject), data.name)


def _audit_data_alone(request: AuditRequest, options: Auditing, workflow: Workflow | None) -> pa.Table:
    if options.gate or workflow or request.model.threshold is not None:
        raise PlantedError("A gate, a threshold and a profile need a model. Give one, or leave them out.")
    sample = _sample(request.data, request.data.dataset(), options)
    return run_audit(Predictor(fit_linear_model(sample)), sample, options, None, request.data.name)


def _audit_in_workflow(request: AuditRequest, options: Auditing, workflow: Workflow) -> pa.Table:
    """A checkpoint is checked here first. A function may load only on the cluster."""
    settings = request.model.settings(None, for_workflow=False)
    if request.model.is_checkpoint:
        with request.model.open(for_workflow=True) as subject:
            settings = request.model.settings(subject, for_workflow=False)
    settings |= {"study": "audit", "options": options, "dataset": request.data.dataset()}
    return workflow(check(Audit, settings, "the options")).table("findings")


def _sample(data: DataRequest, dataset: Dataset, options: Auditing) -> Sample:
    corpus = data.read(dataset, by_place=True)
    return Sample(counted_rows(corpus.by_place, options.seed), corpus.summary(), options)
