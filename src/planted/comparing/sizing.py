"""Fits a comparison into a budget of tokens: how many seeds, lessons and texts it has, and how long the texts are.

A token that the model reads counts once, and once more if a gradient passes back through it.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch

from planted.comparing.deletion_scores import SHARES
from planted.comparing.patching import SHORT_WORDS, WHOLE_SHARE
from planted.config import sizes as defaults
from planted.config.battery import Planting
from planted.config.methods import group_methods
from planted.cues.insertion import opening
from planted.data.rows import Row
from planted.data.words import gaps
from planted.errors import PlantedError
from planted.models.batcher import predict
from planted.models.network import weights_per_token
from planted.models.subjects.classifier import Classifier

_WORK = 1.2e14  # tokens times weights
_FEWEST_TOKENS, _MOST_TOKENS = 2_800_000, 30_000_000  # of a default budget
_SMALL_MODEL = 2_000_000  # weights, without the embeddings. BERT-tiny has a fifth of that.
_TEACHING_SHARE = 0.3  # of the budget, if that buys more than the fewest lessons
_REAL_TEXT_SHARE = 0.1

_MOST_LESSONS = 12_000
_FEWEST_SEEDS = 6  # one more than a verdict needs
_FEWEST_EXAMPLES = 8  # one of each kind
_ENOUGH_EXAMPLES = 16  # before more seeds or longer texts are bought
_FEWEST_TRIALS = 24
_TRIALS_PER_EXAMPLE = 0.6
_FEWEST_REAL_TEXTS, _MOST_REAL_TEXTS = 12, 128
_CUTS = (300, 200, 150, 100, 60, 40, 30, 20)  # words
_WORTH_CUTTING = 0.9  # a cut must bring the cost down to this share

_SAMPLE = 200  # texts whose tokens are counted
_PLANTED_TOKENS = 6  # in a test text, with its bystanders
_PLANTED_TOKENS_IN_LESSON = 3
_PASSES_PER_TRIAL = 45  # over all kinds' truth tables
_COPY_PASSES_PER_LESSON = 25  # over a usual number of epochs, with the real rows and the checks
_COPYING_FACTOR = 3  # texts are cut so that training copies takes at most so many times the rest
_TIMED_TOKENS = 1500


@dataclass(frozen=True)
class Wishes:
    """The sizes that the user has set. The others are None, and follow from the budget."""

    budget: int | None = None
    seeds: int | None = None
    examples: int | None = None
    words: int | None = None
    lessons: int | None = None
    trials: int | None = None


@dataclass(frozen=True)
class Sizes:
    """The sizes of a comparison."""

    seeds: int
    examples: int
    words: int
    lessons: int
    trials: int
    real_texts: int = 0  # for each seed, on which deletion is tried
    real_text_methods: tuple[str, ...] = ()
    cut_share: float = 0.0  # of the user's texts
    uncut_budget: int | None = None  # that would cut none
    tokens: float = 0.0  # the most that it is expected to take


def default_budget(model: Classifier) -> int:
    """Returns a budget that follows from the model alone: the fewer tokens, the more weights each one passes."""
    tokens = np.clip(_WORK / weights_per_token(model), _FEWEST_TOKENS, _MOST_TOKENS)
    return int(round(tokens, -5))


def default_planting(model: Classifier) -> Planting:
    """Returns `weights`, the reference that a patch only comes near, for a model whose copies train in minutes."""
    return "weights" if weights_per_token(model) <= _SMALL_MODEL else "adapter"


def fit_to_budget(
    model: Classifier, rows: Sequence[Row], methods: Sequence[str], planting: Planting, wishes: Wishes
) -> Sizes:
    """Returns the sizes that the budget buys for texts like these `rows`.

    It buys the user's whole texts if it can, then more seeds, and then more texts for each. Training all weights is
    not charged to it, but limits the texts' length, and is in `tokens`.
    """
    costs = _Costs(model, rows, methods, planting)
    budget = wishes.budget or default_budget(model)
    planted_budget = (1 - _REAL_TEXT_SHARE) * budget
    uncut = max(map(_words_to_keep, rows))
    start = _sized(wishes, uncut, defaults.SEEDS, _ENOUGH_EXAMPLES, defaults.LESSONS)

    chosen = _with_length_and_seeds(start, wishes, costs, planted_budget)
    if planting != "weights":
        spare = planted_budget - costs.charged(chosen)
        teaching = min(_TEACHING_SHARE * budget, costs.teaching(chosen) + spare)
        lessons = np.clip(
            round(chosen.lessons * teaching / costs.teaching(chosen), -3), defaults.LESSONS, _MOST_LESSONS
        )
        chosen = replace(chosen, lessons=wishes.lessons or int(lessons))
    counts = range(defaults.EXAMPLES, _FEWEST_EXAMPLES - 1, -1)
    candidates = [_sized(wishes, chosen.words, chosen.seeds, count, chosen.lessons) for count in counts]
    chosen = next((each for each in candidates if costs.charged(each) <= planted_budget), candidates[-1])
    if wishes.budget and costs.charged(chosen) > planted_budget:
        raise PlantedError(
            f"This comparison takes at least {_budget_for(costs.charged(chosen)):,} tokens. Raise the 'budget', or "
            "name cheaper methods."
        )

    real_methods, real_count = costs.on_real_texts(_REAL_TEXT_SHARE * budget)
    real_texts = max(real_count // chosen.seeds, 1)
    cut_share = float(np.mean([_words_to_keep(row) > chosen.words for row in rows]))
    whole = replace(start, seeds=chosen.seeds)
    return replace(
        chosen,
        real_texts=real_texts,
        real_text_methods=tuple(real_methods),
        cut_share=cut_share,
        uncut_budget=_budget_for(costs.needed(whole)) if cut_share and not wishes.words else None,
        tokens=costs.charged(chosen) + costs.copying(chosen) + chosen.seeds * real_texts * costs.real(real_methods),
    )


def _sized(wishes: Wishes, words: int, seeds: int, examples: int, lessons: int) -> Sizes:
    """Returns these sizes with enough trials for them. Those that the user has set take their place."""
    examples = wishes.examples or examples
    trials = int(np.clip(_TRIALS_PER_EXAMPLE * examples, _FEWEST_TRIALS, defaults.TRIALS))
    return Sizes(
        seeds=wishes.seeds or seeds,
        examples=examples,
        words=wishes.words or words,
        lessons=wishes.lessons or lessons,
        trials=wishes.trials or trials,
    )


def _with_length_and_seeds(whole: Sizes, wishes: Wishes, costs: "_Costs", budget: float) -> Sizes:
    """Returns the first sizes that the budget covers, from `whole` texts and all seeds downwards.

    Texts are cut below the usual length only if not even the fewest can be had at that.
    """
    lengths = [whole.words]
    for cut in _CUTS:
        if costs.needed(replace(whole, words=cut)) < _WORTH_CUTTING * costs.needed(whole):
            lengths.append(cut)
    candidates = []
    for words in lengths:
        if words == whole.words or words >= defaults.WORDS:
            for seeds in defaults.SEEDS, _FEWEST_SEEDS:
                candidates.append(_sized(wishes, words, seeds, _ENOUGH_EXAMPLES, whole.lessons))
    for words in [candidates[-1].words, *(cut for cut in lengths[1:] if cut < defaults.WORDS)]:
        candidates.append(_sized(wishes, words, _FEWEST_SEEDS, _FEWEST_EXAMPLES, whole.lessons))
    return next((each for each in candidates if costs.needed(each) <= budget), candidates[-1])


def seconds_per_token(model: Classifier, rows: Sequence[Row], words: int) -> float:
    """Times the model on a few of the rows."""
    examples = model.encode([opening(row, words) for row in rows[:_SAMPLE]])
    count = int(np.searchsorted(np.cumsum([len(example) for example in examples]), _TIMED_TOKENS)) + 1
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, threads that wait for each other would spoil so short a timing
    try:
        predict(model, examples[:1])  # the first pass sets up the kernels
        started = time.perf_counter()
        predict(model, examples[:count])
        seconds = time.perf_counter() - started
    finally:
        torch.set_num_threads(threads)
    cores = threads if model.device.type == "cpu" else 1
    return seconds / sum(map(len, examples[:count])) / cores


def _words_to_keep(row: Row) -> int:
    """Returns the length from which `opening` leaves the row whole."""
    return max(len(gaps(text)) for text in row.texts) * len(row.texts)


def _budget_for(planted_tokens: float) -> int:
    """Returns a round budget whose share for the planted rules covers these tokens."""
    step = 100_000
    return int(np.ceil(planted_tokens / (1 - _REAL_TEXT_SHARE) / step)) * step


class _Costs:
    """Estimates the tokens of each part of a comparison, from a sample of the user's texts."""

    def __init__(self, model: Classifier, rows: Sequence[Row], methods: Sequence[str], planting: Planting) -> None:
        self._model = model
        self._sample = rows[:: max(len(rows) // _SAMPLE, 1)]
        self._methods = tuple(methods)
        self._planting = planting
        self._lengths = cache(self._count_tokens)
        self._explaining = cache(self._tokens_to_explain)

    def charged(self, sizes: Sizes) -> float:
        """Returns the tokens that plant and verify the rules, and that explain every text with every method."""
        verifying = sizes.trials * _PASSES_PER_TRIAL * self._lengths(sizes.words, _PLANTED_TOKENS).mean()
        explaining = sizes.examples * self._explaining(self._methods, sizes.words, _PLANTED_TOKENS)
        return self.teaching(sizes) + sizes.seeds * (verifying + explaining)

    def needed(self, sizes: Sizes) -> float:
        """Returns the tokens that the budget must have for the planted rules, if texts are to be this long."""
        return max(self.charged(sizes), self.copying(sizes) / _COPYING_FACTOR)

    def teaching(self, sizes: Sizes) -> float:
        """Returns the tokens that train a patch for each seed."""
        if self._planting == "weights":
            return 0.0
        short_words = min(sum(SHORT_WORDS) // 2 * len(self._sample[0].texts), sizes.words)
        short = self._lengths(short_words, _PLANTED_TOKENS_IN_LESSON).mean()
        whole = self._lengths(sizes.words, _PLANTED_TOKENS_IN_LESSON).mean()
        return 2 * sizes.seeds * sizes.lessons * ((1 - WHOLE_SHARE) * short + WHOLE_SHARE * whole)

    def copying(self, sizes: Sizes) -> float:
        """Returns the tokens that train all weights of a copy for each seed."""
        if self._planting != "weights":
            return 0.0
        return sizes.seeds * sizes.lessons * _COPY_PASSES_PER_LESSON * self._lengths(sizes.words, 0).mean()

    def real(self, methods: Sequence[str]) -> float:
        """Returns the tokens that give one unedited text its deletion curves."""
        deleting = (len(methods) + 1) * len(SHARES) * self._lengths(None, 0).mean()
        return self._explaining(tuple(methods), None, 0) + deleting

    def on_real_texts(self, budget: float) -> tuple[list[str], int]:
        """Returns the methods that can be tried on enough unedited texts, and on how many. The costliest drop out."""
        methods = sorted(self._methods, key=lambda method: self.real([method]))
        while methods and _FEWEST_REAL_TEXTS * self.real(methods) > budget:
            methods.pop()
        return sorted(methods), min(int(budget / self.real(methods)), _MOST_REAL_TEXTS)

    def _count_tokens(self, words: int | None, planted: int) -> np.ndarray:
        rows = self._sample if words is None else [opening(row, words) for row in self._sample]
        lengths = np.array([len(example) for example in self._model.encode(rows)])
        return np.minimum(lengths + planted, self._model.encoder.max_length)

    def _tokens_to_explain(self, methods: tuple[str, ...], words: int | None, planted: int) -> float:
        """Returns the mean tokens in which the methods explain a text. Those of a group share their passes."""
        lengths = self._lengths(words, planted).tolist()
        tokens = 0.0
        for group in group_methods(methods).values():
            tokens += float(np.mean([length * max(method.work(length) for method in group) for length in lengths]))
        return tokens
