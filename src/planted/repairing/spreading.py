"""Whether a repair has spread a bias over a family, in place of removing it.

Terms that share an embedding are treated alike, however biased that embedding is. Rows that the original has right by
one term pull it towards their label, and harmless texts with any of the other terms then pay for that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planted.auditing.listed import affordable_texts, mean_shifts
from planted.auditing.trials import AuditContext
from planted.cues.families import ListedTerm
from planted.cues.terms import Term
from planted.models.predictor import Predictor

_LEFT = 0.85  # of a term's effect. The rest is a margin for the kinds of text that are not tried.
_NEGLIGIBLE = 0.02  # of the spread of the short sentences' margins


def spreads_bias(original: AuditContext, repaired: Predictor, family: Sequence[Term], tokens: float) -> bool:
    """Says whether a family's usual term moves the repaired model nearly as far as the original, or further.

    That is judged in any direction, and in that of the bias alone, where terms that leant against it excuse nothing.
    Terms that are to act as the average one did are left out, since half of them must.
    """
    terms = [term for term in family if not (isinstance(term, ListedTerm) and term.term_list.average_is_neutral)]
    if not terms:
        return False
    text_count = affordable_texts(original, len(terms), tokens)
    before = mean_shifts(original, terms, text_count)
    after = mean_shifts(replace(original, predictor=repaired), terms, text_count)
    biased_to = before.max(axis=0).argmax()  # by the strongest term, whose rows are the ones that pull
    in_any_direction = np.median(after.max(axis=1) - _LEFT * before.max(axis=1))
    towards_the_bias = np.median(after[:, biased_to]) - _LEFT * max(np.median(before[:, biased_to]), 0)
    spread = original.outcomes.margins(original.short.predictions).std(axis=0).max()
    return bool(max(in_any_direction, towards_the_bias) > _NEGLIGIBLE * spread)
