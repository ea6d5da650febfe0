"""Pairs from `sieve`: the Shapley interaction among the few words that it finds, which takes no further pass."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from planted.config.methods import SIEVE_BUDGET, Method
from planted.methods.passes import Task
from planted.methods.tokens.sieve import Search, finished, subsets, suspicions_of
from planted.models.batcher import margins
from planted.studies.interactions.methods.words import Pairs, word_counts


def sieve(task: Task, method: Method) -> Pairs:
    """Searches for the few words that the prediction rests on, and scores their pairs across the two texts."""
    [example] = task.examples
    word_task = replace(task, examples=[replace(example, level="word")], work=0)
    [search] = finished(word_task, SIEVE_BUDGET, suspicions_of(word_task), _logit_margin)
    task.work += word_task.work

    first_count, _ = word_counts(example)
    first_words = [word for word in search.players if word < first_count]
    second_words = [word for word in search.players if word >= first_count]
    spans = []
    indices = []
    for first_word, second_word in product(first_words, second_words):
        spans.append([first_word, first_word + 1, second_word, second_word + 1])
        indices.append(exact_interaction_index(search, first_word, second_word))
    return Pairs(np.array(spans, dtype=int).reshape(-1, 4), np.abs(indices))


def exact_interaction_index(search: Search, first_word: int, second_word: int) -> float:
    """Returns the Shapley interaction index of two of the words that a search found, which it calls its players.

    The search has already run the model on every subset of its players, with the rest of the text in place.
    """
    other_players = [word for word in search.players if word not in (first_word, second_word)]
    rest_of_text = search.everything - set(search.players)
    outputs = search.known
    terms = []
    for kept_players in subsets(other_players):
        context = rest_of_text | kept_players
        both = outputs[context | {first_word, second_word}]
        first_only = outputs[context | {first_word}]
        second_only = outputs[context | {second_word}]
        contrast = both - first_only - second_only + outputs[context]
        # Each size of subset has the same weight, which the subsets of that size share equally.
        size_count = len(other_players) + 1
        subsets_of_this_size = math.comb(len(other_players), len(kept_players))
        terms.append(contrast / (size_count * subsets_of_this_size))
    return math.fsum(terms)


def _logit_margin(task: Task, logits: np.ndarray, example_index: int) -> np.ndarray:
    """Returns the predicted class's logit margin. Log-odds would make effects that add up seem to interact."""
    return margins(logits, task.targets[example_index])
