"""What `planted.repair` returns, and the files of a repair."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from planted.auditing.diff.changes import GroupChange, TaskChange
from planted.auditing.diff.wording import loss_in_words, task_in_words
from planted.metrics.grouping import Rows
from planted.repairing.cleaning import REMOVED, cleaning_in_words
from planted.report.page import Files, Shell
from planted.report.result import Result
from planted.store.files import Record, record_of, with_record
from planted.store.outputs import OutputFolder

if TYPE_CHECKING:
    from planted.models.subjects.classifier import Classifier
    from planted.models.subjects.export import Origin


WITH_A_CUE, WITHOUT_A_CUE = "with a cue", "without a cue"  # the ends of groups' names
NAMES = ("index.html", "repair.json", "reliance.parquet", "data.parquet", "model", "model.joblib")


class FineTuned(NamedTuple):
    """A repaired transformer, and how its original was stored."""

    classifier: "Classifier"
    origin: "Origin"


class RepairOutput(Result):
    """A repaired model, and `data`: the user's table without the cues."""

    verb = "repair"
    names = NAMES

    def __init__(self, repaired: Any, data: pa.Table | None, shell: Shell | None) -> None:
        """`repaired` is a FineTuned transformer, a scikit-learn model, or None."""
        self._repaired = repaired
        self._shell = shell or Shell(__package__)
        self.data = data

    @property
    def model(self) -> Any:
        """Gives the repaired transformer and its tokenizer, or the scikit-learn model that was fitted anew."""
        if isinstance(self._repaired, FineTuned):
            return self._repaired.classifier.model, self._repaired.classifier.tokenizer
        return self._repaired

    def tables(self) -> dict[str, pa.Table]:
        return {} if self.data is None else {"data": with_record(self.data, {})}

    def _written_apart(self) -> list[str]:
        if self._repaired is None:
            return []
        return ["model" if isinstance(self._repaired, FineTuned) else "model.joblib"]

    def _write(self, folder: OutputFolder) -> None:
        import joblib

        from planted.models.subjects.export import export_model  # the report's job needs no torch

        for name in self._written_apart():
            with folder.write(name) as path:
                if isinstance(self._repaired, FineTuned):
                    export_model(*self._repaired, path)
                else:
                    joblib.dump(self._repaired, path)
        super()._write(folder)


class RepairResult(RepairOutput):
    """`reliance` has a row for each cue, `groups` the errors by label and cue, and `proof` all else."""

    def __init__(
        self, reliance: pa.Table, repaired: Any = None, data: pa.Table | None = None, shell: Shell | None = None
    ) -> None:
        super().__init__(repaired, data, shell)
        self.reliance = reliance
        self.proof = record_of(reliance)["proof"]
        self.notes = self.proof["notes"]
        self.groups = pa.Table.from_pylist(self.proof["groups"])
        self.helped = self.proof["helped"]
        self.summary = summary(reliance.to_pylist(), self.proof)
        if data is not None:
            self.summary.append(cleaning_in_words(data))

    def tables(self) -> dict[str, pa.Table]:
        return {"reliance": self.reliance} | super().tables()

    def files(self) -> Files:
        rows = self.reliance.to_pylist()
        model = self._shell.model.model_dump() if self._shell.model else None
        data = json.dumps({"summary": self.summary, "model": model, **self.proof, "reliance": rows}, indent=1) + "\n"
        self._shell.downloads["repair.json"] = data
        content = {"rows": rows, "proof": self.proof, "summary": self.summary, "relatives": _relatives(self.proof)}
        return {"index.html": self._shell.html("repair.html", "repair", name=title, **content), "repair.json": data}


class UnprovedResult(RepairOutput):
    """A repair without a proof: of the data alone, or of a model whose proof has not ended."""

    helped = False
    data: pa.Table

    def __init__(self, state: str, repaired: Any, data: pa.Table, shell: Shell) -> None:
        """`state` is a sentence on the model."""
        super().__init__(repaired, data, shell)
        self.notes: list[str] = []
        advice = "Before you ship a model, compare it with your old one by `planted diff`."
        self.summary = [state, cleaning_in_words(data), advice]

    def files(self) -> Files:
        removed = dict(Counter(chain.from_iterable(self.data[REMOVED].to_pylist())).most_common())
        content = json.dumps({"summary": self.summary, "helped": self.helped, "removed": removed}, indent=1) + "\n"
        self._shell.downloads["repair.json"] = content
        html = self._shell.html("unproved.html", "repair", summary=self.summary, removed=removed)
        return {"index.html": html, "repair.json": content}


def title(row: dict[str, Any]) -> str:
    """Names a cue of the table `reliance`."""
    if row["segment"] is None or row["family"] == "one_text":
        return f"“{row['spelt']}”"
    return f"“{row['spelt']}” in the {('first', 'second')[row['segment']]} text"


def summary(rows: Rows, proof: Record) -> list[str]:
    """Whether it helped, what it cost, whether it carries over to other words, and whether the reliance has moved."""
    grown = [title(row) for row in proof["fresh_audit"] if row["grown"]]
    cost = task_in_words(TaskChange(**proof["task"]))
    moved = f"A fresh audit shows more reliance than before on {', '.join(grown[:5]) or 'no other cue'}."
    if proof.get("untouched") is not None:  # a proof of format 1 does not say
        moved = (
            "Only the embeddings of these words were changed, so a text without them keeps its output exactly: "
            f"{proof['untouched']:,} of the {proof['sizes']['test']:,} test texts."
        )
    details = [*_spreading(proof), *_errors(proof["groups"]), *_added(proof), *_unseen(rows)]
    return [_verdict(rows, proof), cost, *details, moved]


def _spreading(proof: Record) -> Iterator[str]:
    chosen = next(trial for trial in proof["trials"] if trial["strategy"] == proof["strategy"])
    if chosen.get("spreads_bias"):  # a proof of format 1 does not say
        yield "A bias may have spread: in the strategy's trial, a family's usual term kept its effect or gained some."


def _relatives(proof: Record) -> dict[str, list[str]]:
    """Lists the families' unlisted members by what was done with them. A proof of format 1 has none."""
    words = defaultdict(list)
    for relative in proof["options"].get("relatives", []):
        words[relative["outcome"]].append(relative["word"])
    return words


def _added(proof: Record) -> Iterator[str]:
    relatives = _relatives(proof)
    added = relatives["added"] + relatives["tied"]
    if added:
        examples = ", ".join(f"“{word}”" for word in added[:3])
        yield f"{len(added)} more word(s) of like meaning were repaired too, such as {examples}. The page lists them."


def _verdict(rows: Rows, proof: Record) -> str:
    before, after = (Counter(row[f"{side}_status"] for row in rows) for side in ("before", "after"))
    undecided = len(rows) - after["relies"] - after["clear"] + proof.get("untested", 0)
    count = len(rows) + proof.get("untested", 0)
    left = f"it relies on {after['relies']}, and {undecided} are undecided"
    groups = [GroupChange(**group) for group in proof["groups"] if "clearly_worse" in group]  # format 1 does not say
    worse = [group for group in groups if group.clearly_worse]
    if worse or proof.get("in_doubt"):
        suspects = worse or [group for group in groups if group.is_class]
        trade = loss_in_words(max(suspects, key=lambda group: group.loss))
        gain = "cut the reliance, but" if proof["reduced"] else "is not shown to have helped, and"
        harm = "it has damaged the model" if worse else "it may have lost a class, of which the proof has few texts"
        if _only_holders_are_worse(worse):
            harm = "texts with a cue have paid for it, as they must if it gave their labels away"
        return f"The repair {gain} {harm}: {trade[0].lower()}{trade[1:]}. Of {count} cues, {left}."
    if proof["reduced"] and not proof["helped"]:
        return f"The repair cut the reliance, but it has damaged the model. Of {count} cues, {left}."
    if proof.get("damaged"):  # a proof of format 1 does not say
        return f"The repair has damaged the model, and is not shown to have helped. Of {count} cues, {left}."
    if proof["helped"]:
        untried = f", with {before[None]} beyond the budget" if before[None] else ""
        top = {side: f"{rows[0][side] or 0:.0%}" for side in ("before", "after", "control")}
        control = "" if proof["strategy"] == "embeddings" else f", against {top['control']} in the control"
        return (
            f"The repair helped{' in part' * (after['clear'] < count)}. "
            f"The model was shown to rely on {before['relies']} of {count} cues{untried}; now {left}. The strongest, "
            f"{title(rows[0])}, went from {top['before']} to {top['after']}{control}."
        )
    if before["relies"]:
        return f"Nothing is shown to have helped more than training without the cue. Of {count} cues, {left}."
    return f"Nothing is shown to have helped: the original was shown to rely on none of the {count} cues."


def _only_holders_are_worse(worse: list[GroupChange]) -> bool:
    names = [group.group for group in worse]
    return any(name.endswith(WITH_A_CUE) for name in names) and not any(name.endswith(WITHOUT_A_CUE) for name in names)


def _errors(groups: Rows) -> Iterator[str]:
    groups = [group for group in groups if group.get("labelled", True)]  # a proof of format 1 has only such
    if not groups:
        return
    before, after = (max(group[side] for group in groups) for side in ("before", "after"))
    yield f"The worst group's error rate went from {before:.0%} to {after:.0%}."
    if (group := max(groups, key=lambda group: group["after"] - group["before"]))["after"] > group["before"]:
        rates = f"from {group['before']:.1%} to {group['after']:.1%} of {group['rows']}"
        yield f"Errors rose most on {group['group']}, {rates} (by {group['low']:z.0%} to {group['high']:z.0%})."


def _unseen(rows: Rows) -> Iterator[str]:
    held = Counter(
        row["held_out_status"] for row in rows if row["held_out_status"] and row["before_status"] == "relies"
    )
    if held:
        yield (
            f"As a test, the lists lacked {held.total()} of the words that were relied on. That repair is clear of "
            f"{held['clear']} of them, and still relies on {held['relies']}."
        )
