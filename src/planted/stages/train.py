"""The train stages for text classifiers, and the steps that other train stages share. None opens a test file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from planted.comparing.training import least_real_accuracy, train_mixed
from planted.config.parts import Model, Verify
from planted.data.rows import Row, iter_rows, read_rows, require_pairs, require_training_rows
from planted.models.devices import training_precision
from planted.models.network import Network
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.load import save_classifier
from planted.models.training.build import adopted, new_classifier, recipe_for
from planted.models.training.clean import train_clean
from planted.models.training.trainer import Recipe
from planted.pipeline.jobs import Job
from planted.stages.models import classifier, on_device, ran_on


def clean(job: Job) -> None:
    require_training_rows(job.facts("corpus")["sizes"]["train"])
    rows, validation = (read_rows(job.input("corpus") / f"{name}.parquet") for name in ("train", "validation"))
    model = untrained(job)
    store_model(job, model, training=train_clean(model, rows, validation, recipe(job, model)))


def mixed(job: Job) -> None:
    model, marks = untrained(job), Verify(**job.settings["verify"])
    model.encoder.require_known(job.facts("split")["tokens"])
    synthetic, real = (read_rows(job.input(name) / "validation.parquet") for name in ("split", "corpus"))
    how = recipe(job, model)
    floor = least_real_accuracy(classifier(job, "clean"), real, marks) if how.part < 1 else 0.0
    store_model(job, model, training=train_mixed(model, plantings(job), synthetic, real, marks, how, floor))


def adopt(job: Job) -> None:
    """Stores a fine-tuned model so that its classes are the corpus's."""
    settings, corpus = Model(**job.context["model"]), job.facts("corpus")
    store_model(job, adopted(classifier(job), settings, corpus["labels"], corpus.get("layout")))


def untrained(job: Job) -> Classifier:
    """The model that training starts from, with the new tokens of the job's split if it has one."""
    folder, corpus, settings = job.input("corpus"), job.facts("corpus"), Model(**job.context["model"])
    if job.context.get("needs_pairs"):  # which a later job would find out only after the training
        require_pairs(next(iter_rows(folder / "validation.parquet")))
    texts = (text for row in iter_rows(folder / "train.parquet") for text in row.texts)
    source, tokens = job.optional("source"), job.facts("split")["new_tokens"] if job.has("split") else []
    return on_device(
        job, lambda _: new_classifier(settings, source, corpus["labels"], texts, tokens, corpus.get("layout"))
    )


def plantings(job: Job) -> Callable[[int], list[Row]]:
    """An epoch's rows: the plantings of the job's split take turns."""
    count = job.facts("split")["plantings"]
    return lambda epoch: read_rows(job.input("split") / f"train-{epoch % count}.parquet")


def recipe(job: Job, model: Network) -> Recipe:
    training_precision(model.device)
    rows = job.facts("corpus" if job.has("corpus") else "split")["sizes"]["train"]
    return replace(recipe_for(Model(**job.context["model"]), model, rows, job.seed), scratch=job.scratch)


def store_model(job: Job, model: Network, **facts: Any) -> None:
    facts |= ran_on(model) | ({"precision": training_precision(model.device)} if "training" in facts else {})
    facts |= {"labels": model.labels, "architecture": model.architecture, "threads": job.context["threads"]}
    facts["revision"] = job.facts("source")["revision"] if "source" in job.inputs else None
    with job.write_folder(**facts) as folder:
        if isinstance(model, Classifier):
            save_classifier(model.cpu(), folder)
        else:
            model.cpu().save(folder)
