"""Pairs from `sieve`: the Shapley interaction of the few words that it finds, which takes no further pass."""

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
    """On the logit margin, since log-odds would make effects that add up look as if they interacted."""
    by_word = replace(task, examples=[replace(task.examples[0], level="word")], work=0)
    [search] = finished(
        by_word, SIEVE_BUDGET, suspicions_of(by_word), lambda task, logits, at: margins(logits, task.targets[at])
    )
    task.work += by_word.work
    first = word_counts(task.examples[0])[0]
    pairs = [(one, other) for one, other in product(search.players, repeat=2) if one < first <= other]
    spans = np.array([[one, one + 1, other, other + 1] for one, other in pairs], dtype=int).reshape(-1, 4)
    return Pairs(spans, np.abs([interaction(search, *pair) for pair in pairs]))


def interaction(search: Search, one: int, other: int) -> float:
    others = [unit for unit in search.players if unit not in (one, other)]
    rest, value = search.everything - {*search.players}, search.known
    return math.fsum(
        (value[(base := rest | kept) | {one, other}] - value[base | {one}] - value[base | {other}] + value[base])
        / ((len(others) + 1) * math.comb(len(others), len(kept)))
        for kept in subsets(others)
    )
