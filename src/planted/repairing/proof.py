"""The proof of a repair: before and after on unseen texts, beside a control that trained as long without the cue."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.cue_tester import CueTester
from planted.auditing.diff.answers import answers_of
from planted.auditing.diff.changes import changes_between, group_changes
from planted.auditing.diff.reference import Reference
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.reliance import Verdict
from planted.auditing.run import Audit
from planted.auditing.sample import Sample
from planted.config import sizes
from planted.config.auditing import Auditing, Repairing
from planted.cues.cue import Cue
from planted.data.rows import Row
from planted.metrics.tables import COUNT, REAL, TEXT
from planted.models.predictor import Predictor
from planted.repairing.cues import repair_cues
from planted.repairing.strategies import marked
from planted.repairing.trainer import choose, held_out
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
_FRESH_BUDGET = 400_000  # tokens, for a repair of the usual length or more
_LEAST_FRESH_SHARE = 0.2  # of it, for a short trial run


def prove(
    models: Mapping[str, Predictor],
    splits: Mapping[str, Sequence[Row]],
    corpus: Record,
    options: Repairing,
    trials: list[Record],
    notes: Sequence[str] = (),
) -> pa.Table:
    """`models` are `before`, `after`, `control` and, if words were held out, the copy without them as `held_out`."""
    evaluation = EvaluationSet(models["before"], splits["test"], corpus, options.labels)
    cues = repair_cues(options, splits["train"], list(corpus["labels"]))
    tester = CueTester(evaluation, splits["train"][:_SEARCHED], cues, options)
    rows: dict[Cue, dict[str, Any]] = {}

    def note(side: str, verdicts: Mapping[Cue, Verdict]) -> None:
        for cue, verdict in verdicts.items():
            names = {"family": cue.family, "cue": cue.name, "spelt": cue.spelt, "segment": cue.segment}
            figures = verdict.test.effect if verdict.test else None, verdict.low, verdict.high, verdict.status
            row = rows.setdefault(cue, dict.fromkeys(SCHEMA.names) | names)
            row.update((side + end, figure) for end, figure in zip(_ENDS, figures, strict=True))

    note("before", tester.verdicts(models["before"], cues, _FEWER_TRIALS))
    tested = sorted(rows, key=lambda cue: -rows[cue]["before"])
    for part in tested[:_CONTROLLED], tested[_CONTROLLED:]:  # the strongest get a budget of their own
        note("after", tester.verdicts(models["after"], part, _TRIALS))
    note("control", tester.verdicts(models["control"], tested[:_CONTROLLED], _TRIALS))
    if "held_out" in models:
        unseen = [cue for cue in held_out(cues, options.seed) if cue in rows]
        note("held_out", tester.verdicts(models["held_out"], unseen, _TRIALS))
    reliance = [rows[cue] for cue in tested]

    relied = _relied_on_afterwards(models["after"], [*splits["train"][:_SEARCHED], *splits["test"]], corpus, options)
    note("after", tester.verdicts(models["after"], relied, _FEWER_TRIALS))
    note("before", tester.verdicts(models["before"], relied, _FEWER_TRIALS))
    others = []
    for cue in relied:
        if cue in rows and rows[cue]["after_status"] == "relies" and rows[cue]["before"] is not None:
            others.append(rows[cue] | {"grown": rows[cue]["after_low"] > rows[cue]["before_high"]})

    controlled = [row for row in reliance if None not in (row["after"], row["control"])]
    reduced = any(row["after_high"] < min(row["before_low"], row["control_low"]) for row in controlled)
    proof = _cost(evaluation, models, marked(evaluation, cues, evaluation.texts, tester.lexicon))
    proof |= {"reduced": reduced, "helped": reduced and not (proof["damaged"] or proof["in_doubt"])}
    proof |= {"strategy": choose(trials), "trials": trials}
    proof["fresh_audit"] = sorted(others, key=lambda row: (not row["grown"], row["before"] - row["after"]))
    proof |= {"notes": [*evaluation.notes, *notes], "options": options.model_dump(), "corpus": corpus}
    proof["sizes"] = {name: len(split) for name, split in splits.items()}
    return with_record(pa.Table.from_pylist(reliance, SCHEMA), {"proof": proof})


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


def _cost(evaluation: EvaluationSet, models: Mapping[str, Predictor], holds_cue: np.ndarray) -> Record:
    """Diffs the repaired model against the original, and sets the control's figures beside that."""
    reference = Reference(evaluation)
    after = answers_of(evaluation.outcomes, models["after"](evaluation.texts))
    control = answers_of(evaluation.outcomes, models["control"](evaluation.texts))
    holders = {"with a cue": holds_cue, "without a cue": ~holds_cue}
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
