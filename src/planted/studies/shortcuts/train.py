"""The train stage, on clean and on mixed data. It never opens a test file."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch

from planted.config.schema import Model
from planted.data.plant import enough_epochs
from planted.data.rows import Row, iter_rows, read_rows
from planted.metrics.intervals import balanced_accuracy
from planted.models.build import learning_rate, new_classifier
from planted.models.classifier import Classifier
from planted.models.devices import claim_process, describe, training_precision
from planted.models.trainer import Check, Recipe, balanced_cross_entropy, fit
from planted.store.files import read_record, write_folder
from planted.store.jobs import Job
from planted.studies.shortcuts.measures import correct, labels_of, necessity

MAX_VALIDATION = 2000


def clean(job: Job) -> None:
    model = _start(job, new_tokens=[])
    accuracy = _real_accuracy(job, model)

    def judge(candidate: Classifier) -> Check:
        real = accuracy(candidate)
        return Check(True, real, {"real": real})

    _finish(job, model, lambda epoch: read_rows(job.input("corpus") / "train.parquet"), judge)


def mixed(job: Job) -> None:
    split = read_record(job.input("split"))
    model = _start(job, split["new_tokens"])
    model.encoder.require_known(split["tokens"])
    accuracy = _real_accuracy(job, model)
    synthetic = model.encoder.encode(read_rows(job.input("split") / "validation.parquet"))
    # Stricter than the pass marks, so that sampling error on the test set seldom undoes a pass.
    least_accuracy = _with_margin(job.settings["verify"]["accuracy"], 0.6)
    least_necessity = _with_margin(job.settings["verify"]["necessity"], 0.25)

    def judge(candidate: Classifier) -> Check:
        figures = {
            "real": accuracy(candidate),
            "synthetic": float(correct(candidate, synthetic).mean()),
            "necessity": necessity(candidate, synthetic)[0],
        }
        # Real accuracy only chooses among the epochs that pass: training on would lower it rather than mend it.
        shortfall = 5 * max(least_accuracy - figures["synthetic"], 0) + max(least_necessity - figures["necessity"], 0)
        passed = shortfall < 1e-9
        return Check(passed, figures["real"] if passed else -shortfall, figures)

    def rows_of(epoch: int) -> list[Row]:
        return read_rows(job.input("split") / f"train-{epoch % split['plantings']}.parquet")

    _finish(job, model, rows_of, judge)


def _with_margin(mark: float, share: float) -> float:
    """This share of the way from the mark to 1. A mark of 0 turns its test off."""
    return mark and mark + share * (1 - mark)


def _start(job: Job, new_tokens: list[str]) -> Classifier:
    device = claim_process(job.context["device"], job.context["threads"])
    torch.manual_seed(job.settings["seed"])
    corpus = job.input("corpus")
    source = job.input("source") if "source" in job.inputs else job.context.get("source")
    texts = (text for row in iter_rows(corpus / "train.parquet") for text in row.texts)
    labels = read_record(corpus)["labels"]
    model = new_classifier(Model(**job.context["model"]), Path(source) if source else None, labels, texts)
    model.add_tokens(new_tokens)
    model.token_budget = job.context["token_budget"]
    return model.to(device)


def _real_accuracy(job: Job, model: Classifier) -> Callable[[Classifier], float]:
    examples = model.encoder.encode(read_rows(job.input("corpus") / "validation.parquet")[:MAX_VALIDATION])
    return lambda candidate: balanced_accuracy(correct(candidate, examples), labels_of(examples))


def _finish(
    job: Job, model: Classifier, rows_of: Callable[[int], list[Row]], judge: Callable[[Classifier], Check]
) -> None:
    settings = Model(**job.context["model"])
    counts = Counter(row.label for row in iter_rows(job.input("corpus") / "train.parquet"))
    epochs = settings.epochs or enough_epochs(20_000, counts.total(), 2, 20)
    budget = settings.max_epochs or max(enough_epochs(150_000, counts.total(), 4, 60), epochs)
    recipe = Recipe(
        learning_rate(settings, model), settings.batch_size, min(epochs, budget), budget, job.settings["seed"]
    )
    loss = balanced_cross_entropy([counts[label] for label in range(len(model.labels))])
    precision = training_precision(model.device)
    history = fit(model, rows_of, loss, judge, recipe, job.scratch)
    record = job.record(
        labels=model.labels,
        architecture=model.architecture,
        revision=read_record(job.input("source"))["revision"] if "source" in job.inputs else None,
        training=history,
        device=describe(model.device),
        precision=precision,
        threads=job.context["threads"],
    )
    with write_folder(job.path, record) as folder:
        model.cpu().save(folder)
