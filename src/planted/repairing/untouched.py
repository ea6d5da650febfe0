"""Where a repair has changed only some embeddings, the texts without those tokens keep their outputs exactly."""

from collections.abc import Sequence

import numpy as np
import torch

from planted.data.rows import Texts
from planted.models.predictor import Predictor, is_stock
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import Subject


def count_untouched(original: Subject, repaired: Subject, texts: Sequence[Texts]) -> int | None:
    """Counts the texts that both models read as the same embeddings. Returns None if other weights differ."""
    if not (isinstance(original, Classifier) and isinstance(repaired, Classifier)):
        return None
    changed = _changed_tokens(original, repaired)
    return None if changed is None else len(_untouched(original, repaired, changed, texts))


def share_answers(original: Predictor, repaired: Predictor) -> None:
    """Lets the original answer the untouched texts for the repaired model too, so that each is read only once."""
    old, new = original.subject, repaired.subject
    if not (isinstance(old, Classifier) and isinstance(new, Classifier) and is_stock(old) and is_stock(new)):
        return
    changed = _changed_tokens(old, new)
    if changed is None:
        return

    def answers(texts: Sequence[Texts]) -> dict[Texts, Predictions]:
        untouched = _untouched(old, new, changed, texts)
        predictions = original(untouched)
        return {row_texts: predictions[number] for number, row_texts in enumerate(untouched)}

    repaired.answers_elsewhere = answers


def _changed_tokens(original: Classifier, repaired: Classifier) -> np.ndarray | None:
    """Returns a mask of the tokens whose embeddings are new or differ, or None if any other weight differs too."""
    old_table, new_table = original.embeddings.weight, repaired.embeddings.weight
    old_weights = [weight for weight in original.parameters() if weight is not old_table]
    new_weights = [weight for weight in repaired.parameters() if weight is not new_table]
    if len(old_weights) != len(new_weights) or not all(map(torch.equal, old_weights, new_weights)):
        return None
    changed = np.ones(len(new_table), dtype=bool)
    changed[: len(old_table)] = (old_table != new_table[: len(old_table)]).any(dim=1).numpy(force=True)
    return changed


def _untouched(original: Classifier, repaired: Classifier, changed: np.ndarray, texts: Sequence[Texts]) -> list[Texts]:
    readings = zip(texts, original.encoder.ids_of(texts), repaired.encoder.ids_of(texts), strict=True)
    return [row_texts for row_texts, old_ids, new_ids in readings if old_ids == new_ids and not changed[new_ids].any()]
