"""Guides, which estimate what deleting each word would do to a text that may lack some words already."""

from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
import torch

from planted.config.methods import SHORT_TEXT, SIEVE_BUDGET
from planted.methods.tokens.auto.readings import readings_of
from planted.methods.tokens.auto.text import Text, Words
from planted.methods.tokens.sieve import Search
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.estimator import Estimator
from planted.models.subjects.routes import MODEL_FAULTS, same_logits
from planted.models.subjects.subject import Unsupported
from planted.progress import count_passes

_MOST_GRADIENTS = 8  # for one text
_MOST_OCCLUSIONS = 2  # times that each word is deleted in turn
_SUSPECTS = 12  # words


class Estimate(NamedTuple):
    effects: np.ndarray  # for each word, how far its deletion would lower the margin, in no particular unit
    may_flip: bool = True  # False if the guide has seen that the deletions so far change no decision


class Guide(Protocol):
    is_exact: bool  # its effects are the model's own terms, in units of the margin
    suspects: list[int]  # the words that are likeliest to be part of a rule of a few words, the likeliest first

    def estimate(self, deleted: Words) -> Estimate: ...


def guide_for(text: Text) -> Guide:
    """Returns the best guide that the model allows."""
    subject = text.task.subject
    if isinstance(subject, Estimator) and text.task.against is None:
        terms = subject.linear_terms(text.example, int(text.task.targets[text.index]))
        if terms is not None:
            return LinearGuide(text.sign * terms)
    if isinstance(subject, Classifier):
        try:
            return GradientGuide(text, subject)
        except Unsupported:
            pass
    return OutputGuide(text)


class LinearGuide:
    """Goes by a linear model's own terms."""

    is_exact = True

    def __init__(self, terms: np.ndarray) -> None:
        self._terms = terms
        self.suspects: list[int] = []

    def estimate(self, deleted: Words) -> Estimate:
        return Estimate(self._terms)


class OutputGuide:
    """Goes by the readings and, in a short text, by deleting each word in turn. In a long one, `sieve` suspects."""

    is_exact = False

    def __init__(self, text: Text) -> None:
        self._text = text
        self._readings = _normalised(readings_of(text, with_windows=text.size > SHORT_TEXT))
        self._falls: dict[Words, np.ndarray] = {}
        self._latest = np.zeros(text.size)
        self.suspects = _sieved(text) if text.size > SHORT_TEXT else []

    def estimate(self, deleted: Words) -> Estimate:
        text = self._text
        can_afford_more = text.size <= SHORT_TEXT and len(self._falls) < _MOST_OCCLUSIONS
        if can_afford_more and deleted not in self._falls and not text.without(deleted).is_flip:
            outcomes = text.without_each([deleted | {word} for word in range(text.size)])
            margins = np.array([outcome.margin for outcome in outcomes])
            self._latest = self._falls[deleted] = _normalised(text.without(deleted).margin - margins)
        return Estimate(self._readings + self._falls.get(deleted, self._latest))


def _sieved(text: Text) -> list[int]:
    """Returns the few words that `sieve` finds to speak for the margin, the strongest first."""
    search = Search(text.size, SIEVE_BUDGET)
    steps = search.steps()
    with suppress(StopIteration):
        kept_sets = next(steps)
        while True:
            outcomes = text.without_each([search.everything - kept for kept in kept_sets])
            kept_sets = steps.send([outcome.margin for outcome in outcomes])
    values = search.shapley()
    return sorted((word for word in values if values[word] > 0), key=lambda word: -values[word])


class _Gradient(NamedTuple):
    by_word: np.ndarray  # by the attention that it may get
    norms: np.ndarray  # of the gradient by its embedding
    logits: np.ndarray


class GradientGuide:
    """Goes by the readings, and by the margin's gradient by how much attention each word may get.

    Withdrawing all attention from a word is much like deleting it, which shrinking its embedding is not. But a word
    that takes all of a head's attention has no such gradient, so the suspects go by the gradient at the embeddings.
    """

    is_exact = False

    def __init__(self, text: Text, model: Classifier) -> None:
        """Raises Unsupported if the model computes anything else once its attention is gated."""
        self._text = text
        self._model = model
        self._gradients: dict[Words, _Gradient] = {}
        try:
            self._latest = self._gradient(frozenset())
        except MODEL_FAULTS as error:
            raise Unsupported("the model's attention cannot be gated") from error
        if not same_logits(text.intact.prediction.logits, self._latest.logits):
            raise Unsupported("the model's attention cannot be gated")
        self._readings = _normalised(readings_of(text, with_windows=False))
        self.suspects = np.argsort(-self._latest.norms, kind="stable")[:_SUSPECTS].tolist()

    def estimate(self, deleted: Words) -> Estimate:
        if deleted not in self._gradients and len(self._gradients) >= _MOST_GRADIENTS:
            return Estimate(self._readings + _normalised(self._latest.by_word))
        self._latest = self._gradient(deleted)
        decisions = self._model.decide(self._latest.logits[None])[0]
        return Estimate(self._readings + _normalised(self._latest.by_word), self._text.differs(decisions))

    @torch.enable_grad()
    def _gradient(self, deleted: Words) -> _Gradient:
        """Returns the gradient for the text without these words' tokens."""
        if deleted in self._gradients:
            return self._gradients[deleted]
        text, example = self._text, self._text.example
        keep = np.ones(len(example), dtype=bool)
        keep[~example.special] = ~np.isin(example.units, list(deleted))
        batch = self._model.collate([example.select(keep)])
        log_gates = torch.zeros(batch.ids.shape, device=self._model.device, requires_grad=True)
        embeds = self._model.embeddings(batch.ids).detach().requires_grad_()
        logits = self._model.gated_logits(embeds, batch, log_gates)
        by_gate, by_embedding = torch.autograd.grad(logits, [log_gates, embeds], self._margin_by_logits(logits))
        text.passes += 1
        text.backward_passes += 1
        count_passes(1)

        def by_word(kept_values: torch.Tensor) -> np.ndarray:
            by_token = np.zeros(len(example))
            by_token[keep] = kept_values[0].cpu().numpy()
            return example.gather(by_token)

        norms = np.sqrt(by_word(by_embedding.square().sum(dim=-1)))
        self._gradients[deleted] = _Gradient(by_word(by_gate), norms, logits[0].numpy(force=True))
        return self._gradients[deleted]

    def _margin_by_logits(self, logits: torch.Tensor) -> torch.Tensor:
        """Returns the margin's derivative by one text's (1, label) logits."""
        task = self._text.task
        target = self._model.sent(task.targets[[self._text.index]])
        derivative = task.target.gradient(logits, target, "logit")
        if self._model.link == "softmax" and task.against is None:
            derivative -= logits.detach().masked_fill(derivative > 0, -torch.inf).softmax(dim=1)
        return self._text.sign * derivative


def _normalised(effects: np.ndarray) -> np.ndarray:
    """Scales effects so that their magnitudes sum to 1."""
    return effects / (np.abs(effects).sum() or 1)
