"""The train stages for text classifiers, and the steps that other train stages share. None opens a test file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from planted.comparing.short_texts import needs_short_texts, train_on_short_texts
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
from planted.progress import log
from planted.stages.models import classifier, on_device, ran_on


def clean(job: Job) -> None:
    """Trains and stores a model on the corpus as it is."""
    require_training_rows(job.facts("corpus")["sizes"]["train"])
    train_rows = read_rows(job.input("corpus") / "train.parquet")
    validation_rows = read_rows(job.input("corpus") / "validation.parquet")
    model = untrained(job)
    history = train_clean(model, train_rows, validation_rows, recipe(job, model))
    store_model(job, model, training=history)


def mixed(job: Job) -> None:
    """Trains and stores a model on real and planted rows, until it has learnt the shortcut or used up its epochs."""
    model = untrained(job)
    thresholds = Verify(**job.settings["verify"])
    model.encoder.require_known(job.facts("split")["tokens"])
    synthetic_rows = read_rows(job.input("split") / "validation.parquet")
    real_rows = read_rows(job.input("corpus") / "validation.parquet")
    training_recipe = recipe(job, model)
    min_real_accuracy = 0.0
    if training_recipe.part < 1:  # epochs on part of the corpus go on until the clean model's accuracy is reached
        min_real_accuracy = least_real_accuracy(classifier(job, "clean"), real_rows, thresholds)
    learning_rate = training_recipe.learning_rate  # as it is configured, which is what advice can name
    if needs_short_texts(model, synthetic_rows):
        log.info("The texts are long, so the rule is first taught in short ones.")
        training_recipe = train_on_short_texts(
            model, plantings(job), synthetic_rows, real_rows, thresholds, training_recipe
        )
    history = train_mixed(
        model, plantings(job), synthetic_rows, real_rows, thresholds, training_recipe, min_real_accuracy
    )
    store_model(job, model, training=history | {"learning_rate": learning_rate})


def adopt(job: Job) -> None:
    """Stores a model that is fine-tuned already, with its classes matched to the corpus's."""
    settings = Model(**job.context["model"])
    corpus = job.facts("corpus")
    model = adopted(classifier(job), settings, corpus["labels"], corpus.get("layout"))
    store_model(job, model)


def untrained(job: Job) -> Classifier:
    """Returns the model that training starts from, with the new tokens of the job's split if it has one."""
    corpus = job.facts("corpus")
    settings = Model(**job.context["model"])
    if job.context.get("needs_pairs"):  # which a later job would find out only after the training
        first_row = next(iter_rows(job.input("corpus") / "validation.parquet"))
        require_pairs(first_row)
    source = job.optional("source")
    new_tokens = job.facts("split")["new_tokens"] if job.has("split") else []

    def build(device: object) -> Classifier:
        texts = _training_texts(job)
        return new_classifier(settings, source, corpus["labels"], texts, new_tokens, corpus.get("layout"))

    return on_device(job, build)


def _training_texts(job: Job) -> Iterator[str]:
    for row in iter_rows(job.input("corpus") / "train.parquet"):
        yield from row.texts


def plantings(job: Job) -> Callable[[int], list[Row]]:
    """Returns a function that reads an epoch's training rows. The plantings of the job's split are used in turn."""
    count = job.facts("split")["plantings"]

    def rows_of_epoch(epoch: int) -> list[Row]:
        return read_rows(job.input("split") / f"train-{epoch % count}.parquet")

    return rows_of_epoch


def recipe(job: Job, model: Network) -> Recipe:
    """Returns the settings with which the job trains this model, with the folder in which it can resume."""
    training_precision(model.device)  # it switches TF32 on, where the GPU has it
    data = job.facts("corpus" if job.has("corpus") else "split")
    settings = recipe_for(Model(**job.context["model"]), model, data["sizes"]["train"], job.seed)
    return replace(settings, scratch=job.scratch)


def store_model(job: Job, model: Network, **facts: Any) -> None:
    """Stores a model as the job's output, with these facts in its record. A trained one has the fact `training`."""
    facts |= ran_on(model)
    if "training" in facts:
        facts["precision"] = training_precision(model.device)
    facts |= {"labels": model.labels, "architecture": model.architecture, "threads": job.context["threads"]}
    facts["revision"] = job.facts("source")["revision"] if "source" in job.inputs else None
    with job.write_folder(**facts) as folder:
        if isinstance(model, Classifier):
            save_classifier(model.cpu(), folder)
        else:
            model.cpu().save(folder)
