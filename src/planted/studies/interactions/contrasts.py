"""Training a model until its planted pair interacts and its additive one does not, and verifying that."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from planted.comparing.verification import outcome, train_longer
from planted.data.rows import Row
from planted.models.batcher import labels_of, margins, predict
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.models.training.clean import real_accuracy
from planted.models.training.trainer import Check, History, Recipe, fit, with_margin
from planted.studies.interactions import relations
from planted.studies.interactions.rule import target

_USABLE = 0.2  # the share of examples at which enough are left to explain
# On the logit margin: the least contrast of a pair that interacts, and the most of one that does not.
INTERACTS, ADDS_UP = 1.5, 0.75


class Marks(NamedTuple):
    synthetic_accuracy: float
    holds: float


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


def train(
    model: Classifier, plantings: Callable[[int], list[Row]], rows: list[Row], marks: Marks, recipe: Recipe
) -> History:
    """Fits the logits that the rule sets. `rows` are for validation."""
    examples = model.encoder.encode(rows)

    def judge(candidate: Classifier) -> Check:
        figures = measure(candidate, examples)
        shortfall = sum(max(with_margin(mark, 0.5) - figures[name], 0) for name, mark in marks._asdict().items())
        return Check(shortfall < 1e-9, -shortfall, figures)

    return fit(model, plantings, logit_loss, judge, recipe)


def train_relations(
    model: Classifier, plantings: Callable[[int], list[Row]], rows: list[Row], least: float, recipe: Recipe
) -> History:
    def judge(candidate: Classifier) -> Check:
        tables, sums = relations.holding(candidate, candidate.encode(rows))
        worst, usable = min(relations.shares(rows, tables).values()), float(np.mean(tables & sums))
        return Check(
            worst >= with_margin(least, 0.3) and usable >= _USABLE, worst + usable, {"holds": worst, "usable": usable}
        )

    return fit(model, plantings, logit_loss, judge, recipe)


def verify(model: Classifier, synthetic: list[Row], real: list[Row], marks: Marks, history: History) -> pa.Table:
    figures = measure(model, model.encoder.encode(synthetic)) | {"original_accuracy": real_accuracy(model, real)(model)}
    failed = {name: mark for name, mark in marks._asdict().items() if figures[name] < mark}
    advice = [f"'{name}' is {figures[name]:.3f}, below {mark}." for name, mark in failed.items()]
    advice += [f"{train_longer(history)}, or use a larger model."] * bool(advice)
    return outcome(figures | {"chance": 1 / len(model.labels), "synthetic_examples": len(synthetic)}, history, advice)


def logit_loss(model: Classifier, examples: Sequence[Example]) -> torch.Tensor:
    """The squared error of the logits, up to a shift of all classes."""
    wanted = np.array([each.row.values or target(each.row, len(model.labels)) for each in examples], dtype=np.float32)
    errors = model(model.collate(examples)) - torch.from_numpy(wanted).to(model.device)
    return errors.var(dim=1, correction=0).mean()
