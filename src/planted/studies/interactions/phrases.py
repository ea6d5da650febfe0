"""SpanEx's two baselines, with the distributions that its authors ship."""

from itertools import product

import numpy as np

Span = tuple[int, int]

# The probabilities of 1, 2, 3, ...: of the words in a premise chunk, in a hypothesis chunk, and of the number of pairs.
_TABLES: dict[str, tuple[list[float], ...]] = {
    "snli": ([81, 6, 5, 4, 1, 1, 2], [67, 16, 4, 4, 3, 2, 2, 2], [57, 30, 10, 3]),
    "fever": ([86, 7, 2, 1.5, 1.5, 2], [84, 4, 3, 3, 2, 1, 1, 1, 1], [84, 14, 1, 1]),
}


def phrase_pairs(
    sizes: tuple[int, int],
    half: str,
    rng: np.random.Generator,
    count: int | None = None,
    kept: list[Span] | None = None,
) -> np.ndarray:
    """(pair, 4) spans. Random Phrase or, with the hypothesis spans `kept` from people, Part Phrase."""
    lengths = [1 + int(rng.choice(len(weights), p=np.array(weights) / sum(weights))) for weights in _TABLES[half]]
    sides = [
        [(start, min(start + length, end)) for start in range(begin, end, length)]
        for begin, end, length in zip((0, sizes[0]), (sizes[0], sum(sizes)), lengths, strict=False)
    ]
    pairs = np.array([[*first, *second] for first, second in product(sides[0], kept or sides[1])])
    return rng.permutation(pairs)[: count or lengths[2]]
