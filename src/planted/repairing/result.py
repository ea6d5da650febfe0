"""What `planted.repair` returns, and the files of a repair."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from planted.metrics.grouping import Rows
from planted.report.page import Files, Shell
from planted.report.result import Result
from planted.store.files import Record, record_of
from planted.store.outputs import OutputFolder

if TYPE_CHECKING:
    from planted.models.subjects.classifier import Classifier
    from planted.models.subjects.export import Origin


class RepairResult(Result):
    """`reliance` has a row for each cue, `groups` the errors by label and cue, and `proof` all else."""

    verb = "repair"
    names = ("index.html", "repair.json", "reliance.parquet", "model")

    def __init__(
        self,
        reliance: pa.Table,
        repaired: "Classifier | None" = None,
        origin: "Origin | None" = None,
        shell: Shell | None = None,
    ) -> None:
        self._shell = shell or Shell(__package__)
        self.reliance, self._repaired, self._origin = reliance, repaired, origin
        self.proof = record_of(reliance)["proof"]
        self.groups, self.helped = pa.Table.from_pylist(self.proof["groups"]), self.proof["helped"]
        self.summary = summary(reliance.to_pylist(), self.proof)

    @property
    def model(self) -> tuple[Any, Any]:
        """The repaired model and its tokenizer."""
        assert self._repaired
        return self._repaired.model, self._repaired.tokenizer

    def tables(self) -> dict[str, pa.Table]:
        return {"reliance": self.reliance}

    def files(self) -> Files:
        rows = self.reliance.to_pylist()
        model = self._shell.model.model_dump() if self._shell.model else None
        data = json.dumps({"summary": self.summary, "model": model, **self.proof, "reliance": rows}, indent=1) + "\n"
        self._shell.downloads["repair.json"] = data
        html = self._shell.html("repair.html", "repair", rows=rows, proof=self.proof, summary=self.summary, name=title)
        return {"index.html": html, "repair.json": data}

    def _write(self, folder: OutputFolder) -> None:
        from planted.models.subjects.export import export_model  # the report's job needs no torch

        assert self._repaired
        assert self._origin
        with folder.write("model") as path:
            export_model(self._repaired, self._origin, path)
        super()._write(folder)


def title(row: dict[str, Any]) -> str:
    """Names a cue of the table `reliance`."""
    if row["segment"] is None or row["family"] == "one_text":
        return f"“{row['spelt']}”"
    return f"“{row['spelt']}” in the {('first', 'second')[row['segment']]} text"


def summary(rows: Rows, proof: Record) -> list[str]:
    """Whether it helped, what it cost, whether it carries over to other words, and whether the reliance has moved."""
    task, grown = proof["task"], [title(row) for row in proof["fresh_audit"] if row["grown"]]
    cost = f"The {task['metric']} went from {task['before']:.3f} to {task['after']:.3f} "
    cost += f"(the change lies between {task['low']:+.3f} and {task['high']:+.3f})."
    moved = f"A fresh audit shows more reliance than before on {', '.join(grown[:5]) or 'no other cue'}."
    return [_verdict(rows, proof), cost, *_errors(proof["groups"]), *_unseen(rows), moved]


def _verdict(rows: Rows, proof: Record) -> str:
    before, after = (Counter(row[f"{side}_status"] for row in rows) for side in ("before", "after"))
    left = f"it relies on {after['relies']}, and {after['undecided']} are undecided"
    if proof["reduced"] and not proof["helped"]:
        return f"The repair cut the reliance, but it has damaged the model. Of {len(rows)} cues, {left}."
    if proof.get("damaged"):  # a proof of format 1 does not say
        return f"The repair has damaged the model, and is not shown to have helped. Of {len(rows)} cues, {left}."
    if proof["helped"]:
        top = {side: f"{rows[0][side] or 0:.0%}" for side in ("before", "after", "control")}
        return (
            f"The repair helped{' in part' * (after['clear'] < len(rows))}. "
            f"The model relied on {before['relies']} of {len(rows)} cues; now {left}. The strongest, "
            f"{title(rows[0])}, went from {top['before']} to {top['after']}, against {top['control']} in the control."
        )
    if before["relies"]:
        return f"Nothing is shown to have helped more than training without the cue. Of {len(rows)} cues, {left}."
    return f"Nothing is shown to have helped: the original was shown to rely on none of the {len(rows)} cues."


def _errors(groups: Rows) -> Iterator[str]:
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
            f"A copy of the repair did not see {held.total()} of the words that were relied on. It is clear of "
            f"{held['clear']} of them, and still relies on {held['relies']}."
        )
