"""How near the top a method puts the true positions. Tied scores count at their expected value."""

from typing import Any

import numpy as np


def precision_at_k(scores: np.ndarray, truth: np.ndarray) -> float:
    """The share of the k true positions that are among the k highest scores."""
    _check(scores, truth)
    k = int(truth.sum())
    cut = np.sort(scores)[-k]
    above, tied = scores > cut, scores == cut
    return float((truth[above].sum() + (k - above.sum()) * truth[tied].mean()) / k)


def worst_rank(scores: np.ndarray, truth: np.ndarray) -> float:
    """The 1-based rank of the worst-placed true position."""
    _check(scores, truth)
    lowest = scores[truth].min()
    tied = scores == lowest
    among = truth[tied].sum()
    # The last of m marked items in a random order of g is expected at m (g + 1) / (m + 1).
    return float((scores > lowest).sum() + among * (tied.sum() + 1) / (among + 1))


def wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., first, second): 1 where the first is higher, and a half for a tie."""
    return (np.sign(first[..., :, None] - second[..., None, :]) + 1) / 2


def percentile(scores: np.ndarray, truth: np.ndarray) -> float:
    """The share of the other positions that the true one outscores: 0.5 by chance, 1 at the top."""
    _check(scores, truth)
    return 0.5 if truth.all() else float(wins(scores[truth], scores[~truth]).mean())


def by_word(scores: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The sum of each word's token scores, in the order of the words."""
    return np.bincount(np.unique(words, return_inverse=True)[1], weights=scores)


def word_scores(method: str, scores: np.ndarray, words: np.ndarray) -> np.ndarray:
    """As `by_word`, but `random` takes one draw for each word: a sum would favour words of many pieces."""
    return by_word(scores * np.r_[True, words[1:] != words[:-1]] if method == "random" else scores, words)


def rankable(row: dict[str, Any], level: str) -> tuple[np.ndarray, np.ndarray]:
    """The scores and truth of an attribution row's ordinary tokens, or of its words."""
    kept = [
        (word, score, truth)
        for word, score, truth in zip(row["word_ids"], row["scores"], row["truth"], strict=True)
        if word is not None and truth is not None
    ]
    words, scores, truth = map(np.array, zip(*kept, strict=True))
    if level == "token":
        return scores, truth
    return word_scores(row["method"], scores, words), by_word(truth, words) > 0


def _check(scores: np.ndarray, truth: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise ValueError("scores that are not finite cannot be ranked")
    if not truth.any():
        raise ValueError("there is no true position to look for")
