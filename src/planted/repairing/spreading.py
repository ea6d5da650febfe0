"""Whether a repair has spread a bias over a family, in place of removing it.

Terms that share an embedding are treated alike, however biased that embedding is. Rows that the original has right by
one term pull it towards their label, and harmless texts with any of the other terms then pay for that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planted.auditing.trials import AuditContext
from planted.cues.families import ListedTerm
from planted.cues.terms import Term
from planted.models.predictor import Predictor
from planted.repairing.leanings import leanings

_LEFT = 0.85  # of a term's effect. The rest is a margin for the kinds of text that are not tried.
_NEGLIGIBLE = 0.02  # of the spread of the short sentences' margins


def spreads_bias(original: AuditContext, repaired: Predictor, family: Sequence[Term], tokens: float) -> bool:
    """Says whether most of a family's terms move the repaired model nearly as far as the original, or further.

    Terms that are to act as the average one did are left out, since half of them must.
    """
    terms = [term for term in family if not (isinstance(term, ListedTerm) and term.term_list.average_is_neutral)]
    if not terms:
        return False
    before = leanings(original, terms, tokens).max(axis=1)
    after = leanings(replace(original, predictor=repaired), terms, tokens).max(axis=1)
    spread = original.outcomes.margins(original.short.predictions).std(axis=0).max()
    return bool(np.median(after - _LEFT * before) > _NEGLIGIBLE * spread)
