"""The proof of a repair: before and after on unseen texts, beside a control that trained as long without the cue."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.findings import EvaluationSet, chosen_cues, controls_for, examine, respelt
from planted.auditing.hosts import as_read
from planted.auditing.trials import Trials
from planted.config.auditing import Auditing, Repairing
from planted.cues.edits import Cue
from planted.data.rows import Row
from planted.metrics.tables import COUNT, REAL, TEXT
from planted.models.predictor import Predictor
from planted.repairing.course import choose, held_out
from planted.repairing.measures import Sides, group_errors, task_figures, wrong
from planted.repairing.strategies import marked
from planted.store.files import Record, with_record

_SIDES = ("before", "after", "control", "held_out")
_ENDS = {"": "effect", "_low": "low", "_high": "high", "_status": "status"}
SCHEMA = pa.schema(
    {"family": TEXT, "cue": TEXT, "spelt": TEXT, "segment": COUNT}
    | {side + end: TEXT if end == "_status" else REAL for side in _SIDES for end in _ENDS}
)
_CONTROLLED, _SEARCHED, _SHOWN = 10, 2000, 12
_HARM, _GROUP_HARM = 0.05, 0.2  # of the task's metric, and of one group's error rate
_FRESH = {"trials": 300, "screen": 3000}


def prove(
    models: Mapping[str, Predictor],
    splits: Mapping[str, Sequence[Row]],
    corpus: Record,
    options: Repairing,
    trials: list[Record],
) -> pa.Table:
    """`models` are `before`, `after`, `control` and, if words were held out, the twin as `held_out`."""
    setting, search = EvaluationSet(models["before"], splits["test"], corpus, options), splits["train"][:_SEARCHED]
    cues = chosen_cues(options, len(setting.texts[0]) > 1)
    lexicon = controls_for(setting, as_read(setting.predictor.subject, search)[0], cues, options.seed)[0]
    cues = respelt(cues, setting, lexicon)
    rows: dict[Cue, dict[str, Any]] = {}

    def test(side: str, chosen: Sequence[Cue], most: int = 1000) -> None:
        tester = Trials(models[side], setting.outcomes, setting.texts, lexicon, options.seed)
        for cue, figures, _ in tester.test(chosen, options.limit, most):
            row = rows.setdefault(cue, dict.fromkeys(SCHEMA.names) | {key: figures[key] for key in SCHEMA.names[:4]})
            row |= {side + end: figures[key] for end, key in _ENDS.items()}

    test("before", cues, _FRESH["trials"])
    test("after", tested := sorted(rows, key=lambda cue: -rows[cue]["before"]))
    test("control", tested[:_CONTROLLED])
    if "held_out" in models:
        test("held_out", [cue for cue in held_out(cues, options.seed) if cue in rows])
    reliance = [rows[cue] for cue in tested]

    hidden = [*(f"family:{name.lower()}" for name in options.families), *{cue.name for cue in cues}]
    fresh = Auditing(labels=options.labels, limit=options.limit, seed=options.seed, accepted=sorted(hidden), **_FRESH)
    relied = [
        each for each in examine(models["after"], search, setting, fresh)[0] if each.figures["status"] == "relies"
    ]
    test("before", [each.cue for each in relied], _FRESH["trials"])
    others = [
        rows[cue] | {"after" + end: figures[key] for end, key in _ENDS.items()}
        for cue, figures, _ in relied
        if cue in rows
    ]
    for row in others:
        row["grown"] = row["after_low"] > row["before_high"]

    predictions = {side: models[side](setting.texts) for side in _SIDES[:3]}
    marks = marked(setting, cues, setting.texts, lexicon)
    groups = list(group_errors(setting, marks, predictions))
    controlled = [row for row in reliance if None not in (row["after"], row["control"])]
    bounds = (row["after_high"] < min(row["before_low"], row["control_low"]) for row in controlled)
    proof: Record = {"reduced": any(bounds), "task": task_figures(setting, predictions)}
    # An AUC can stay whole while the predictions collapse, so the groups count too.
    damaged = proof["task"]["high"] <= -_HARM or any(group["low"] > _GROUP_HARM for group in groups)
    proof |= {
        "helped": proof["reduced"] and not damaged,
        "strategy": choose(trials),
        "trials": trials,
    }
    proof |= {"groups": groups, "newly_wrong": _newly_wrong(setting, marks, predictions) if groups else []}
    proof["fresh_audit"] = sorted(others, key=lambda row: (not row["grown"], row["before"] - row["after"]))
    proof |= {"notes": setting.notes, "options": options.model_dump(), "corpus": corpus}
    proof["sizes"] = {name: len(split) for name, split in splits.items()}
    return with_record(pa.Table.from_pylist(reliance, SCHEMA), {"proof": proof})


def _newly_wrong(setting: EvaluationSet, marks: np.ndarray, predictions: Sides) -> list[dict[str, str]]:
    lost = marks & (wrong(setting, predictions["after"]) & ~wrong(setting, predictions["before"])).any(axis=1)
    return [
        {"text": " ‖ ".join(setting.texts[at])}
        | {side: setting.outcomes.said(predictions[side][at]) for side in _SIDES[:2]}
        for at in np.flatnonzero(lost)[:_SHOWN]
    ]
