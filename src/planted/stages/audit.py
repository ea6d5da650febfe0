"""The stages of an audit and of a repair."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from planted.auditing.run import run_audit
from planted.auditing.sample import Sample
from planted.config.auditing import Repairing
from planted.config.verbs import Audit
from planted.data.rows import read_rows, read_splits
from planted.models.devices import training_precision
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier
from planted.pipeline.jobs import ANSWERS, Job
from planted.repairing.proof import prove
from planted.repairing.trainer import RepairTrainer, trainable
from planted.repairing.trials import Trial, choose
from planted.stages.models import classifier, store_table, subject
from planted.stages.train import store_model
from planted.store.files import record_of


def probe(job: Job) -> None:
    """Runs a whole audit."""
    config = Audit(**job.context["config"])
    corpus = job.facts("corpus")
    rows = dict(zip(corpus["places"], read_rows(job.input("corpus") / "rows.parquet"), strict=True))
    sample = Sample(rows, corpus["summary"], config.options)
    with _predictor(job, "source") as predictor:
        findings = run_audit(predictor, sample, config.options, config.model_facts, config.dataset.path)
    store_table(job, predictor.subject, findings, audit=record_of(findings)["audit"])


def first_step(job: Job) -> None:
    """Extends a repair's families and, if asked, changes only the embeddings. It may store a record alone."""
    model, step = _trainer(job).first_step(job.settings["embeddings"])
    _store(job, model, repair=step.trial and step.trial.model_dump(), first_step=step.model_dump())


def mend(job: Job) -> None:
    """Runs one of a repair's trainings. One that gives no model, as a strategy's trial does, stores only its record."""
    strategy = job.settings.get("strategy") or choose(_trials(job))
    if strategy == "embeddings" and job.settings["part"] == "repaired":  # the first step has fitted them
        store_model(job, classifier(job, "sweep-embeddings"), repair=job.facts("sweep-embeddings")["repair"])
        return
    model, trial = _trainer(job).train(strategy, job.settings["part"], job.scratch)
    _store(job, model, repair=trial.model_dump())


def _trainer(job: Job) -> RepairTrainer:
    original = frozen(trainable(subject(job)))
    training_precision(original.device)
    splits = read_splits(job.input("corpus"), ("train", "validation"))
    return RepairTrainer(original, splits, job.facts("corpus")["summary"], Repairing(**job.settings["options"]))


def _store(job: Job, model: Classifier | None, **facts: Any) -> None:
    if model:
        store_model(job, model, **facts)
    else:
        with job.write_folder(**facts):
            pass


def proof(job: Job) -> None:
    """Proves a repair, from the original, the repaired model and, where there are any, its control and its twin."""
    splits = read_splits(job.input("corpus"))
    options = Repairing(**job.settings["options"])
    with ExitStack() as stack:
        models = {"before": stack.enter_context(_predictor(job, "source"))}
        for side, name in ("after", "repaired"), ("control", "control"), ("held_out", "twin"):
            if job.has(name) and "labels" in job.facts(name):
                models[side] = stack.enter_context(_predictor(job, name))
        reliance = prove(models, splits, job.facts("corpus")["summary"], options, _trials(job))
    store_table(job, models["after"].subject, reliance, **record_of(reliance))


def _trials(job: Job) -> list[Trial]:
    return [Trial(**trial.record["repair"]) for trial in job.artifacts("sweep")]


def _predictor(job: Job, name: str) -> Predictor:
    """Returns a predictor whose stored answers let the job resume. An audit's also serve later audits."""
    cache = Path(job.results, ANSWERS) if "config" in job.context else job.scratch
    return Predictor(frozen(subject(job, name)), cache)
