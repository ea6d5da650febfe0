"""A first, cheap estimate of how each of many terms moves the model. It proposes cues, and proves nothing."""

import random
from collections.abc import Sequence

import numpy as np
import torch

from planted.auditing.base_texts import BaseTexts
from planted.auditing.outcomes import Outcomes
from planted.cues.cue import replaced
from planted.cues.placing import END, START, with_words
from planted.cues.terms import Term
from planted.data.rows import Row, first_of_each
from planted.models.batcher import run_packed
from planted.models.encoding import Example
from planted.models.precision import free_backward_weights
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier

_GRADIENT_TEXTS = 128
_BACKWARD_COST, _BACKWARD_MEMORY = 2, 4  # forward passes
_FEWEST_TEXTS, _MOST_TEXTS = 2, 8  # into which each term is inserted


def screen_terms(
    predictor: Predictor, outcomes: Outcomes, short: BaseTexts, terms: Sequence[Term], token_budget: float
) -> np.ndarray:
    """Returns how far each term moves the logits towards each target outcome, beyond what a typical term does.

    It spends about `token_budget` tokens. The result has shape (term, outcome), in no particular unit.
    """
    subject = predictor.subject
    shifts = np.zeros((len(terms), len(subject.labels)))
    segments = np.array([term.segment or 0 for term in terms])
    for segment in np.unique(segments).tolist():
        chosen = np.flatnonzero(segments == segment)
        words = [terms[index].term for index in chosen.tolist()]
        share = token_budget * len(chosen) / len(terms)
        if isinstance(subject, Classifier):
            scores = _screen_by_gradients(predictor, subject, short, words, segment, share)
        else:
            scores = _screen_by_insertion(predictor, outcomes, short, words, segment, share)
        shifts[chosen] = scores - np.median(scores, axis=0)
    return outcomes.leaning(shifts)


def affordable_terms(predictor: Predictor, short: BaseTexts, token_budget: float) -> float:
    """Returns how many terms so many tokens can screen. Gradients screen any number at one price."""
    if isinstance(predictor.subject, Classifier):
        return np.inf
    return token_budget / (_FEWEST_TEXTS * (short.mean_tokens + 2))


def balanced_texts(outcomes: Outcomes, base: BaseTexts, count: int) -> list[int]:
    """Returns the numbers of some base texts, with as many of each predicted class as there are."""
    return first_of_each(outcomes.groups(base.predictions).tolist(), count)


def _screen_by_insertion(
    predictor: Predictor, outcomes: Outcomes, short: BaseTexts, words: list[str], segment: int, token_budget: float
) -> np.ndarray:
    """Returns the mean (word, label) logits of a few short texts that have each word added."""
    count = int(np.clip(token_budget / (len(words) * (short.mean_tokens + 2)), _FEWEST_TEXTS, _MOST_TEXTS))
    logits = []
    for turn, number in enumerate(balanced_texts(outcomes, short, count)):
        texts = short.rows[number].texts
        place = (END, START)[turn // 2 % 2]
        edited = [replaced(texts, segment, with_words(texts[segment], word, place, 0)) for word in words]
        shifts = predictor(edited).logits - short.predictions.logits[number]
        logits.append(np.nan_to_num(shifts))  # a text without an answer does not move
    return np.mean(logits, axis=0)


def _screen_by_gradients(
    predictor: Predictor, model: Classifier, short: BaseTexts, words: list[str], segment: int, token_budget: float
) -> np.ndarray:
    """Returns (word, label) scores: each word's embedding times the mean gradient at a random word of short texts."""
    encodings = model.encoder.backend.encode_batch([f" {word}" for word in words], add_special_tokens=False)
    pieces = [encoding.ids for encoding in encodings]
    cost = short.mean_tokens * (1 + _BACKWARD_COST * len(model.labels))
    count = int(np.clip(token_budget / cost, _FEWEST_TEXTS, _GRADIENT_TEXTS))
    examples = model.encode([Row(row.texts) for row in short.rows[:count]])
    predictor.charge(round(cost * len(examples)))
    all_pieces = [piece for word_pieces in pieces for piece in word_pieces] or [0]  # never empty
    gradient = _mean_gradient(model, examples, segment, all_pieces)
    piece_scores = (model.embeddings.weight.detach().float() @ gradient.T).cpu().numpy()
    piece_scores -= np.median(piece_scores[all_pieces], axis=0)
    scores = np.zeros((len(words), len(model.labels)))
    for index, word_pieces in enumerate(pieces):
        if word_pieces:
            scores[index] = piece_scores[word_pieces].sum(axis=0) / np.sqrt(len(word_pieces))
    return scores


def _mean_gradient(model: Classifier, examples: list[Example], segment: int, pieces: list[int]) -> torch.Tensor:
    """Puts a random piece into one slot of each example, and returns the mean (label, dimension) gradient there.

    Each example's gradient is normalised first, so that those near the decision boundary do not drown the others.
    """
    rng = random.Random(0)
    slots = []
    for example in examples:
        positions = np.flatnonzero(~example.special & (example.segments == segment)).tolist()
        slots.append(rng.choice(positions or [0]))
    fillers = rng.choices(pieces, k=len(examples))
    gradients = torch.zeros(len(examples), len(model.labels), model.width, device=model.device)

    def run(indices: np.ndarray) -> None:
        batch = model.collate([examples[index] for index in indices])
        at_slots = (torch.arange(len(indices)), torch.tensor([slots[index] for index in indices]))
        batch.ids[at_slots] = torch.tensor([fillers[index] for index in indices], device=model.device)
        with torch.enable_grad():
            embeds = model.embeddings(batch.ids).detach().requires_grad_()
            logits = model.logits(embeds, batch)
            by_label = [torch.autograd.grad(total, embeds, retain_graph=True)[0] for total in logits.sum(dim=0)]
        gradients[torch.from_numpy(indices)] = torch.stack([gradient[at_slots] for gradient in by_label], dim=1).float()

    model.eval()
    # Counting each token as several keeps the batches small, since a backward pass holds every layer's activations.
    run_packed(model, [_BACKWARD_MEMORY * len(example) for example in examples], run)
    free_backward_weights(model)
    norms = gradients.flatten(1).norm(dim=1).clamp(min=1e-20)
    return (gradients / norms[:, None, None]).mean(dim=0)
