"""The stages of an audit and of a repair."""

from contextlib import ExitStack
from pathlib import Path

from planted.auditing.run import run_audit
from planted.config.auditing import Repairing
from planted.config.verbs import Audit
from planted.data.rows import read_splits
from planted.models.devices import training_precision
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.pipeline.jobs import ANSWERS, Job
from planted.repairing.course import RepairTrainer, choose, trainable
from planted.repairing.proof import prove
from planted.stages.models import store_table, subject
from planted.stages.train import store_model
from planted.store.files import Record, record_of


def probe(job: Job) -> None:
    """Runs a whole audit."""
    splits = read_splits(job.input("corpus"), ("search", "test", "rest"))
    with _predictor(job, "source") as predictor:
        findings = run_audit(predictor, splits, job.facts("corpus")["summary"], Audit(**job.context["config"]))
    store_table(job, predictor.subject, findings, **record_of(findings))


def mend(job: Job) -> None:
    """One of a repair's trainings. A trial, and a twin that has no words to hold out, store only their record."""
    original, options = frozen(trainable(subject(job))), Repairing(**job.settings["options"])
    training_precision(original.device)
    course = RepairTrainer(
        original, read_splits(job.input("corpus"), ("train", "validation")), job.facts("corpus")["summary"], options
    )
    model, facts = course.train(job.settings.get("strategy") or choose(_trials(job)), job.settings["part"], job.scratch)
    if model:
        return store_model(job, model, repair=facts)
    with job.write_folder(repair=facts):
        return None


def proof(job: Job) -> None:
    names = {"before": "source", "after": "repaired", "control": "control"}
    names |= {"held_out": "twin"} if "labels" in job.facts("twin") else {}
    splits, corpus = read_splits(job.input("corpus")), job.facts("corpus")["summary"]
    with ExitStack() as stack:
        models = {side: stack.enter_context(_predictor(job, name)) for side, name in names.items()}
        found = prove(models, splits, corpus, Repairing(**job.settings["options"]), _trials(job))
    store_table(job, models["after"].subject, found, **record_of(found))


def _trials(job: Job) -> list[Record]:
    return [each.record["repair"] for each in job.artifacts("sweep")]


def _predictor(job: Job, name: str) -> Predictor:
    """Returns a predictor whose stored answers let the job resume. An audit's also serve later audits."""
    cache = Path(job.results, ANSWERS) if "config" in job.context else job.scratch
    return Predictor(frozen(subject(job, name)), cache)
