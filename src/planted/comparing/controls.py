"""Cheats that never ask the model. A battery on which one of them does well is measuring something else."""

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


def word_list(battery: Battery) -> dict[str, int]:
    """2 for a word that sets a label alone, and 1 for the rules' other words."""
    return {
        word: 1 + kind.fires([role])
        for kind in battery.kinds.values()
        for side in (0, 1)
        for word, role in kind.words(side, random.Random(0))
    }


def control_precisions(example: Example, listed: dict[str, int], counts: Counter[str]) -> dict[str, dict[str, float]]:
    """Each control's precision, at the level of tokens and of words."""
    ordinary = np.flatnonzero(~example.special)
    words, truth = example.words[ordinary], example.truth[ordinary]
    tokens = [ordinary[words == word] for word in range(words.max() + 1)]
    texts = example.row.texts
    spelt = [
        texts[example.segments[at[0]]][example.offsets[at].min() : example.offsets[at].max()].strip().lower()
        for at in tokens
    ]
    by_word = {
        "newest token": np.array([example.ids[at].max() for at in tokens]),
        "rarest word": np.array([-counts[word] for word in spelt]),
        "word list": np.array([listed.get(word, 0) for word in spelt]),
        "chance": np.zeros(len(spelt)),
    }
    by_token = {name: scores[words] for name, scores in by_word.items()} | {"newest token": example.ids[ordinary]}
    true_words = np.bincount(words, truth) > 0
    return {
        name: {"token": precision_at_k(by_token[name], truth), "word": precision_at_k(by_word[name], true_words)}
        for name in CONTROLS
    }
