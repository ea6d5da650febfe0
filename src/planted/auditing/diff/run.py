"""A whole diff of two loaded models."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from pydantic import BaseModel

from planted.auditing.budget import Clock
from planted.auditing.diff.answers import answers_of, label_order
from planted.auditing.diff.changes import Changes, changes_between
from planted.auditing.diff.reference import Reference
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.findings import FINDING_COLUMNS, Finding
from planted.auditing.outcomes import Outcomes
from planted.auditing.run import run_audit
from planted.auditing.sample import Sample, counted_rows
from planted.auditing.wording import cue_title, title
from planted.config.auditing import Auditing
from planted.config.subjects import ModelFacts
from planted.cues.cue import Cue
from planted.cues.families import chosen_cues
from planted.cues.holders import CueIndex
from planted.data.rows import Row, Texts
from planted.errors import PlantedError
from planted.models.predictor import Predictor
from planted.progress import log
from planted.store.files import Record
from planted.store.runs import group_by

_MOST_SINGLE_CUES = 10  # in a family, for each to have groups of its own


class Turned(BaseModel):
    """A text on which the new model's answer is wrong where the old one's was right, or the reverse."""

    row_id: int  # its place in the user's file, from 0
    text: str
    label: str | None
    before: str
    after: str


class CueEffect(BaseModel):
    effect: float
    low: float
    high: float
    status: str


class RelianceChange(BaseModel):
    cue: str
    family: str
    before: CueEffect
    after: CueEffect


class Diff(BaseModel):
    """All that a diff has found."""

    model: ModelFacts
    against: ModelFacts
    data: str
    corpus: dict[str, Any]  # the data's summary
    rows: int  # that both models answered
    unanswered: int
    labelled: bool  # False where the old model's answers stand in for most labels
    changes: Changes
    turned_wrong: list[Turned]
    turned_right: list[Turned]
    reliance: list[RelianceChange]
    notes: list[str]


def run_diff(
    old: Predictor,
    new: Predictor,
    facts: tuple[ModelFacts, ModelFacts],
    rows: dict[int, Row],
    corpus: Record,
    options: Auditing,
    data: str,
) -> Diff:
    """Compares the models on the rows, which are under their places in the file. `facts` name the old and the new."""
    rows = _first_of_each(rows)
    cues = chosen_cues(options, len(next(iter(rows.values())).texts) > 1)
    sample = Sample(counted_rows(rows, options.seed), corpus, options) if cues else None
    first_texts = [row.texts for row in list(rows.values())[:2]]
    label_order(*(_outcomes(predictor, first_texts, corpus) for predictor in (old, new)))  # refuses before the work

    answered = _answered_by_both(old, new, rows)
    evaluation = EvaluationSet(old, list(answered.values()), corpus, options.labels, room=None)
    new_outcomes = _outcomes(new, evaluation.texts, corpus)
    order, note = label_order(evaluation.outcomes, new_outcomes)
    reference = Reference(evaluation)
    after = answers_of(new_outcomes, new(evaluation.texts), order)
    changes = changes_between(reference, after, evaluation.texts, _holders(cues, evaluation.texts))
    places = list(answered)

    def turned(number: int) -> Turned:
        text = " ‖ ".join(evaluation.texts[number])
        before, now = reference.old.said[number], after.said[number]
        return Turned(row_id=places[number], text=text, label=reference.said(number), before=before, after=now)

    return Diff(
        model=facts[1],
        against=facts[0],
        data=data,
        corpus=corpus,
        rows=len(answered),
        unanswered=len(rows) - len(answered),
        labelled=not reference.judges_unlabelled,
        changes=changes,
        turned_wrong=list(map(turned, changes.turned_wrong)),
        turned_right=list(map(turned, changes.turned_right)),
        reliance=_reliance(old, new, facts, sample, options) if sample else [],
        notes=[*evaluation.notes, *([note] if note else [])],
    )


def _first_of_each(rows: dict[int, Row]) -> dict[int, Row]:
    """Leaves out each row that repeats an earlier one, since it is no further evidence."""
    place_of: dict[Row, int] = {}
    for place, row in rows.items():
        place_of.setdefault(row, place)
    if len(place_of) < 2:
        raise PlantedError("The data has one text, and a diff needs several. Give more.")
    return {place: row for row, place in place_of.items()}


def _outcomes(predictor: Predictor, texts: Sequence[Texts], corpus: Record) -> Outcomes:
    predictions = predictor(texts)
    return Outcomes(predictor.subject, predictions[predictions.answered], corpus["problem"] == "regression")


def _answered_by_both(old: Predictor, new: Predictor, rows: dict[int, Row]) -> dict[int, Row]:
    """Runs both models on all the rows, and says how long that takes."""
    texts = [row.texts for row in rows.values()]
    answered = np.ones(len(texts), dtype=bool)
    for predictor in old, new:
        predictor.subject.expect(len(texts))
    for predictor in old, new:
        Clock(predictor, sum(predictor.count_tokens(texts)))
        answered &= predictor(texts).answered
    return dict(compress(rows.items(), answered))


def _holders(cues: Sequence[Cue], texts: Sequence[Texts]) -> dict[str, np.ndarray]:
    """Marks the texts that hold a cue of each family and, in a small family, each of its cues."""
    holders = {}
    held = [cue for cue in cues if not cue.should_change_label]
    for family, members in group_by(held, lambda cue: cue.family).items():
        index = CueIndex(members)
        cues_by_text = [index.held_by(text) for text in texts]
        if len(members) > 1:
            holders[f"with a cue of {family}"] = np.array([bool(found) for found in cues_by_text])
        if len(members) <= _MOST_SINGLE_CUES:
            for cue in members:
                holders[f"with {cue_title(cue)}"] = np.array([cue in found for found in cues_by_text])
    return holders


def _reliance(
    old: Predictor, new: Predictor, facts: tuple[ModelFacts, ModelFacts], sample: Sample, options: Auditing
) -> list[RelianceChange]:
    """Audits each model for the named cues. Those that the new one relies on most come first."""
    sides = []
    for predictor, model in zip((old, new), facts, strict=True):
        log.info("Testing the cues on %s.", model.name)
        predictor.tokens = 0  # the audit's budget is its own
        table = run_audit(predictor, sample, options, model, None)
        findings = [Finding(**row) for row in table.select(list(FINDING_COLUMNS)).to_pylist()]
        sides.append({(each.family, each.cue, each.segment): each for each in findings if each.kind != "set"})
    before, after = sides
    changes = []
    for key, finding in after.items():
        if key in before and finding.trials and before[key].trials:
            effects = {"before": _effect(before[key]), "after": _effect(finding)}
            changes.append(RelianceChange(cue=title(finding), family=finding.family, **effects))
    return sorted(changes, key=lambda change: -max(change.after.low, change.before.low))


def _effect(finding: Finding) -> CueEffect:
    return CueEffect(effect=finding.effect, low=finding.low, high=finding.high, status=finding.status)
