"""The selector of a select-then-predict model. It knows no context, so removing a word changes no other's selection."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from planted.annotations.rationales import Instance
from planted.errors import PlantedError
from planted.models.encoding import Example

_PRIOR = 20  # occurrences at the mean rate that every token is credited with


def selection(examples: Sequence[Example], instances: Sequence[Instance], share: float) -> list[int]:
    """The token ids that people marked most often, up to this share of the training text."""
    seen, marked = Counter[int](), Counter[int]()
    for example, instance in zip(examples, instances, strict=True):
        if (words := instance.marked()).any():
            free = ~example.special
            seen.update(example.ids[free].tolist())
            marked.update(
                example.ids[free][words[instance.words_of(example.segments[free], example.offsets[free])]].tolist()
            )
    if not seen:
        raise PlantedError(
            "No training example has a rationale to learn a selection from. Remove 'select_then_predict'."
        )
    rate = marked.total() / seen.total()
    ranked = sorted(seen, key=lambda token: (-(marked[token] + _PRIOR * rate) / (seen[token] + _PRIOR), token))
    return sorted(
        ranked[: 1 + int(np.searchsorted(np.cumsum([seen[token] for token in ranked]), share * seen.total()))]
    )
