"""Telling shortcuts from fair cues. A word is suspicious when its meaning does not account for its effect.

"Dreadful" has the effect that words of like meaning have, and "Reuters" has one that they lack. Three estimates say
what effect a word's meaning leads one to expect. None of them sees the word or its nearest few, so that a small set
such as the weekdays cannot vouch for itself. No label of the user's is used.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from planted.cues.lexicon import words_of
from planted.models.sentence_encoder import SentenceEncoder

FAIR = 0.25  # below this suspicion, a cue is plainly fair
UNKNOWN = 0.5  # where meaning cannot tell
OF_FORM = 0.9  # the suspicion of what has no bearing on any task's meaning, such as a style or a name

_ENGLISH_FRAME = "It is {}."  # a word alone is embedded more by its topic than by its sense
_RIDGE = 20.0
_HELD_OUT = 7  # words: the one that is judged, and the nearest to it
_WORDS_FOR_EACH_HELD_OUT = 50  # in a small vocabulary, the nearest few would be all the words of like meaning
_NEIGHBOURS, _STRONG_SHARE = 10, 0.1
_EVEN_AT, _STEEPNESS = 1.2, 1.8  # in standard deviations of the expected effect
_FEWEST_WORDS = 30
_BLOCKS = 24  # into which work on all pairs of words is split, to save memory
_SIGNIFICANT = 3.0  # standard errors of a correlation


def weight_of(suspicion: float | None) -> float:
    """Returns how much a cue counts in an order by harm. A fair cue counts a tenth, and one that is not judged half."""
    return 0.1 + 0.9 * (UNKNOWN if suspicion is None else suspicion)


def meanings_of(
    encoder: SentenceEncoder, terms: Sequence[str], english: bool, centred_on: int | None = None
) -> np.ndarray:
    """Returns unit vectors, a row for each term. They are centred on all the terms, or on so many first ones."""
    frame = _ENGLISH_FRAME if english else "{}"
    vectors = encoder.embed([frame.format(term.lower()) for term in terms])
    vectors = vectors - vectors[:centred_on].mean(axis=0)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def suspicions(terms: Sequence[str], meanings: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Returns a number from 0 to 1 for each term. `effects` is (term, outcome), and a term is judged on its largest."""
    suspicion = np.full(len(terms), OF_FORM)
    if len(terms) < _FEWEST_WORDS:
        return np.full(len(terms), UNKNOWN)
    held_out = _nearest_words(meanings)
    ridge = HeldOutRidge(meanings, held_out)
    leading = effects.argmax(axis=1)
    for outcome in np.unique(leading):
        expected = expected_effects(ridge, meanings, held_out, effects[:, outcome])
        if expected is not None:
            suspicion[leading == outcome] = expit(_STEEPNESS * (_EVEN_AT - expected[leading == outcome]))
    for index, term in enumerate(terms):
        if _is_function_word(term):  # no topic and no sentiment accounts for its effect
            suspicion[index] = max(suspicion[index], UNKNOWN)
    return suspicion


def _nearest_words(meanings: np.ndarray) -> np.ndarray:
    """Returns for each word its own number, and then those of its nearest few."""
    count = int(np.clip(len(meanings) // _WORDS_FOR_EACH_HELD_OUT, 2, _HELD_OUT))
    nearest = []
    for numbers in np.array_split(np.arange(len(meanings)), _BLOCKS):
        similarities = meanings[numbers] @ meanings.T
        similarities[np.arange(len(numbers)), numbers] = np.inf
        nearest.append(np.argpartition(-similarities, range(count), axis=1)[:, :count].copy())
    return np.vstack(nearest)


class HeldOutRidge:
    """Predicts each row's value by a ridge regression that is fitted without some rows, in closed form."""

    def __init__(self, features: np.ndarray, held_out: np.ndarray) -> None:
        """`held_out` has for each row its own number, and then those of the other rows that its fit leaves out."""
        self._features, self._held_out = features, held_out
        penalised = features.T @ features + _RIDGE * np.eye(features.shape[1])
        self._projected = features @ np.linalg.inv(penalised)
        blocks = np.array_split(held_out, _BLOCKS)
        leverages = np.vstack([self._projected[block] @ features[block].transpose(0, 2, 1) for block in blocks])
        self._inflation = np.linalg.inv(np.eye(held_out.shape[1]) - leverages)[:, 0]

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Returns the predictions, as differences from the values' mean."""
        centred = values - values.mean()
        residuals = centred - self._projected @ (self._features.T @ centred)
        return centred - (self._inflation * residuals[self._held_out]).sum(axis=1)


def expected_effects(
    ridge: HeldOutRidge, meanings: np.ndarray, held_out: np.ndarray, effects: np.ndarray
) -> np.ndarray | None:
    """Returns the effect that each word's meaning leads one to expect, in standard deviations.

    Returns None if meaning predicts the effects no better than chance, and so accounts for none of them.
    """
    from_all = _standardised(ridge.predict(effects))
    if (from_all * _standardised(effects)).mean() * np.sqrt(len(effects)) < _SIGNIFICANT:
        return None
    from_strong = _standardised(ridge.predict(np.maximum(effects - effects.std(), 0)))
    order = np.argsort(-np.abs(effects), kind="stable")
    strong = order[: max(round(_STRONG_SHARE * len(effects)), 2 * _NEIGHBOURS)]
    near_allies = _nearness(meanings, held_out, strong[effects[strong] > 0])
    near_opponents = _nearness(meanings, held_out, strong[effects[strong] < 0])
    from_neighbours = _standardised(near_allies - near_opponents)
    return _standardised(from_all + from_strong + from_neighbours)


def _nearness(meanings: np.ndarray, held_out: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Returns each word's mean similarity to its nearest few among the anchor words, those that are held out aside."""
    if len(anchors) < _NEIGHBOURS + held_out.shape[1]:
        return np.zeros(len(meanings))
    similarities = meanings @ meanings[anchors].T
    similarities[(held_out[:, :, None] == anchors).any(axis=1)] = -1
    return np.sort(similarities, axis=1)[:, -_NEIGHBOURS:].mean(axis=1)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / max(values.std(), 1e-12)


def _is_function_word(term: str) -> bool:
    """Says whether a term has nothing but English function words and punctuation."""
    return all(word in ENGLISH_STOP_WORDS or (word.isascii() and not word.isalpha()) for word in words_of(term))
