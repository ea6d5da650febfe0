"""Training a text classifier on its labels."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from planted.data.rows import Row, even_sample
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import Check, History, Loss, Recipe, fit

MAX_VALIDATION = 2000


def train_clean(model: Classifier, rows: list[Row], validation: list[Row], recipe: Recipe) -> History:
    accuracy = real_accuracy(model, validation)

    def judge(candidate: Classifier) -> Check:
        real = accuracy(candidate)
        return Check(True, real, {"real": real})

    return fit(model, lambda epoch: rows, balanced_cross_entropy(rows, len(model.labels)), judge, recipe)


def real_accuracy(model: Classifier, rows: list[Row], sample: int | None = None) -> Callable[[Classifier], float]:
    examples = model.encoder.encode(even_sample(rows[:MAX_VALIDATION], sample))
    return lambda candidate: balanced_accuracy(correct(candidate, examples), labels_of(examples))


def balanced_cross_entropy(training: Sequence[Row], classes: int) -> Loss:
    """Weighs real rows so that each class counts alike. Synthetic rows are balanced already."""
    counts = Counter(row.label for row in training if not row.synthetic)
    class_weights = [counts.total() / (classes * counts[label]) for label in range(classes)]

    def loss(model: Classifier, examples: Sequence[Example]) -> Tensor:
        rows = [example.row for example in examples]
        labels = torch.tensor([row.label for row in rows], device=model.device)
        weights = [1.0 if row.synthetic else class_weights[row.label or 0] for row in rows]
        losses = nn.functional.cross_entropy(model(model.collate(examples)), labels, reduction="none")
        return (losses * torch.tensor(weights, device=model.device)).mean()

    return loss
