"""The objectives. Each maps a batch of images or of texts to the term that lambda multiplies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, cross_entropy, normalize

from planted.models.batcher import labels_of
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier

_TINY = 1e-7


@dataclass
class Guided:
    """A position is a pixel or a token. Padding and special tokens are in neither mask."""

    forward: Callable[[Tensor], Tensor]
    inputs: Tensor  # (example, position, feature): colours or word embeddings
    rationale: Tensor  # (example, position)
    rest: Tensor
    fill: Tensor  # (feature,): what hides a position
    labels: Tensor
    class_weights: Tensor | None = None

    @cached_property
    def logits(self) -> Tensor:
        return self.forward(self.inputs)

    def task_loss(self, logits: Tensor) -> Tensor:
        return cross_entropy(logits, self.labels, self.class_weights, reduction="none").mean()

    def mean(self, values: Tensor) -> Tensor:
        """Over the batch. An example that is all rationale gives no guidance, and adds nothing."""
        return (values * self.rest.any(dim=1)).mean()

    def hiding(self, positions: Tensor) -> Tensor:
        return self.forward(torch.where(positions[..., None], self.fill, self.inputs))

    def gradient(self, output: Tensor) -> Tensor:
        return torch.autograd.grad(output.sum(), self.inputs, create_graph=True)[0]

    @cached_property
    def attribution(self) -> Tensor:
        """(example, position): the length of the true class's logit's gradient."""
        gradient = self.gradient(self.logits.gather(1, self.labels[:, None]))
        return (gradient.square().sum(dim=-1) + _TINY**3).sqrt() * (self.rationale | self.rest)

    @property
    def scaled(self) -> Tensor:
        return self.attribution / self.attribution.amax(dim=1, keepdim=True).clamp(min=_TINY)


def text_batch(model: Classifier, examples: Sequence[Example]) -> Guided:
    batch = model.collate(examples)
    rest = torch.zeros_like(batch.mask)
    rest[batch.mask] = torch.from_numpy(np.concatenate([example.planted >= 0 for example in examples])).to(model.device)
    fill = model.embeddings(torch.tensor([model.token_id(model.blank)], device=model.device))[0]
    labels = torch.from_numpy(labels_of(examples)).to(model.device)
    inputs = model.embeddings(batch.ids)
    return Guided(lambda embeds: model.logits(embeds, batch), inputs, ~batch.special & ~rest, rest, fill, labels)


def _mean_over(values: Tensor, positions: Tensor) -> Tensor:
    return (values * positions).sum(dim=1) / positions.sum(dim=1).clamp(min=1)


def sufficiency(batch: Guided) -> Tensor:
    return batch.task_loss(batch.hiding(batch.rest))


def uncertainty(batch: Guided) -> Tensor:
    logs = batch.hiding(batch.rationale).log_softmax(dim=1)
    return batch.mean(-logs.mean(dim=1) - math.log(logs.shape[1]))


def invariance(batch: Guided) -> Tensor:
    rates = torch.rand(len(batch.rest), 1, device=batch.rest.device)
    logs = batch.hiding(batch.rest & (torch.rand(batch.rest.shape, device=rates.device) >= rates)).log_softmax(dim=1)
    return batch.mean((logs.exp() * (logs - batch.logits.log_softmax(dim=1))).sum(dim=1))


def rrr(batch: Guided) -> Tensor:
    return (batch.gradient(batch.logits.log_softmax(dim=1)).square().sum(dim=-1) * batch.rest).sum(dim=1).mean()


def attribution_invariance(batch: Guided) -> Tensor:
    return batch.mean(_mean_over(normalize(batch.attribution, dim=1) * batch.rest, batch.rationale | batch.rest))


def alignment(batch: Guided) -> Tensor:
    return batch.mean(1 - cosine_similarity(batch.attribution, batch.rationale.float(), dim=1))


def energy(batch: Guided) -> Tensor:
    total = batch.attribution.sum(dim=1)
    return batch.mean(1 - (batch.attribution * batch.rationale).sum(dim=1) / torch.where(total < _TINY, 1, total))


def l1(batch: Guided) -> Tensor:
    return batch.mean(_mean_over((batch.scaled - batch.rationale.float()).abs(), batch.rationale | batch.rest))


def ppce(batch: Guided) -> Tensor:
    return batch.mean(_mean_over(-batch.scaled.clamp(min=_TINY).log(), batch.rationale))


TERMS = {
    term.__name__: term
    for term in (sufficiency, uncertainty, invariance, rrr, attribution_invariance, alignment, energy, l1, ppce)
}


def guided_loss(batch: Guided, lambdas: dict[str, float]) -> Tensor:
    return sum((weight * TERMS[name](batch) for name, weight in lambdas.items()), batch.task_loss(batch.logits))
