"""The selector of a select-then-predict model.

It is a fixed list of token ids. Since it knows no context, removing a word does not change whether another is selected.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from planted.annotations.rationales import Instance
from planted.errors import PlantedError
from planted.models.encoding import Example

_PRIOR_COUNT = 20  # every token is credited with this many occurrences that are marked at the mean rate


def select_tokens(examples: Sequence[Example], instances: Sequence[Instance], share: float) -> list[int]:
    """Returns the sorted ids of the tokens that people marked at the highest rates, up to this share of the text."""
    occurrences = Counter[int]()
    times_marked = Counter[int]()
    for example, instance in zip(examples, instances, strict=True):
        marked_words = instance.marked()
        if not marked_words.any():
            continue
        ordinary = ~example.special
        token_ids = example.ids[ordinary]
        word_of_token = instance.words_of(example.segments[ordinary], example.offsets[ordinary])
        is_marked = marked_words[word_of_token]
        occurrences.update(token_ids.tolist())
        times_marked.update(token_ids[is_marked].tolist())
    if not occurrences:
        raise PlantedError(
            "No training example has a rationale to learn a selection from. Remove 'select_then_predict'."
        )

    mean_rate = times_marked.total() / occurrences.total()
    smoothed_rates = {}
    for token, count in occurrences.items():
        smoothed_rates[token] = (times_marked[token] + _PRIOR_COUNT * mean_rate) / (count + _PRIOR_COUNT)
    ranked = sorted(occurrences, key=lambda token: (-smoothed_rates[token], token))

    running_totals = np.cumsum([occurrences[token] for token in ranked])
    last_selected = int(np.searchsorted(running_totals, share * occurrences.total()))
    return sorted(ranked[: last_selected + 1])
