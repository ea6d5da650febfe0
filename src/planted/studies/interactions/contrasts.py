"""Whether a model's planted pair interacts, and its additive one does not."""

from collections.abc import Sequence

import numpy as np

from planted.models.batcher import labels_of, margins, predict
from planted.models.classifier import Classifier
from planted.models.encoding import Example

# On the logit margin: the least contrast of a pair that interacts, and the most of one that does not.
INTERACTS, ADDS_UP = 1.5, 0.75


def measure(model: Classifier, examples: Sequence[Example]) -> dict[str, float]:
    """Tokens are deleted, as they are absent in training. `holds` is the share of examples that pass both tests."""
    labels = labels_of(examples)

    def without(role: str, *segments: int) -> np.ndarray:
        return predict(
            model, [each.select(~(each.positions(role) & np.isin(each.segments, segments))) for each in examples]
        )

    intact, contrasts, effects = predict(model, examples), {}, {}
    for role in "pair", "additive":
        first, second, neither = (without(role, *segments) for segments in ([1], [0], [0, 1]))
        contrasts[role] = margins(intact - first - second + neither, labels)
        effects[role] = np.minimum(np.ptp(intact - first, axis=1), np.ptp(intact - second, axis=1))  # on any class
    interacts = contrasts["pair"] >= INTERACTS
    adds_up = (np.abs(contrasts["additive"]) <= ADDS_UP) & (effects["additive"] > ADDS_UP)
    figures = {"synthetic_accuracy": intact.argmax(axis=1) == labels, "interacts": interacts, "adds_up": adds_up}
    figures |= {"holds": interacts & adds_up, "pair_contrast": contrasts["pair"]}
    figures |= {"additive_contrast": np.abs(contrasts["additive"]), "additive_effect": effects["additive"]}
    return {name: float(values.mean()) for name, values in figures.items()}
