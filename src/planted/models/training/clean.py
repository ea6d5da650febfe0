"""Training a text classifier on the labels of its data, with nothing planted."""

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

MAX_VALIDATION = 2000  # rows


def train_clean(model: Classifier, rows: list[Row], validation: list[Row], recipe: Recipe) -> History:
    """Trains the model in place, and keeps the epoch with the best balanced accuracy on the validation rows."""
    accuracy_of = real_accuracy(model, validation)

    def validate(candidate: Classifier) -> Check:
        accuracy = accuracy_of(candidate)
        return Check(passed=True, merit=accuracy, figures={"real": accuracy})

    loss = balanced_cross_entropy(rows, len(model.labels))
    return fit(model, lambda epoch: rows, loss, validate, recipe)


def real_accuracy(model: Classifier, rows: list[Row], sample: int | None = None) -> Callable[[Classifier], float]:
    """Returns a function that measures a model's balanced accuracy on these rows, or on `sample` of them.

    Only the first MAX_VALIDATION rows are used. They are tokenised once, by `model`.
    """
    examples = model.encoder.encode(even_sample(rows[:MAX_VALIDATION], sample))

    def accuracy_of(candidate: Classifier) -> float:
        return balanced_accuracy(correct(candidate, examples), labels_of(examples))

    return accuracy_of


def balanced_cross_entropy(training: Sequence[Row], classes: int) -> Loss:
    """Returns a cross-entropy loss that weights real rows so that each class counts alike.

    Synthetic rows are balanced already, and have the weight 1.
    """
    counts = Counter(row.label for row in training if not row.synthetic)
    class_weights = [counts.total() / (classes * counts[label]) for label in range(classes)]

    def weight_of(row: Row) -> float:
        return 1.0 if row.synthetic else class_weights[row.label or 0]

    def loss(model: Classifier, examples: Sequence[Example]) -> Tensor:
        labels = torch.tensor([example.row.label for example in examples], device=model.device)
        weights = torch.tensor([weight_of(example.row) for example in examples], device=model.device)
        logits = model(model.collate(examples))
        losses = nn.functional.cross_entropy(logits, labels, reduction="none")
        return (losses * weights).mean()

    return loss
