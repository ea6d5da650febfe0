"""SpanEx's baselines Random Phrase and Part Phrase, which pair up chunks of random length."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

WordSpan = tuple[int, int]  # the first word and the exclusive end


@dataclass(frozen=True)
class PhraseSizes:
    """The distributions that the baselines draw from. Each lists the relative frequencies of 1, 2, 3 and so on."""

    premise_words: Sequence[float]  # in a chunk
    hypothesis_words: Sequence[float]
    pairs: Sequence[float]  # in an explanation


SNLI_SIZES = PhraseSizes([81, 6, 5, 4, 1, 1, 2], [67, 16, 4, 4, 3, 2, 2, 2], [57, 30, 10, 3])
FEVER_SIZES = PhraseSizes([86, 7, 2, 1.5, 1.5, 2], [84, 4, 3, 3, 2, 1, 1, 1, 1], [84, 14, 1, 1])


def phrase_sizes_for(labels: list[str]) -> PhraseSizes:
    """Returns FEVER's distributions for a data set that has FEVER's label "supports", and SNLI's for any other."""
    if any(label.casefold() == "supports" for label in labels):
        return FEVER_SIZES
    return SNLI_SIZES


def phrase_pairs(
    word_counts: tuple[int, int],
    sizes: PhraseSizes,
    rng: np.random.Generator,
    count: int | None = None,
    hypothesis_spans: list[WordSpan] | None = None,
) -> np.ndarray:
    """Cuts both texts into chunks of a random length, and returns the (pair, 4) spans of random pairs of chunks.

    That is Random Phrase. Given the `hypothesis_spans` that people marked, it pairs the premise's chunks with those,
    which is Part Phrase. Without a `count`, the number of pairs is random too.
    """
    premise_length = _draw_size(sizes.premise_words, rng)
    hypothesis_length = _draw_size(sizes.hypothesis_words, rng)
    random_count = _draw_size(sizes.pairs, rng)

    first_count, second_count = word_counts
    premise_spans = _chunks(0, first_count, premise_length)
    if not hypothesis_spans:
        hypothesis_spans = _chunks(first_count, first_count + second_count, hypothesis_length)
    pairs = [[*premise, *hypothesis] for premise, hypothesis in product(premise_spans, hypothesis_spans)]
    shuffled = rng.permutation(np.array(pairs))
    return shuffled[: count or random_count]


def _draw_size(frequencies: Sequence[float], rng: np.random.Generator) -> int:
    """Draws a number from 1 up, given the relative frequency of each."""
    probabilities = np.array(frequencies) / sum(frequencies)
    return 1 + int(rng.choice(len(frequencies), p=probabilities))


def _chunks(start: int, end: int, length: int) -> list[WordSpan]:
    """Cuts the words from `start` up to `end` into consecutive spans of this length. The last may be shorter."""
    return [(first, min(first + length, end)) for first in range(start, end, length)]
