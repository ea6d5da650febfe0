"""The methods that score every pair of a word of the first text and a word of the second."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from planted.config.methods import Method, parse_method
from planted.methods.custom import CustomExample, call_custom
from planted.methods.passes import Task, masked_passes
from planted.models.batcher import margins
from planted.models.encoding import Example

# A function from (variant, word) masks of the words to keep to the model's output for each variant.
Payoff = Callable[[np.ndarray], np.ndarray]


class Pairs(NamedTuple):
    """Scored pairs of spans. Words are numbered through both texts."""

    spans: np.ndarray  # (pair, 4): the first span's start and end, then the second's. The ends are exclusive.
    scores: np.ndarray


def word_counts(example: Example) -> tuple[int, int]:
    """Returns the number of words in the example's first text, and in its second."""
    first_count = int(example.words[example.segments == 0].max(initial=-1)) + 1
    total_count = int(example.words.max()) + 1
    return first_count, total_count - first_count


def pairs_from_matrix(scores: np.ndarray) -> Pairs:
    """Turns (word of the first text, word of the second) scores into pairs of one-word spans."""
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    second_words = len(scores) + columns
    spans = np.column_stack([rows, rows + 1, second_words, second_words + 1])
    return Pairs(spans, scores.ravel())


def pairwise_contrasts(payoff: Payoff, context: np.ndarray, first_count: int) -> np.ndarray:
    """Returns f(both) - f(one) - f(other) + f(neither) for each word of the first text and each word of the second.

    f is the `payoff`. The mask `context` says which of the remaining words are kept.
    """
    word_count = len(context)
    toggles = np.eye(word_count, dtype=bool)  # row i removes word i if the context has it, and adds it otherwise
    outputs = payoff(np.vstack([context, context ^ toggles]))
    untoggled = outputs[0]
    first_toggled = outputs[1:][:first_count, None]
    second_toggled = outputs[1:][None, first_count:]

    pair_masks = context ^ toggles[:first_count, None] ^ toggles[None, first_count:]
    both_toggled = payoff(pair_masks.reshape(-1, word_count)).reshape(first_count, -1)
    differences = both_toggled - first_toggled - second_toggled + untoggled

    # The contrast is defined for adding words, so each toggle that removed a word reverses its sign.
    signs = np.where(context, -1, 1)
    return signs[:first_count, None] * signs[None, first_count:] * differences


def interaction_index(
    payoff: Payoff, first_count: int, second_count: int, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Estimates the Shapley interaction index of each word of the first text with each word of the second.

    That is the mean contrast when the remaining words are kept at a rate that is uniform from 0 to 1. The rates are
    stratified: each sample draws its rate from its own equal part of that range.
    """
    total = np.zeros((first_count, second_count))
    for sample in range(samples):
        keep_rate = (sample + rng.random()) / samples
        context = rng.random(first_count + second_count) < keep_rate
        total += pairwise_contrasts(payoff, context, first_count)
    return total / samples


def _margin_payoff(task: Task, filler: str) -> Payoff:
    """Returns the payoff that gives the predicted class's logit margin, with `filler` in place of absent words.

    A probability would make effects that add up look as if they interacted.
    """
    [example] = task.examples
    word_of_token = example.words[~example.special]

    def payoff(word_masks: np.ndarray) -> np.ndarray:
        [logits] = masked_passes(task, [word_masks[:, word_of_token]], filler)
        return margins(logits, task.targets[0])

    return payoff


def occlusion(task: Task, method: Method) -> Pairs:
    """Scores each pair of words by the size of its contrast, with all other words in place."""
    first_count, second_count = word_counts(task.examples[0])
    payoff = _margin_payoff(task, method.options["filler"])
    all_words = np.ones(first_count + second_count, dtype=bool)
    contrasts = pairwise_contrasts(payoff, all_words, first_count)
    return pairs_from_matrix(np.abs(contrasts))


def shapley(task: Task, method: Method) -> Pairs:
    """Scores each pair of words by the size of its sampled Shapley interaction index."""
    first_count, second_count = word_counts(task.examples[0])
    payoff = _margin_payoff(task, method.options["filler"])
    samples = int(method.options["samples"])
    indices = interaction_index(payoff, first_count, second_count, samples, task.rng(0, "interaction"))
    return pairs_from_matrix(np.abs(indices))


def product(task: Task, method: Method) -> Pairs:
    """Scores each pair of words by the size of the product of their saliences, which knows nothing of interaction."""
    [example] = task.examples
    salience_method = parse_method(method.options["salience"])
    explain = salience_method.load()
    [salience] = explain(task, [salience_method])[salience_method.name]
    word_scores = np.bincount(example.words[~example.special], weights=salience.scores[~example.special])
    first_count, _ = word_counts(example)
    products = np.outer(word_scores[:first_count], word_scores[first_count:])
    return pairs_from_matrix(np.abs(products))


def random(task: Task, method: Method) -> Pairs:
    """Gives each pair of words a random score."""
    rng = task.rng(0, "random pairs")
    return pairs_from_matrix(rng.random(word_counts(task.examples[0])))


class CustomPair(CustomExample):
    """The sentence pair that a user's function is given. docs/guides/write-a-method.md describes it."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.word_ids = torch.tensor(task.examples[0].words, device=self.input_ids.device)
        self.shape = word_counts(task.examples[0])


def custom(task: Task, method: Method) -> Pairs:
    """Scores each pair of words with a user's function."""
    pair = CustomPair(task)
    expected = f"a score for each pair of words, in the shape {pair.shape}"
    return pairs_from_matrix(call_custom(method, pair, task, pair.shape, expected))
