"""Controls that cheat: they rank words without asking the model.

A battery on which one of them does well measures something other than what the model reads.
"""

import random
from collections import Counter

import numpy as np

from planted.comparing.battery import Battery
from planted.metrics.ranking import precision_at_k
from planted.models.encoding import Example

CONTROLS = {
    "newest token": "picks the highest token ids",
    "rarest word": "picks the words that the training texts hold least often",
    "word list": "knows every word of every rule, and puts those first that set a label alone",
    "chance": "picks at random",
}


def word_list_scores(battery: Battery) -> dict[str, int]:
    """Returns the scores of the control "word list": 2 for a word that sets a label alone, 1 for other rule words."""
    scores = {}
    for kind in battery.kinds.values():
        for side in range(len(battery.sides)):
            for word, role in kind.words(side, random.Random(0)):
                scores[word] = 2 if kind.fires([role]) else 1
    return scores


def control_precisions(
    example: Example, word_list: dict[str, int], frequencies: Counter[str]
) -> dict[str, dict[str, float]]:
    """Returns each control's precision on one example, at the levels "token" and "word".

    `word_list` comes from `word_list_scores`, and `frequencies` counts the training texts that hold each word.
    """
    positions = np.flatnonzero(~example.special)
    word_of_token = example.words[positions]
    true_tokens = example.truth[positions]
    true_words = np.bincount(word_of_token, true_tokens) > 0

    highest_ids = []
    spellings = []
    for word in range(word_of_token.max() + 1):
        word_positions = positions[word_of_token == word]
        highest_ids.append(example.ids[word_positions].max())
        spellings.append(_spelling(example, word_positions))
    word_scores = {
        "newest token": np.array(highest_ids),
        "rarest word": np.array([-frequencies[word] for word in spellings]),
        "word list": np.array([word_list.get(word, 0) for word in spellings]),
        "chance": np.zeros(len(spellings)),
    }

    precisions = {}
    for name in CONTROLS:
        # Only this control tells the tokens of one word apart.
        token_scores = example.ids[positions] if name == "newest token" else word_scores[name][word_of_token]
        precisions[name] = {
            "token": precision_at_k(token_scores, true_tokens),
            "word": precision_at_k(word_scores[name], true_words),
        }
    return precisions


def _spelling(example: Example, positions: np.ndarray) -> str:
    """Returns the text that the tokens at these positions cover, in lower case."""
    text = example.row.texts[example.segments[positions[0]]]
    offsets = example.offsets[positions]
    return text[offsets.min() : offsets.max()].strip().lower()
