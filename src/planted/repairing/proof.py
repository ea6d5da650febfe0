"""The proof of a repair: before and after on unseen texts, beside a control that trained as long without the cue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from planted.auditing.budget import default_budget
from planted.auditing.cue_tester import CueTester
from planted.auditing.diff.answers import answers_of
from planted.auditing.diff.changes import changes_between, group_changes
from planted.auditing.diff.reference import Reference
from planted.auditing.evaluation import EvaluationSet, affordable_rows
from planted.auditing.reliance import Verdict
from planted.auditing.run import Audit
from planted.auditing.sample import Sample
from planted.config import sizes
from planted.config.auditing import Auditing, Repairing
from planted.cues.cue import Cue
from planted.data.rows import Row
from planted.metrics.tables import COUNT, REAL, TEXT
from planted.models.predictor import Predictor
from planted.repairing.cues import held_out, repair_cues
from planted.repairing.result import WITH_A_CUE, WITHOUT_A_CUE
from planted.repairing.strategies import marked
from planted.repairing.trials import Trial, choose
from planted.repairing.untouched import count_untouched, share_answers
from planted.store.files import Record, with_record

_SIDES = ("before", "after", "control", "held_out")
_ENDS = ("", "_low", "_high", "_status")
SCHEMA = pa.schema(
    {"family": TEXT, "cue": TEXT, "spelt": TEXT, "segment": COUNT}
    | {side + end: TEXT if end == "_status" else REAL for side in _SIDES for end in _ENDS}
)
_CONTROLLED, _SEARCHED, _SHOWN = 10, 2000, 12
_HARM = 0.05  # of the task's metric
_LOST_CLASS = 0.5  # a class that is seen to lose this share may be lost, even if its few texts prove nothing
_TRIALS, _FEWER_TRIALS = 1000, 300
_TEST_ROWS, _BEFORE, _AFTER = 0.08, 0.25, 0.2  # shares of an audit's usual budget
_FRESH_BUDGET = 400_000  # tokens, for a repair of the usual length or more
_LEAST_FRESH_SHARE = 0.2  # of it, for a short trial run


def prove(
    models: Mapping[str, Predictor],
    splits: Mapping[str, Sequence[Row]],
    corpus: Record,
    options: Repairing,
    trials: Sequence[Trial],
    notes: Sequence[str] = (),
) -> pa.Table:
    """Proves the repair from the models `before`, `after`, `control` and, without the held-out words, `held_out`.

    Where only embeddings were changed, the first two are enough: no control could differ from the original.
    """
    before, after = models["before"], models["after"]
    share_answers(before, after)
    budget = default_budget(before.subject)
    test_rows = affordable_rows(before, splits["test"], _TEST_ROWS * budget)
    evaluation = EvaluationSet(before, test_rows, corpus, options.labels)
    cues = repair_cues(options, splits["train"], list(corpus["labels"]))
    tester = CueTester(evaluation, splits["train"][:_SEARCHED], cues, options)
    untouched = count_untouched(before.subject, after.subject, evaluation.texts)

    verdicts: defaultdict[str, dict[Cue, Verdict]] = defaultdict(dict)  # of each side

    def test(side: str, some_cues: Sequence[Cue], most_trials: int, share: float) -> None:
        verdicts[side] |= tester.verdicts(models[side], some_cues, most_trials, share * budget)

    test("before", cues, _TRIALS, _BEFORE)
    tested = sorted(verdicts["before"], key=lambda cue: _strength(verdicts["before"][cue]), reverse=True)
    test("after", tested[:_CONTROLLED], _TRIALS, _AFTER)  # the strongest get a budget of their own
    beyond_budget = [cue for cue in cues if cue not in verdicts["before"]]
    test("after", [*tested[_CONTROLLED:], *beyond_budget], _TRIALS, _AFTER)
    unseen_names = held_out(options, is_paired=len(evaluation.texts[0]) > 1)
    unseen = [cue for cue in tested if cue.name in unseen_names]
    if "control" in models:
        test("control", tested[:_CONTROLLED], _TRIALS, _AFTER)
    else:
        verdicts["control"] = {cue: verdicts["before"][cue] for cue in tested[:_CONTROLLED]}
    if "held_out" in models:
        test("held_out", unseen, _TRIALS, _AFTER)
    elif "control" not in models:  # a held-out word is repaired only if the search for relatives finds it
        for cue in unseen:
            verdict = verdicts["after" if cue.name in options.recovered else "before"].get(cue)
            if verdict:
                verdicts["held_out"][cue] = verdict
    reliance = [_row(cue, verdicts) for cue in tested]
    reliance += [_row(cue, verdicts) for cue in beyond_budget if cue in verdicts["after"]]

    others = []
    if untouched is None:  # otherwise every other cue has the effect that it had
        relied = _relied_on_afterwards(after, [*splits["train"][:_SEARCHED], *splits["test"]], corpus, options)
        test("after", relied, _FEWER_TRIALS, _AFTER)
        test("before", relied, _FEWER_TRIALS, _AFTER)
        for row in (_row(cue, verdicts) for cue in relied):
            if row["after_status"] == "relies" and row["before"] is not None:
                others.append(row | {"grown": row["after_low"] > row["before_high"]})

    controlled = [row for row in reliance if None not in (row["after"], row["control"])]
    reduced = any(row["after_high"] < min(row["before_low"], row["control_low"]) for row in controlled)
    holds_cue = marked(evaluation, cues, evaluation.texts, tester.lexicon)
    proof = _cost(evaluation, after, models.get("control", before), holds_cue)
    proof |= {"reduced": reduced, "helped": reduced and not (proof["damaged"] or proof["in_doubt"])}
    proof |= {"strategy": choose(trials), "trials": [trial.model_dump() for trial in trials], "untouched": untouched}
    proof["fresh_audit"] = sorted(others, key=lambda row: (not row["grown"], row["before"] - row["after"]))
    proof |= {"notes": [*evaluation.notes, *notes], "options": options.model_dump(), "corpus": corpus}
    if not options.has_encoder:
        proof["notes"].append("No words beyond the lists were looked for, since the sentence encoder could not be had.")
    proof["sizes"] = {name: len(split) for name, split in splits.items()} | {"test": len(evaluation.rows)}
    proof["untested"] = len(cues) - len(reliance)
    return with_record(pa.Table.from_pylist(reliance, SCHEMA), {"proof": proof})


def _strength(verdict: Verdict) -> tuple[bool, float]:
    return verdict.status == "relies", verdict.test.effect if verdict.test else 0


def _row(cue: Cue, verdicts: Mapping[str, Mapping[Cue, Verdict]]) -> Record:
    """Returns a cue's row of the table, with the figures of each model that it was tested on."""
    row: Record = dict.fromkeys(SCHEMA.names) | {"family": cue.family, "cue": cue.name, "spelt": cue.spelt}
    row["segment"] = cue.segment
    for side, by_cue in verdicts.items():
        verdict = by_cue.get(cue)
        if verdict and verdict.test:
            figures = verdict.test.effect, verdict.low, verdict.high, verdict.status
            row.update((side + end, figure) for end, figure in zip(_ENDS, figures, strict=True))
    return row


def _relied_on_afterwards(repaired: Predictor, rows: Sequence[Row], corpus: Record, options: Repairing) -> list[Cue]:
    """Audits the repaired model for all other cues than the repair's own, and lists those that it relies on."""
    hidden = [f"family:{family.lower()}" for family in options.families]
    hidden += [name.lower() for name, _ in options.patterns]
    for terms in options.own.values():
        hidden += [term.lower() for term in terms]
    budget = round(_FRESH_BUDGET * np.clip(options.steps / sizes.STEPS, _LEAST_FRESH_SHARE, 1))
    fresh = Auditing(
        labels=options.labels, limit=options.limit, seed=options.seed, accepted=sorted(hidden), budget=budget
    )
    audit = Audit(Predictor(repaired.subject), Sample(dict(enumerate(rows)), corpus, fresh), fresh, has_model=True)
    audit.run()
    return [candidate.cue for candidate in audit.candidates if candidate.reliance.verdict().status == "relies"]


def _cost(evaluation: EvaluationSet, repaired: Predictor, trained_as_long: Predictor, holds_cue: np.ndarray) -> Record:
    """Diffs the repaired model against the original, and sets the control's figures beside that."""
    reference = Reference(evaluation)
    after = answers_of(evaluation.outcomes, repaired(evaluation.texts))
    control = answers_of(evaluation.outcomes, trained_as_long(evaluation.texts))
    holders = {WITH_A_CUE: holds_cue, WITHOUT_A_CUE: ~holds_cue}
    changes = changes_between(reference, after, evaluation.texts, holders)
    groups = []
    for group, in_control in zip(changes.groups, group_changes(reference, control, holders), strict=True):
        groups.append(group.model_dump() | {"control": in_control.after})
    newly_wrong = []
    for number in sorted(changes.turned_wrong, key=lambda number: not holds_cue[number])[:_SHOWN]:
        text = " ‖ ".join(evaluation.texts[number])
        newly_wrong.append({"text": text, "before": reference.old.said[number], "after": after.said[number]})
    control_metric = float(np.nan_to_num(reference.metric(control, np.arange(len(evaluation.texts)))))
    return {
        "task": changes.task.model_dump() | {"control": control_metric},
        "groups": groups,
        "newly_wrong": newly_wrong,
        "shared_words": [word.model_dump() for word in changes.shared_words],
        # An AUC can stay whole while the predictions collapse, so the groups count too.
        "damaged": changes.task.high <= -_HARM or bool(changes.clearly_worse),
        "in_doubt": any(group.is_class and group.loss >= _LOST_CLASS for group in changes.groups),
    }
