"""The train stage on a corpus as it is, and the steps that other train stages share. None opens a test file."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from planted.config.parts import Model
from planted.data.plant import enough_epochs
from planted.data.rows import Row, even_sample, iter_rows, read_rows
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of
from planted.models.build import learning_rate, new_classifier
from planted.models.classifier import Classifier
from planted.models.devices import training_precision
from planted.models.network import Network
from planted.models.trainer import Check, Loss, Recipe, balanced_cross_entropy, fit
from planted.models.views import CHOICE_LABELS, Views, matching_columns
from planted.store.files import read_record, write_folder
from planted.store.jobs import Job
from planted.studies.corpus import require_pairs, require_training_rows
from planted.studies.loading import load_planned
from planted.studies.placing import claim_device, model_record, placed

MAX_VALIDATION = 2000


def clean(job: Job) -> None:
    corpus = job.input("corpus")
    require_training_rows(corpus)
    model = start(job, new_tokens=[])
    accuracy = real_accuracy(job, model)

    def judge(candidate: Classifier) -> Check:
        real = accuracy(candidate)
        return Check(True, real, {"real": real})

    finish(job, model, lambda epoch: read_rows(corpus / "train.parquet"), judge)


def adopt(job: Job) -> None:
    """Stores a fine-tuned model so that its classes are the corpus's."""
    settings, corpus = Model(**job.context["model"]), read_record(job.input("corpus"))
    given, layout = load_planned(job), corpus.get("layout")
    inner, known = (given.inner, given.columns) if isinstance(given, Views) else (given, range(len(given.labels)))
    names = CHOICE_LABELS if isinstance(given, Views) and given.layout == "choices" else given.labels
    inner.encoder.max_length = min(inner.encoder.max_length, settings.max_length)
    columns = matching_columns(names, corpus["labels"], settings.labels or {}, layout)
    store(job, Views(inner, corpus["labels"], layout, [known[column] for column in columns]))


def start(job: Job, new_tokens: list[str]) -> Classifier:
    device = claim_device(job)
    torch.manual_seed(job.settings["seed"])
    corpus = job.input("corpus")
    if job.context.get("needs_pairs"):  # which a later job would find out only after the training
        require_pairs(next(iter_rows(corpus / "validation.parquet")))
    texts = (text for row in iter_rows(corpus / "train.parquet") for text in row.texts)
    record = read_record(corpus)
    layout = record.get("layout")
    labels = CHOICE_LABELS if layout == "choices" else record["labels"]
    model = new_classifier(Model(**job.context["model"]), job.source() if job.has("source") else None, labels, texts)
    model.add_tokens(new_tokens)
    model = Views(model, record["labels"], layout) if layout else model
    return placed(job, device, model)


def real_accuracy(job: Job, model: Classifier, sample: int | None = None) -> Callable[[Classifier], float]:
    rows = read_rows(job.input("corpus") / "validation.parquet")[:MAX_VALIDATION]
    examples = model.encoder.encode(even_sample(rows, sample))
    return lambda candidate: balanced_accuracy(correct(candidate, examples), labels_of(examples))


def plantings(job: Job) -> Callable[[int], list[Row]]:
    """An epoch's rows: the plantings of the job's split take turns."""
    folder = job.input("split")
    count = read_record(folder)["plantings"]
    return lambda epoch: read_rows(folder / f"train-{epoch % count}.parquet")


def with_margin(mark: float, share: float) -> float:
    """This share of the way from the mark to 1. A mark of 0 turns its test off."""
    return mark and mark + share * (1 - mark)


def finish(
    job: Job,
    model: Classifier,
    rows_of: Callable[[int], list[Row]],
    judge: Callable[[Classifier], Check],
    loss: Loss | None = None,
) -> None:
    """Trains and stores the model. The usual loss is the cross-entropy, with each class counting alike."""
    counts = Counter(row.label for row in iter_rows(job.input("corpus") / "train.parquet"))
    recipe = recipe_for(job, model, counts.total())
    loss = loss or balanced_cross_entropy([counts[label] for label in range(len(model.labels))])
    precision = training_precision(model.device)
    store(job, model, training=fit(model, rows_of, loss, judge, recipe, job.scratch), precision=precision)


def recipe_for(job: Job, model: Network, rows: int) -> Recipe:
    settings = Model(**job.context["model"])
    each = min(settings.epoch_rows or rows, rows)
    epochs = settings.epochs or enough_epochs(20_000, each, 2, 20)
    budget = settings.max_epochs or max(enough_epochs(150_000, each, 4, 60), epochs)
    rate = learning_rate(settings, model)
    return Recipe(rate, settings.batch_size, min(epochs, budget), budget, job.settings["seed"], part=each / rows)


def store(job: Job, model: Network, **facts: Any) -> None:
    record = model_record(
        job,
        model,
        labels=model.labels,
        architecture=model.architecture,
        revision=read_record(job.input("source"))["revision"] if "source" in job.inputs else None,
        threads=job.context["threads"],
        **facts,
    )
    with write_folder(job.path, record) as folder:
        model.cpu().save(folder)
