"""The search for a few words whose deletion changes the model's decision, and for others that act with them."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from planted.methods.tokens.auto.guides import Guide
from planted.methods.tokens.auto.text import Text, Words

_LEAST_STEP = 0.012  # the share of the words that each step of the descent deletes, at least
_GROWTH = 0.6  # and the share of those that are deleted already
_REGRESSOR_DEPTH = 0.1  # the share of the words after which the descent ends, where there is no decision to change
_CLIFF = 0.5  # a word decides if its deletion brings this share of a flip's whole fall
_LEAST_PIVOT = 0.25  # and partners are looked for from this share on
_CHECKED_WORDS = 600  # words in all, of the passes that show single words of a flip to be needed
_FEWEST_CHECKS, _FEWEST_CHECKS_BY_OUTPUTS, _MOST_CHECKS = 3, 20, 40
_SMALL_FLIP = 3  # words
_PARTNER_PASSES = 48
_FLIPS_TRIED_ALONE, _PARTNERS_TRIED_ALONE = 2, 4  # of the suspects
_FIRST_GROUPS, _LATER_GROUPS = 8, 3


class Descent(NamedTuple):
    """Words that were deleted in steps, the strongest first."""

    deleted: list[int]
    unflipped: int  # so many of the first are known to leave the decision as it was
    effects: np.ndarray  # each word's mean estimated effect, over the steps at which it was still there


class Findings(NamedTuple):
    effects: np.ndarray  # each word's estimated effect, in no particular unit
    flip: list[int] | None  # the smallest set found, its decisive word first


def search(text: Text, guide: Guide) -> Findings:
    """Looks for a flip among the guide's suspects, and by a descent. The smaller one is kept."""
    suspected = _flip_among(text, guide.suspects[:_SMALL_FLIP]) if text.can_flip else None
    if suspected and len(suspected) == 1:
        return Findings(guide.estimate(frozenset()).effects, suspected)
    descent = _descend(text, guide)
    flips = [suspected] if suspected else []
    if text.without(descent.deleted).is_flip:
        flips.append(_pruned(text, _shortest_start(text, descent)))
    return Findings(descent.effects, min(flips, key=len, default=None))


def _flip_among(text: Text, suspects: list[int]) -> list[int] | None:
    """Deletes each of the first few words, and then all of them. Returns the smallest flip that this leads to."""
    outcomes = text.without_each([[word] for word in suspects[:_FLIPS_TRIED_ALONE]])
    flipping = {word: outcome.margin for word, outcome in zip(suspects, outcomes, strict=False) if outcome.is_flip}
    if flipping:
        return [min(flipping, key=flipping.__getitem__)]
    return _pruned(text, suspects) if text.without(suspects).is_flip else None


def _descend(text: Text, guide: Guide) -> Descent:
    """Deletes the words that look strongest, in growing steps, until the decision changes or no word is left."""
    deleted: list[int] = []
    unflipped = 0
    sums = np.zeros(text.size)
    counts = np.zeros(text.size)
    present = np.ones(text.size, dtype=bool)
    depth = text.size if text.can_flip else math.ceil(_REGRESSOR_DEPTH * text.size)
    while len(deleted) < depth:
        estimate = guide.estimate(frozenset(deleted))
        sums[present] += estimate.effects[present]
        counts[present] += 1
        if estimate.may_flip and text.without(deleted).is_flip:
            break
        unflipped = len(deleted)
        step = max(round(_LEAST_STEP * text.size), math.ceil(_GROWTH * len(deleted)), 1)
        step = min(step, math.ceil(present.sum() / 3))
        order = np.argsort(-estimate.effects, kind="stable")
        strongest = order[present[order]][:step]
        deleted.extend(strongest.tolist())
        present[strongest] = False
    return Descent(deleted, unflipped, sums / counts)


def _pruned(text: Text, flip: list[int]) -> list[int]:
    """Puts back as many of a flip's words as it can, the last ones first. Returns the rest, a decisive one first."""
    *unchecked, pivot = flip
    needed = [pivot]
    block = (
        len(unchecked) if _share_of_fall(text, unchecked, pivot) >= _CLIFF else 1
    )  # how many words to put back at once
    fewest_checks = _FEWEST_CHECKS if text.backward_passes else _FEWEST_CHECKS_BY_OUTPUTS
    checks = np.clip(_CHECKED_WORDS // text.size, fewest_checks, _MOST_CHECKS)
    while unchecked and len(needed) <= checks:
        block = min(block, len(unchecked))
        if text.without([*needed, *unchecked[:-block]]).is_flip:
            del unchecked[-block:]
            block *= 2
        elif block > 1:
            block //= 2
        else:
            needed.append(unchecked.pop())
    rest = [*needed[1:], *unchecked]
    if (
        len(rest) < len(flip) - 1 and text.without(rest).is_flip
    ):  # the pivot only made up for a word that has been put back
        return _pruned(text, rest)
    return [pivot, *rest]


def _shortest_start(text: Text, descent: Descent) -> list[int]:
    """Bisects the descent's last step for the word at which the decision changes. Returns the words up to it."""
    too_few, enough = descent.unflipped, len(descent.deleted)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if text.without(descent.deleted[:middle]).is_flip:
            enough = middle
        else:
            too_few = middle
    return descent.deleted[:enough]


def _share_of_fall(text: Text, others: list[int], word: int) -> float:
    """Returns the share of the margin's whole fall that comes from deleting this word after the others."""
    after = text.without([*others, word]).margin
    whole_fall = text.intact.margin - after
    return (text.without(others).margin - after) / whole_fall if whole_fall > 0 else 0.0


def partners_of(text: Text, guide: Guide, flip: list[int]) -> list[int]:
    """Lists the words that could take the place of a small flip's decisive word, wherever they stand.

    They are the other words of a rule that needs several. Ever smaller groups of words are deleted to find them.
    """
    pivot, *others = flip
    if len(flip) > _SMALL_FLIP or _share_of_fall(text, others, pivot) < _LEAST_PIVOT:
        return []
    base: Words = frozenset(others)
    before = text.without(base).margin
    least_fall = _CLIFF * (before - text.without(flip).margin)
    suspects = np.array([word for word in guide.suspects if word not in flip], dtype=np.int64)
    groups = np.split(suspects, range(1, _PARTNERS_TRIED_ALONE + 1))
    if not text.backward_passes:  # only gradients make sure that a rule's words are among the suspects
        groups += np.array_split(np.setdiff1d(np.arange(text.size), [*flip, *suspects]), _FIRST_GROUPS)

    partners = []
    promising: list[tuple[int, float, list[int]]] = []  # the smallest group first, and then the largest fall
    last_pass = text.passes + _PARTNER_PASSES
    while True:
        tried = [group.tolist() for group in groups if len(group)]
        for group, outcome in zip(tried, text.without_each([base | set(group) for group in tried]), strict=True):
            if before - outcome.margin >= least_fall > 0:
                if len(group) > 1:
                    heapq.heappush(promising, (len(group), outcome.margin, group))
                elif outcome.is_flip:
                    partners += group
        if not promising or text.passes >= last_pass or len(partners) >= _SMALL_FLIP:
            return partners
        _, _, group = heapq.heappop(promising)
        groups = np.array_split(np.array(group), _LATER_GROUPS)
