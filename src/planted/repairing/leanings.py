"""How far terms move a model, as the checks of a fitted embedding measure it."""

from collections.abc import Sequence

import numpy as np

from planted.auditing.listed import affordable_texts, mean_shifts
from planted.auditing.trials import AuditContext
from planted.cues.families import ListedTerm, list_of
from planted.cues.terms import Term
from planted.store.runs import group_by


def leanings(context: AuditContext, terms: Sequence[Term], tokens: float) -> np.ndarray:
    """Returns how far each term moves the margin of each outcome.

    A listed term is tried in its list's sentences alone, since a text beside them would hide much of its effect. Any
    other is added to as many short sentences as about so many tokens pay for.
    """
    listed = [term for term in terms if isinstance(term, ListedTerm)]
    others = [term for term in terms if not isinstance(term, ListedTerm)]
    shifts: dict[Term, np.ndarray] = {}
    for members in group_by(listed, list_of).values():
        neutral = _margins_alone(context, members[0].stand_ins()).mean(axis=0)
        shifts.update(zip(members, _margins_alone(context, members) - neutral, strict=True))
    if others:
        text_count = affordable_texts(context, len(others), tokens)
        shifts.update(zip(others, mean_shifts(context, others, text_count), strict=True))
    return np.array([shifts[term] for term in terms])


def _margins_alone(context: AuditContext, members: Sequence[ListedTerm]) -> np.ndarray:
    """Returns the mean margins of each of one list's members, in sentences that are the whole text, or both texts."""
    term_list = members[0].term_list
    sentences = (*term_list.start, *term_list.middle, *term_list.end)
    segments = len(context.short.rows[0].texts)
    texts = [(sentence.format(member.term),) * segments for member in members for sentence in sentences]
    margins = context.outcomes.margins(context.predictor(texts))
    return margins.reshape(len(members), len(sentences), -1).mean(axis=1)
