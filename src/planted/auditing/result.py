"""What `planted.audit` returns, and the files of an audit."""

import json
import os
import shlex
from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from planted.auditing.findings import FINDING_COLUMNS, AuditRecord, Finding, word_table
from planted.auditing.gate import SUMMARY, Gate, gate, lacks_only_budget
from planted.auditing.page import audit_page
from planted.auditing.wording import open_suspects, summary, title
from planted.cues.files import audited_patterns, named_cues, read_audit
from planted.errors import PlantedError, first_line
from planted.report.exports import to_csv
from planted.report.page import Files, Shell
from planted.report.result import Result
from planted.store.files import record_of

OVERVIEW = ("Finding", "Rows", "Labels alone", "Removed", "Added", "Added to short", "Suspicion")
_IN_THE_OVERVIEW = 10
_LARGER = 4  # times the budget, in the command that goes on


class AuditResult(Result):
    """`findings` has a row for each cue, in the report's order. `words` is audit.parquet."""

    verb = "audit"
    names = ("index.html", "audit.json", "audit.parquet", "findings.parquet", SUMMARY)

    def __init__(self, table: pa.Table, shell: Shell | None = None) -> None:
        self.as_gate: Callable[[], AuditResult] | None = None  # runs this audit on past its usual budget
        self._shell = shell or Shell(__package__)
        self._folder = "audit"  # where it was last saved
        self._read(table)

    def _read(self, table: pa.Table) -> None:
        self.record = AuditRecord(**record_of(table)["audit"])
        self.findings = table.select(list(FINDING_COLUMNS))
        self.words = word_table(table)
        self.notes = self.record.notes
        self._table = table
        self._findings = [Finding(**row) for row in self.findings.to_pylist()]
        self._shell.model = self.record.model
        self.summary = summary(self._findings, self.record)

    def gate(self, baseline: Any = None) -> Gate:
        """Says whether every cue is shown to be under the limit, or no worse than in an earlier audit.

        If only the usual budget has left that open, the audit goes on until it is decided, and this result changes.

        Args:
            baseline: The earlier audit: its result, its folder or its audit.json.
        """
        if self.record.model is None:
            raise PlantedError("A gate needs a model, and this audit is of the data alone. Give one.")
        earlier = None if baseline is None else read_baseline(baseline)
        if self.as_gate and lacks_only_budget(self._findings, self.record, earlier):
            self._read(self.as_gate()._table)
            self.as_gate = None
        return gate(self._findings, self.record, earlier)

    def save(self, folder: str | os.PathLike[str]) -> None:
        self._folder = os.fspath(folder)
        super().save(folder)

    def tables(self) -> dict[str, pa.Table]:
        return {"audit": self.words, "findings": self._table}

    def as_json(self) -> dict[str, Any]:
        """Returns the content of audit.json."""
        options = self.record.options
        facts = self.record.model_dump(exclude={"options", "corpus", "problem", "labels", "is_trainable"})
        content = {"summary": self.summary, "limit": options.limit, "accepted": options.accepted}
        return content | facts | {"findings": self.findings.to_pylist()}

    def files(self) -> Files:
        content = self.as_json()
        columns = [name for name, kind in FINDING_COLUMNS.items() if not pa.types.is_nested(kind)]
        self._shell.downloads["findings.csv"] = to_csv(columns, content["findings"])
        self._shell.downloads["settings.json"] = self.record.options.model_dump_json(indent=1)
        page = audit_page(self._shell, self._findings, self.record, self.summary, self.next_command())
        return {"index.html": page, "audit.json": json.dumps(content, indent=1) + "\n"}

    def overview(self) -> list[list[str]]:
        """Returns the cells of the terminal's table, under the headings `OVERVIEW`, for the leading findings."""
        rows = []
        for finding in self._findings:
            if finding.is_reported and (not finding.fair or self.record.options.only):
                alone = finding.alone_accuracy if finding.predicts_label else None
                removed = finding.removed.changed if finding.removed else None
                shares = [alone, removed, finding.long_effect, finding.short_effect]
                cells = ["" if share is None else f"{max(share, 0):.0%}" for share in shares]
                suspicion = "" if finding.suspicion is None else f"{finding.suspicion:.2f}"
                rows.append([title(finding), f"{finding.rows:,}", *cells, suspicion])
        return rows[:_IN_THE_OVERVIEW]

    def next_command(self) -> tuple[str, str]:
        """Returns what to do next, as a sentence and a shell command."""
        record = self.record
        model = _name_or(record.model.name if record.model else None, "MODEL")
        common = ["--model", model, "--data", _name_or(record.data, "DATA"), *self._shared_options()]
        audit = ["planted", "audit", *common]
        cues = named_cues(self)
        if record.model is None:
            sentence, command = "See whether your own model has learnt these:", [*audit, "--out", "model-audit"]
        elif not record.complete:
            budget = record.budget if record.interrupted else _LARGER * record.budget
            sentence = "Finish this audit:"
            command = [*audit, *self._named_cues(), "--out", self._folder, "--budget", str(budget)]
        elif cues["families"] or cues["own"] or audited_patterns(self):
            sentence = "Take the suspicious cues out of the data, and repair the model if it can be trained:"
            if record.is_trainable:
                sentence = "Teach the model to ignore the suspicious cues, and prove it:"
            command = ["planted", "repair", *common, "--cues", self._folder, "--out", "repaired"]
        elif any(finding.is_reported and not finding.fair for finding in self._findings):
            sentence = "Mend the data, train again, and check that nothing is new or worse:"
            command = [*audit, *self._named_cues(), "--out", "next", "--baseline", self._folder]
        elif record.budget and open_suspects(self._findings, record):
            sentence = "Decide the open cues:"
            command = [*audit, *self._named_cues(), "--out", self._folder, "--budget", str(_LARGER * record.budget)]
        else:
            sentence = "Keep it so, with a gate:"
            named = self._named_cues() or ["--cues", "identity", "names", "--only"]
            command = [*audit, *named, "--out", "gate", "--fail-above", f"{record.options.limit:g}"]
        return sentence, shlex.join(command)

    def _shared_options(self) -> list[str]:
        """Returns the options by which another command reads the same columns, and takes the same decision."""
        record, options = self.record, []
        columns = record.corpus["text"]
        for column in [columns] if isinstance(columns, str) else columns:
            options += ["--text", column]
        if record.corpus["label"]:
            options += ["--label", record.corpus["label"]]
        for theirs, ours in record.options.labels.items():
            options += ["--labels", f"{theirs}={ours}"]
        threshold = record.model.threshold if record.model else None
        if isinstance(threshold, dict):
            options += ["--threshold", ",".join(f"{label}={value}" for label, value in threshold.items())]
        elif threshold is not None:
            options += ["--threshold", str(threshold)]
        return options

    def _named_cues(self) -> list[str]:
        """Returns the options that name this audit's cues. A user's family is taken to come from a text file."""
        options = self.record.options
        if not options.named:
            return []
        cues = ["--cues", *options.families, *(f"{family}.txt" for family in options.own)]
        return [*cues, "--only"] if options.only else cues


def _name_or(name: str | None, placeholder: str) -> str:
    """Returns a path or a hub name as it is, and a placeholder for what was given as an object in Python."""
    if name and (os.path.exists(os.path.expanduser(name)) or any(mark in name for mark in "/:*")):
        return name
    return placeholder


def read_baseline(audit: Any) -> list[Finding]:
    """Reads the findings of an earlier audit: its result, its folder or its audit.json."""
    try:
        return [Finding(**finding) for finding in read_audit(audit)["findings"]]
    except ValidationError as error:
        raise PlantedError(f"The baseline is damaged ({first_line(error)}). Run that audit again.") from error
