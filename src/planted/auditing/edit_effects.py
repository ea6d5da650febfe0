"""What happens to the model's scores, decisions and accuracy when cues are taken out of the rows that hold them."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel

from planted.auditing.evaluation import EvaluationSet
from planted.cues.cue import Cue
from planted.data.rows import Row, Texts


class EditEffect(BaseModel):
    """The effect of one edit on whole texts. It describes these rows, and has no control."""

    rows: int
    changed: float  # the share of the decisions
    score_change: float  # the mean change in the score of what was predicted before
    accuracy_before: float | None
    accuracy_after: float | None


def edit_effect(
    evaluation: EvaluationSet, rows: Sequence[Row], edit: Callable[[Row], Texts | None], size: int
) -> EditEffect | None:
    """Measures an edit on the first `size` rows to which it applies. Returns None if there are none."""
    originals: list[Row] = []
    edited: list[Texts] = []
    for row in rows:
        if len(edited) == size:
            break
        texts = edit(row)
        if texts is not None:
            originals.append(row)
            edited.append(texts)
    if not edited:
        return None
    before = evaluation.predictor([row.texts for row in originals])
    after = evaluation.predictor(edited)
    answered = before.answered & after.answered
    if not answered.any():
        return None
    originals = [row for row, has_answer in zip(originals, answered, strict=True) if has_answer]
    before, after = before[answered], after[answered]
    return EditEffect(
        rows=len(originals),
        changed=float(evaluation.outcomes.changed(before, after).mean()),
        score_change=float(evaluation.outcomes.score_change(before, after).mean()),
        accuracy_before=evaluation.accuracy(originals, before),
        accuracy_after=evaluation.accuracy(originals, after),
    )


def without_all(cues: Sequence[Cue], texts: Texts) -> Texts:
    """Removes each of the cues that the text holds. Patterns go first, since removing words could break their form."""
    for cue in sorted(cues, key=lambda cue: not cue.has_content):
        if cue.holds(texts):
            texts = cue.remove(texts) or texts
    return texts
