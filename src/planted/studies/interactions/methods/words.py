"""Methods that score each pair of a word of the first text and a word of the second."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from planted.config.methods import Method, parse_method
from planted.methods.custom import CustomExample, call_custom
from planted.methods.passes import Task, masked_passes
from planted.models.batcher import margins
from planted.models.encoding import Example

Payoff = Callable[[np.ndarray], np.ndarray]  # from (variant, word) keep-masks to a value for each variant


class Pairs(NamedTuple):
    """Scored pairs of spans. Words are numbered through both texts."""

    spans: np.ndarray  # (pair, 4): the first span's start and end, then the second's. The ends are exclusive.
    scores: np.ndarray


def word_counts(example: Example) -> tuple[int, int]:
    first = int(example.words[example.segments == 0].max(initial=-1)) + 1
    return first, int(example.words.max()) + 1 - first


def from_matrix(scores: np.ndarray) -> Pairs:
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    return Pairs(np.column_stack([rows, rows + 1, len(scores) + columns, len(scores) + columns + 1]), scores.ravel())


def contrasts(payoff: Payoff, context: np.ndarray, first: int) -> np.ndarray:
    """For each pair: f(both) - f(one) - f(other) + f(neither), where the other words are kept as in `context`."""
    flips = np.eye(len(context), dtype=bool)
    singles = payoff(np.vstack([context, context ^ flips]))
    doubles = payoff((context ^ flips[:first, None] ^ flips[None, first:]).reshape(-1, len(context)))
    sign, base, alone = np.where(context, -1, 1), singles[0], singles[1:]
    changes = doubles.reshape(first, -1) - alone[:first, None] - alone[None, first:] + base
    return sign[:first, None] * sign[None, first:] * changes


def interaction_index(payoff: Payoff, first: int, second: int, samples: int, rng: np.random.Generator) -> np.ndarray:
    """The Shapley interaction index: the mean contrast when each other word is kept at a rate drawn from 0 to 1."""
    total = np.zeros((first, second))
    for sample in range(samples):
        rate = (sample + rng.random()) / samples
        total += contrasts(payoff, rng.random(first + second) < rate, first)
    return total / samples


def _payoff(task: Task, filler: str) -> Payoff:
    """The predicted class's logit margin. A probability would make effects that add up look as if they interacted."""
    words = task.examples[0].words[~task.examples[0].special]
    return lambda keep: margins(masked_passes(task, [keep[:, words]], filler)[0], task.targets[0])


# Each takes a task of one example.


def occlusion(task: Task, method: Method) -> Pairs:
    first, second = word_counts(task.examples[0])
    payoff = _payoff(task, method.options["filler"])
    return from_matrix(np.abs(contrasts(payoff, np.ones(first + second, dtype=bool), first)))


def shapley(task: Task, method: Method) -> Pairs:
    payoff, samples = _payoff(task, method.options["filler"]), int(method.options["samples"])
    found = interaction_index(payoff, *word_counts(task.examples[0]), samples, task.rng(0, "interaction"))
    return from_matrix(np.abs(found))


def product(task: Task, method: Method) -> Pairs:
    [example], salience = task.examples, parse_method(method.options["salience"])
    [found] = salience.load()(task, [salience])[salience.name]
    words = np.bincount(example.words[~example.special], found.scores[~example.special])
    return from_matrix(np.abs(np.outer(*np.split(words, word_counts(example)[:1]))))


def random(task: Task, method: Method) -> Pairs:
    return from_matrix(task.rng(0, "random pairs").random(word_counts(task.examples[0])))


class CustomPair(CustomExample):
    """What a user's function is given. docs/guides/write-a-method.md describes it."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.word_ids = torch.tensor(task.examples[0].words, device=self.input_ids.device)
        self.shape = word_counts(task.examples[0])


def custom(task: Task, method: Method) -> Pairs:
    given = CustomPair(task)
    wanted = f"a score for each pair of words, in the shape {given.shape}"
    return from_matrix(call_custom(method, given, task, given.shape, wanted))
