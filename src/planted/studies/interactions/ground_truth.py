"""The stages that plant the pairs, train on them, and verify that one interacts and the other does not."""

import math
import random
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from planted.data.plant import enough_epochs
from planted.data.rows import read_rows, write_rows
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of, margins, predict
from planted.models.classifier import Classifier
from planted.models.devices import describe
from planted.models.encoding import Example
from planted.models.trainer import Check
from planted.store.files import read_record, write_folder, write_table
from planted.store.jobs import Job
from planted.studies.interactions import rule
from planted.studies.loading import load_planned
from planted.studies.training import finish, plantings, start, with_margin

TEST_EXAMPLES, _VALIDATION_EXAMPLES = 2000, 500
# On the logit margin: the least contrast of a pair that interacts, and the most of one that does not.
INTERACTS, ADDS_UP = 1.5, 0.75


def plant(job: Job) -> None:
    corpus = job.input("corpus")
    labels = read_record(corpus)["labels"]
    classes = len(labels)
    hosts = {
        name: rule.hosts_of(read_rows(corpus / f"{name}.parquet"), classes, name)
        for name in ("train", "validation", "test")
    }
    count = enough_epochs(150_000, len(hosts["train"]), 1, 60)
    record = job.record(labels=labels, new_tokens=rule.tokens(classes), plantings=count)
    with write_folder(job.path, record) as folder:
        for name, size in ("validation", _VALIDATION_EXAMPLES), ("test", TEST_EXAMPLES):
            rows = rule.probe_rows(hosts[name], classes, random.Random(f"{job.settings['seed']} {name}"))
            write_rows(folder / f"{name}.parquet", islice(rows, math.ceil(size / classes) * classes))
        write_rows(folder / "hosts.parquet", hosts["test"][:TEST_EXAMPLES])
        for planting in range(count):
            rng = random.Random(f"{job.settings['seed']} train {planting}")
            write_rows(folder / f"train-{planting}.parquet", rule.training_rows(hosts["train"], classes, rng))


def train(job: Job) -> None:
    folder, split = job.input("split"), read_record(job.input("split"))
    model = start(job, split["new_tokens"])
    validation = model.encoder.encode(read_rows(folder / "validation.parquet"))
    marks = {name: with_margin(mark, 0.5) for name, mark in job.settings["verify"].items()}

    def judge(candidate: Classifier) -> Check:
        figures = measure(candidate, validation)
        shortfall = sum(max(mark - figures[name], 0) for name, mark in marks.items())
        return Check(shortfall < 1e-9, -shortfall, figures)

    finish(job, model, plantings(job), judge, _loss)


def _loss(model: Classifier, examples: Sequence[Example]) -> Tensor:
    """The squared error of the logits, up to a shift of all classes."""
    wanted = np.array([rule.target(example.row, len(model.labels)) for example in examples], dtype=np.float32)
    errors = model(model.collate(examples)) - torch.from_numpy(wanted).to(model.device)
    return errors.var(dim=1, correction=0).mean()


def verify(job: Job) -> None:
    model, marks = load_planned(job, "mixed"), job.settings["verify"]
    synthetic, real = (
        model.encoder.encode(read_rows(job.input("split") / f"{name}.parquet")) for name in ("test", "hosts")
    )
    figures = measure(model, synthetic)
    figures["original_accuracy"] = balanced_accuracy(correct(model, real), labels_of(real))
    history = read_record(job.input("mixed"))["training"]
    epochs = len(history["epochs"])
    advice = [f"'{name}' is {figures[name]:.3f}, below {mark}." for name, mark in marks.items() if figures[name] < mark]
    if advice:
        key = "epochs" if history["passed"] else "max_epochs"
        advice.append(f"Set the model's '{key}' to {2 * epochs}, or use a larger model.")
    row = figures | {"chance": 1 / len(model.labels), "synthetic_examples": len(synthetic), "epochs": epochs}
    table = pa.Table.from_pylist([row | {"verified": not advice, "advice": " ".join(advice)}])
    write_table(job.path, table, job.record(device=describe(model.device), precision="fp32"))


def measure(model: Classifier, examples: Sequence[Example]) -> dict[str, float]:
    """Tokens are deleted, as they are absent in training. `holds` is the share of examples that pass both tests."""
    labels = labels_of(examples)

    def without(role: str, *segments: int) -> np.ndarray:
        return predict(
            model, [each.select(~(each.positions(role) & np.isin(each.segments, segments))) for each in examples]
        )

    intact, contrasts, effects = predict(model, examples), {}, {}
    for role in "pair", "additive":
        first, second, neither = (without(role, *segments) for segments in ([1], [0], [0, 1]))
        contrasts[role] = margins(intact - first - second + neither, labels)
        effects[role] = np.minimum(np.ptp(intact - first, axis=1), np.ptp(intact - second, axis=1))  # on any class
    interacts = contrasts["pair"] >= INTERACTS
    adds_up = (np.abs(contrasts["additive"]) <= ADDS_UP) & (effects["additive"] > ADDS_UP)
    figures = {"synthetic_accuracy": intact.argmax(axis=1) == labels, "interacts": interacts, "adds_up": adds_up}
    figures |= {"holds": interacts & adds_up, "pair_contrast": contrasts["pair"]}
    figures |= {"additive_contrast": np.abs(contrasts["additive"]), "additive_effect": effects["additive"]}
    return {name: float(values.mean()) for name, values in figures.items()}
