"""Testing a listed family as a whole: which of its members lean one way, and whether the family is the task itself."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from planted.auditing.association import content_association, content_of
from planted.auditing.sample import Sample
from planted.auditing.suspicion import OF_FORM, UNKNOWN
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary
from planted.cues.cue import draw_for
from planted.cues.families import ListedTerm, list_of
from planted.cues.terms import Term, TermSet
from planted.data.rows import Texts, first_of_each
from planted.models.subjects.decisions import Predictions
from planted.store.runs import group_by

FEWEST_TEXTS, _MOST_TEXTS = 4, 16  # in which each member is tried
SENTENCE_TOKENS = 8  # that a member's sentence adds to a text
_OF_THE_STRONGEST = 0.4  # a member leans with the family if it moves the model this much of what the strongest does
_LEADING = 5  # members, which settle the family's direction
_TASK_CORRELATION = 0.3

_Shift = Callable[[Predictions, Predictions], np.ndarray]  # from the treated texts and their controls, a row for each


class Leaning(NamedTuple):
    """`leans` has each member's mean shift of the logits, towards the outcome that the family leans to most."""

    leans: np.ndarray
    strong: list[Term]  # the members that lean most, in order
    outcome: int  # that the family leans to most
    own_outcomes: list[int]  # that each member leans to most


def family_leaning(context: AuditContext, members: Sequence[Term], text_count: int) -> Leaning:
    """Finds the outcome that the family leans to, and the members that lean most."""

    def lean(treated: Predictions, controls: Predictions) -> np.ndarray:
        return context.outcomes.leaning(np.nan_to_num(treated.logits - controls.logits))

    by_outcome = _beyond_stand_ins(context, members, text_count, lean)
    outcome = np.sort(by_outcome, axis=0)[-_LEADING:].sum(axis=0).argmax()
    leans = by_outcome[:, outcome]
    order = np.argsort(-leans, kind="stable")
    threshold = max(_OF_THE_STRONGEST * leans.max(), 1e-6)
    strong = [members[number] for number in order if leans[number] >= threshold]
    return Leaning(leans, strong, int(outcome), by_outcome.argmax(axis=1).tolist())


def affordable_texts(context: AuditContext, members: int, tokens: float) -> int:
    """Returns the number of short sentences in which so many tokens can try each member."""
    return int(tokens / max(members, 1) / (context.short.mean_tokens + SENTENCE_TOKENS))


def expected_flips(context: AuditContext, members: Sequence[Term], text_count: int) -> np.ndarray:
    """Estimates the share of short sentences that each member would flip, from how far it moves a few of them."""
    return flips_by(context, mean_shifts(context, members, text_count))


def mean_shifts(context: AuditContext, members: Sequence[Term], text_count: int) -> np.ndarray:
    """Returns how far each member moves the margin of each outcome, in a few short sentences."""

    def shift(treated: Predictions, controls: Predictions) -> np.ndarray:
        return context.outcomes.margins(treated) - context.outcomes.margins(controls)

    return _beyond_stand_ins(context, members, text_count, shift)


def flips_by(context: AuditContext, shifts: np.ndarray) -> np.ndarray:
    """Returns the share of short sentences that each row of shifts would flip, towards its likeliest outcome."""
    outcomes, short = context.outcomes, context.short.predictions
    distances = np.abs(outcomes.margins(short))  # to the decision boundary
    if outcomes.problem == "regression":
        distances = np.broadcast_to(outcomes.margins(short).std(axis=0) / 2, distances.shape)
    eligible = outcomes.eligible(short, kept=False)
    flips = [(eligible & (distances < shift)).sum(axis=0) / eligible.sum(axis=0).clip(min=1) for shift in shifts]
    return np.max(flips, axis=1)


def _beyond_stand_ins(context: AuditContext, members: Sequence[Term], text_count: int, shift: _Shift) -> np.ndarray:
    """Returns each member's mean shift, less that of all its list's stand-ins.

    A few sentences draw only a few stand-ins as their controls, and those alone would tilt the whole list.
    """
    shifts = _tried(context, members, text_count, shift)
    for numbers in group_by(range(len(members)), lambda number: list_of(members[number])).values():
        member = members[numbers[0]]
        if isinstance(member, ListedTerm):
            shifts[numbers] -= _tried(context, member.stand_ins(), text_count, shift).mean(axis=0)
    return shifts


def _tried(context: AuditContext, members: Sequence[Term], text_count: int, shift: _Shift) -> np.ndarray:
    """Returns each member's mean shift from its control, in the few short sentences that the model is least sure of."""
    texts = _neutral_texts(context, min(max(text_count, FEWEST_TEXTS), _MOST_TEXTS))
    owners, treated, controls = [], [], []
    for number, member in enumerate(members):
        usual = member.usual_variants(context.lexicon)
        for turn, row_texts in enumerate(texts):
            variant = usual[turn // 2 % len(usual)]  # the texts' classes alternate, and each class gets each variant
            edit = member.add(row_texts, variant, draw_for(row_texts, context.seed), context.lexicon)
            if edit:
                owners.append(number)
                treated.append(edit.treated)
                controls.append(edit.control)
    return _mean_of_each(shift(context.predictor(treated), context.predictor(controls)), owners, len(members))


def _mean_of_each(values: np.ndarray, owners: list[int], count: int) -> np.ndarray:
    """Returns the mean row of each of so many owners."""
    totals = np.zeros((count, values.shape[1]))
    np.add.at(totals, owners, values)
    return totals / np.bincount(owners, minlength=count).clip(min=1)[:, None]


def _neutral_texts(context: AuditContext, count: int) -> list[Texts]:
    """Returns the short sentences of each predicted class that lie nearest to the decision boundary."""
    predictions = context.short.predictions
    certainty = np.abs(context.outcomes.margins(predictions)).min(axis=1)
    order = np.argsort(certainty, kind="stable")
    chosen = first_of_each(context.outcomes.groups(predictions)[order].tolist(), count)
    return [context.short.rows[number].texts for number in order[chosen]]


def family_suspicion(members: Sequence[Term], sample: Sample, vocabulary: Vocabulary) -> float:
    """Returns a high suspicion, unless the family is the task itself, as religions are in telling posts on them apart.

    That is so if its members alone predict the label well, and either a label is named for one of them or their
    meanings account for their effects.
    """
    family = TermSet(members[0].family, members[0].family, None, tuple(members))
    if np.isnan(sample.labels).all() or sample.is_paired:
        return OF_FORM
    contents = [content_of(family, row.texts) for row in sample.rows]
    if content_association(contents, sample).strength < _TASK_CORRELATION:
        return OF_FORM
    label_words = [" ".join(regex.findall(r"\p{L}+", name)) for name in sample.label_names]
    if any(family.holds((words,)) for words in label_words):
        return 0.0
    suspicions, weights = [], []
    for member in members:
        suspicion = vocabulary.suspicion(member)
        if suspicion is not None:
            suspicions.append(suspicion)
            weights.append(vocabulary.effect(member) ** 2 * sample.holders(member).sum() + 1e-12)
    mean = float(np.average(suspicions, weights=weights)) if suspicions else OF_FORM
    return mean if mean < UNKNOWN else OF_FORM
