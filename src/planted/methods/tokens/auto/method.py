"""Turns the search's results into a score for each word."""

from collections.abc import Sequence

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Flip, Salience, Task
from planted.methods.tokens.auto.guides import Guide, guide_for
from planted.methods.tokens.auto.search import partners_of, search
from planted.methods.tokens.auto.text import Text

_MOST_WEIGHED, _MOST_WEIGHED_BY_OUTPUTS = 3, 40  # words of a flip
_GAUGED_WORDS = 5  # whose deletion sets the scale of the estimates
_FAINTEST = 0.05  # of the largest scale. Estimates that the whole text does not bear out still keep their order.


def auto(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Explains each example by itself, so that no result depends on the other texts."""
    [method] = methods
    saliences = []
    for index in range(len(task.examples)):
        text = Text(task, index)
        saliences.append(explain_text(text, guide_for(text)))
    task.work += sum(salience.passes + salience.backward for salience in saliences)
    return {method.name: saliences}


def explain_text(text: Text, guide: Guide) -> Salience:
    """Searches for a flip where the guide points, and returns it with every word's score."""
    effects, flip = search(text, guide)
    if guide.is_exact:
        scores = effects
    elif flip:
        scores = _scores_with_flip(text, effects, flip, partners_of(text, guide, flip))
    else:
        scores = _scaled(text, effects, deleted=[], excluded=[])
    checked = Flip(text.example.tokens_of(flip), text.without(flip).prediction) if flip else None
    token_scores = text.example.share_out(text.sign * scores)
    return Salience(token_scores, text.passes, text.backward_passes, flip=checked, read_share=text.read_share)


def _scores_with_flip(text: Text, effects: np.ndarray, flip: list[int], partners: list[int]) -> np.ndarray:
    """Returns the mean of two scores: a deciding word's share of the flip's fall, and each word's estimate.

    The estimates are scaled by what deleting the strongest other words does just before the decision changes, and none
    is larger than the mean share.
    """
    deciding = [*flip, *partners]
    fall = text.intact.margin - text.without(flip).margin
    if fall <= 0:  # another label has changed, and the explained one has not fallen
        return _scaled(text, effects, deleted=[], excluded=[])
    scores = _scaled(text, effects, deleted=flip[1:], excluded=deciding, largest=fall / len(deciding))
    if len(flip) <= (_MOST_WEIGHED if text.backward_passes else _MOST_WEIGHED_BY_OUTPUTS):
        weights = _measured_weights(text, flip, partners)
        estimates = scores[deciding].clip(min=0)
    else:  # too many to measure, so they keep the order of their estimates, above every other word
        weights = effects[deciding].clip(min=0) + _FAINTEST * np.abs(effects).max()
        estimates = np.delete(scores, deciding).max(initial=0)
    weights = weights if weights.any() else np.ones(len(weights))
    scores[deciding] = estimates + fall * weights / weights.sum()
    return scores / 2


def _measured_weights(text: Text, flip: list[int], partners: list[int]) -> np.ndarray:
    """Returns how far each deciding word lowers the margin when it is the last to go."""
    all_but_one = text.without_each([set(flip) - {word} for word in flip])
    falls = [outcome.margin - text.without(flip).margin for outcome in all_but_one]
    for partner in partners:
        falls.append(text.without(flip[1:]).margin - text.without([*flip[1:], partner]).margin)
    return np.array(falls).clip(min=0)


def _scaled(
    text: Text, effects: np.ndarray, deleted: list[int], excluded: list[int], largest: float | None = None
) -> np.ndarray:
    """Scales the effects so that the strongest few add up to the measured effect of deleting them after `deleted`.

    No `excluded` word is among those few. The largest magnitude ends up between a small part of `largest` and all.
    """
    peak = np.abs(effects).max()
    if peak == 0:
        return effects.copy()
    effects = effects / peak
    direction = 1 if effects.max() > 0 else -1
    order = np.argsort(-direction * effects, kind="stable")
    gauged = order[(direction * effects[order] > 0) & ~np.isin(order, excluded)][:_GAUGED_WORDS].tolist()
    scale = np.inf
    if gauged:
        fall = text.without(deleted).margin - text.without([*deleted, *gauged]).margin
        scale = fall / effects[gauged].sum()
    if largest is None:
        largest = max(scale, abs(text.intact.margin)) or 1.0
    return effects * np.clip(scale, _FAINTEST * largest, largest)
