"""The objectives of explanation-guided training.

Each maps a batch of images or of texts to a penalty, which is multiplied by a weight, lambda, and added to the task's
loss. docs/reference/guided.md names the paper that each one follows.
"""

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

_EPSILON = 1e-7  # the least value to divide by, or to take the logarithm of
_ROOT_EPSILON = _EPSILON**3  # added under a square root, whose derivative at zero is infinite


@dataclass
class GuidedBatch:
    """A batch of inputs, with the positions that the model should and should not use.

    A position is a pixel or a token. Padding and special tokens are in neither `rationale` nor `rest`.
    """

    forward: Callable[[Tensor], Tensor]  # from inputs to logits
    inputs: Tensor  # (example, position, feature): colours or word embeddings
    rationale: Tensor  # (example, position): true where the model should look
    rest: Tensor  # (example, position): true where it should not
    fill: Tensor  # (feature,): the input that hides a position
    labels: Tensor
    class_weights: Tensor | None = None
    other_rest: Tensor | None = None  # like `inputs`: what other examples have as their rest. It hides this one's.

    @property
    def content(self) -> Tensor:
        """An (example, position) mask of all positions but padding and special tokens."""
        return self.rationale | self.rest

    @cached_property
    def logits(self) -> Tensor:
        """The logits of the intact inputs."""
        return self.forward(self.inputs)

    def logits_without(self, positions: Tensor) -> Tensor:
        """Returns the logits of the inputs with these positions hidden."""
        return self.forward(torch.where(positions[..., None], self.fill, self.inputs))

    def logits_without_rest(self, positions: Tensor) -> Tensor:
        """Returns the logits with these positions of the rest hidden, by other examples' rest if the batch has that."""
        if self.other_rest is None:
            return self.logits_without(positions)
        return self.forward(torch.where(positions[..., None], self.other_rest, self.inputs))

    def task_loss(self, logits: Tensor) -> Tensor:
        """Returns the mean cross-entropy of these logits against the batch's labels."""
        losses = cross_entropy(logits, self.labels, self.class_weights, reduction="none")
        return losses.mean()

    def mean_penalty(self, penalties: Tensor) -> Tensor:
        """Returns the mean of the examples' penalties. One that is all rationale gives no guidance, and counts as 0."""
        gives_guidance = self.rest.any(dim=1)
        return _zero_outside(penalties, gives_guidance).mean()

    def input_gradient(self, outputs: Tensor) -> Tensor:
        """Returns the gradient of the summed outputs by the inputs, in a form that can be differentiated again."""
        [gradient] = torch.autograd.grad(outputs.sum(), self.inputs, create_graph=True)
        return gradient

    @cached_property
    def attribution(self) -> Tensor:
        """The length of the gradient of the true class's logit at each (example, position)."""
        true_logits = self.logits.gather(1, self.labels[:, None])
        squared_lengths = self.input_gradient(true_logits).square().sum(dim=-1)
        lengths = (squared_lengths + _ROOT_EPSILON).sqrt()
        return _zero_outside(lengths, self.content)

    @property
    def scaled_attribution(self) -> Tensor:
        """The attribution, divided by each example's largest."""
        largest = self.attribution.amax(dim=1, keepdim=True)
        return self.attribution / largest.clamp(min=_EPSILON)


def text_batch(model: Classifier, examples: Sequence[Example]) -> GuidedBatch:
    """Returns the examples as a batch of word embeddings. The tokens in a row's spans are those to ignore."""
    batch = model.collate(examples)
    is_cue = np.concatenate([example.planted >= 0 for example in examples])
    cues = torch.zeros_like(batch.mask)
    cues[batch.mask] = torch.from_numpy(is_cue).to(model.device)
    blank_id = torch.tensor([model.token_id(model.blank)], device=model.device)
    blank_embedding = model.embeddings(blank_id)[0]
    return GuidedBatch(
        forward=lambda embeddings: model.logits(embeddings, batch),
        inputs=model.embeddings(batch.ids),
        rationale=~batch.special & ~cues,
        rest=cues,
        fill=blank_embedding,
        labels=torch.from_numpy(labels_of(examples)).to(model.device),
    )


def _zero_outside(values: Tensor, mask: Tensor) -> Tensor:
    """Returns the values where the mask is true, and 0 elsewhere."""
    return torch.where(mask, values, 0)


def _mean_over(values: Tensor, positions: Tensor) -> Tensor:
    """Returns each example's mean of (example, position) values at these positions, or 0 if it has none."""
    totals = _zero_outside(values, positions).sum(dim=1)
    return totals / positions.sum(dim=1).clamp(min=1)


def sufficiency(batch: GuidedBatch) -> Tensor:
    """Returns the task's loss when the model sees only the rationale."""
    return batch.task_loss(batch.logits_without_rest(batch.rest))


def uncertainty(batch: GuidedBatch) -> Tensor:
    """Returns the KL divergence from the uniform distribution to the prediction without the rationale."""
    log_probabilities = batch.logits_without(batch.rationale).log_softmax(dim=1)
    class_count = log_probabilities.shape[1]
    divergences = -log_probabilities.mean(dim=1) - math.log(class_count)
    return batch.mean_penalty(divergences)


def invariance(batch: GuidedBatch) -> Tensor:
    """Returns the KL divergence from the prediction with a random part of the rest hidden, to the intact one."""
    device = batch.rest.device
    keep_rates = torch.rand(len(batch.rest), 1, device=device)
    is_dropped = torch.rand(batch.rest.shape, device=device) >= keep_rates
    log_probabilities = batch.logits_without_rest(batch.rest & is_dropped).log_softmax(dim=1)
    probabilities = log_probabilities.exp()
    log_ratios = log_probabilities - batch.logits.log_softmax(dim=1)
    divergences = (probabilities * log_ratios).sum(dim=1)
    return batch.mean_penalty(divergences)


def rrr(batch: GuidedBatch) -> Tensor:
    """Returns the squared gradient of the summed log-probabilities outside the rationale (Ross et al. 2017)."""
    gradient = batch.input_gradient(batch.logits.log_softmax(dim=1))
    squared_lengths = gradient.square().sum(dim=-1)
    penalties = _zero_outside(squared_lengths, batch.rest).sum(dim=1)
    return penalties.mean()


def attribution_invariance(batch: GuidedBatch) -> Tensor:
    """Returns the attribution outside the rationale, at unit length, as a mean over all positions."""
    unit_attribution = normalize(batch.attribution, dim=1)
    outside = _zero_outside(unit_attribution, batch.rest)
    return batch.mean_penalty(_mean_over(outside, batch.content))


def alignment(batch: GuidedBatch) -> Tensor:
    """Returns 1 minus the cosine between the attribution and the rationale's mask."""
    cosines = cosine_similarity(batch.attribution, batch.rationale.float(), dim=1)
    return batch.mean_penalty(1 - cosines)


def energy(batch: GuidedBatch) -> Tensor:
    """Returns the share of the attribution that lies outside the rationale."""
    totals = batch.attribution.sum(dim=1)
    inside = _zero_outside(batch.attribution, batch.rationale).sum(dim=1)
    divisors = torch.where(totals < _EPSILON, 1, totals)
    return batch.mean_penalty(1 - inside / divisors)


def l1(batch: GuidedBatch) -> Tensor:
    """Returns the mean distance between the scaled attribution and the rationale's mask."""
    distances = (batch.scaled_attribution - batch.rationale.float()).abs()
    return batch.mean_penalty(_mean_over(distances, batch.content))


def ppce(batch: GuidedBatch) -> Tensor:
    """Returns the per-pixel cross-entropy: the mean of minus the log of the scaled attribution in the rationale."""
    cross_entropies = -batch.scaled_attribution.clamp(min=_EPSILON).log()
    return batch.mean_penalty(_mean_over(cross_entropies, batch.rationale))


TERMS: dict[str, Callable[[GuidedBatch], Tensor]] = {
    "sufficiency": sufficiency,
    "uncertainty": uncertainty,
    "invariance": invariance,
    "rrr": rrr,
    "attribution_invariance": attribution_invariance,
    "alignment": alignment,
    "energy": energy,
    "l1": l1,
    "ppce": ppce,
}


def guided_loss(batch: GuidedBatch, lambdas: dict[str, float]) -> Tensor:
    """Returns the task's loss plus each term that `lambdas` names, times its weight."""
    loss = batch.task_loss(batch.logits)
    for name, weight in lambdas.items():
        loss = loss + weight * TERMS[name](batch)
    return loss
