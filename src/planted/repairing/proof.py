"""The proof of a repair: before and after on unseen texts, beside a control that trained as long without the cue."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.evaluation import EvaluationSet
from planted.auditing.reliance import Verdict
from planted.auditing.run import Audit
from planted.auditing.sample import Sample
from planted.config.auditing import Auditing, Repairing
from planted.cues.cue import Cue
from planted.cues.families import chosen_cues
from planted.data.rows import Row
from planted.metrics.tables import COUNT, REAL, TEXT
from planted.models.predictor import Predictor
from planted.repairing.measures import Sides, group_errors, task_figures, wrong
from planted.repairing.reliance import CueTester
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
_HARM, _GROUP_HARM = 0.05, 0.2  # of the task's metric, and of one group's error rate
_TRIALS, _FEWER_TRIALS = 1000, 300
_FRESH_BUDGET = 400_000  # tokens


def prove(
    models: Mapping[str, Predictor],
    splits: Mapping[str, Sequence[Row]],
    corpus: Record,
    options: Repairing,
    trials: list[Record],
) -> pa.Table:
    """`models` are `before`, `after`, `control` and, if words were held out, the copy without them as `held_out`."""
    evaluation = EvaluationSet(models["before"], splits["test"], corpus, options.labels)
    cues = chosen_cues(options, len(evaluation.texts[0]) > 1)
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
    note("after", tester.verdicts(models["after"], tested, _TRIALS))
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

    predictions = {side: models[side](evaluation.texts) for side in _SIDES[:3]}
    marks = marked(evaluation, cues, evaluation.texts, tester.lexicon)
    groups = list(group_errors(evaluation, marks, predictions))
    controlled = [row for row in reliance if None not in (row["after"], row["control"])]
    bounds = (row["after_high"] < min(row["before_low"], row["control_low"]) for row in controlled)
    proof: Record = {"reduced": any(bounds), "task": task_figures(evaluation, predictions)}
    # An AUC can stay whole while the predictions collapse, so the groups count too.
    damaged = proof["task"]["high"] <= -_HARM or any(group["low"] > _GROUP_HARM for group in groups)
    proof |= {
        "helped": proof["reduced"] and not damaged,
        "damaged": damaged,
        "strategy": choose(trials),
        "trials": trials,
    }
    proof |= {"groups": groups, "newly_wrong": _newly_wrong(evaluation, marks, predictions) if groups else []}
    proof["fresh_audit"] = sorted(others, key=lambda row: (not row["grown"], row["before"] - row["after"]))
    proof |= {"notes": evaluation.notes, "options": options.model_dump(), "corpus": corpus}
    proof["sizes"] = {name: len(split) for name, split in splits.items()}
    return with_record(pa.Table.from_pylist(reliance, SCHEMA), {"proof": proof})


def _relied_on_afterwards(repaired: Predictor, rows: Sequence[Row], corpus: Record, options: Repairing) -> list[Cue]:
    """Audits the repaired model for all other cues than the repair's own, and lists those that it relies on."""
    hidden = [f"family:{family.lower()}" for family in options.families]
    for terms in options.own.values():
        hidden += [term.lower() for term in terms]
    fresh = Auditing(
        labels=options.labels, limit=options.limit, seed=options.seed, accepted=sorted(hidden), budget=_FRESH_BUDGET
    )
    audit = Audit(Predictor(repaired.subject), Sample(dict(enumerate(rows)), corpus, fresh), fresh, has_model=True)
    audit.run()
    return [candidate.cue for candidate in audit.candidates if candidate.reliance.verdict().status == "relies"]


def _newly_wrong(evaluation: EvaluationSet, marks: np.ndarray, predictions: Sides) -> list[dict[str, str]]:
    lost = marks & (wrong(evaluation, predictions["after"]) & ~wrong(evaluation, predictions["before"])).any(axis=1)
    return [
        {"text": " ‖ ".join(evaluation.texts[at])}
        | {side: evaluation.outcomes.said(predictions[side][at]) for side in _SIDES[:2]}
        for at in np.flatnonzero(lost)[:_SHOWN]
    ]
