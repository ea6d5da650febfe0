"""How near the top a method puts the true positions. Tied scores count at their expected value."""

from typing import Any

import numpy as np


def precision_at_k(scores: np.ndarray, truth: np.ndarray) -> float:
    """Returns the share of the k true positions that are among the k highest scores."""
    _check_rankable(scores, truth)
    k = int(truth.sum())
    kth_score = np.sort(scores)[-k]
    above = scores > kth_score
    tied = scores == kth_score
    places_for_ties = k - above.sum()
    expected_hits = truth[above].sum() + places_for_ties * truth[tied].mean()
    return float(expected_hits / k)


def worst_rank(scores: np.ndarray, truth: np.ndarray) -> float:
    """Returns the rank of the true position with the lowest score, counting from 1."""
    _check_rankable(scores, truth)
    lowest_true_score = scores[truth].min()
    above = scores > lowest_true_score
    tied = scores == lowest_true_score
    true_among_tied = truth[tied].sum()
    # The last of m marked items in a random order of g is expected at m (g + 1) / (m + 1).
    rank_among_tied = true_among_tied * (tied.sum() + 1) / (true_among_tied + 1)
    return float(above.sum() + rank_among_tied)


def wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compares all pairs. Returns (..., first, second) values: 1 where the first is higher, 0.5 for a tie, else 0."""
    signs = np.sign(first[..., :, None] - second[..., None, :])
    return (signs + 1) / 2


def percentile(scores: np.ndarray, truth: np.ndarray) -> float:
    """Returns the share of the other positions that a true one outscores: 0.5 by chance, and 1 at the top."""
    _check_rankable(scores, truth)
    if truth.all():
        return 0.5
    return float(wins(scores[truth], scores[~truth]).mean())


def by_word(scores: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Returns the sum of each word's token scores, in the order of the words. `words` has each token's word id."""
    _, word_indices = np.unique(words, return_inverse=True)
    return np.bincount(word_indices, weights=scores)


def word_scores(method: str, scores: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Returns a score for each word: the sum over its tokens or, for the method `random`, its first token's score.

    A sum of random draws would favour words of many tokens.
    """
    if method == "random":
        starts_word = np.r_[True, words[1:] != words[:-1]]
        scores = np.where(starts_word, scores, 0.0)
    return by_word(scores, words)


def rankable(row: dict[str, Any], level: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scores and the truth of an attribution row, for each token or, at any other level, for each word.

    Special tokens are left out, and so are tokens whose truth is null.
    """
    kept_words = []
    kept_scores = []
    kept_truth = []
    for word, score, is_true in zip(row["word_ids"], row["scores"], row["truth"], strict=True):
        if word is not None and is_true is not None:
            kept_words.append(word)
            kept_scores.append(score)
            kept_truth.append(is_true)
    scores = np.array(kept_scores)
    truth = np.array(kept_truth)
    if level == "token":
        return scores, truth
    words = np.array(kept_words)
    return word_scores(row["method"], scores, words), by_word(truth, words) > 0


def _check_rankable(scores: np.ndarray, truth: np.ndarray) -> None:
    """Raises a ValueError unless all scores are finite and some position is true."""
    if not np.isfinite(scores).all():
        raise ValueError("scores that are not finite cannot be ranked")
    if not truth.any():
        raise ValueError("there is no true position to look for")
