"""What `planted.audit` returns, and the files of an audit."""

import json
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

import pyarrow as pa
import regex

from planted.auditing.gate import Gate, gate
from planted.auditing.tables import FINDING, word_table
from planted.auditing.wording import summary, title
from planted.config.auditing import FOUND, Auditing
from planted.config.subjects import ModelFacts
from planted.cues.files import read_audit
from planted.metrics.grouping import grouped
from planted.report.exports import to_csv
from planted.report.page import Files, Shell
from planted.report.result import Result
from planted.store.files import record_of

_CONTEXT = 100  # characters shown on each side of a change


class AuditResult(Result):
    """`findings` has a row for each tested cue, in the report's order. `words` is audit.parquet."""

    verb = "audit"
    names = ("index.html", "audit.json", "audit.parquet", "findings.parquet")

    def __init__(self, found: pa.Table, shell: Shell | None = None) -> None:
        self._shell = shell or Shell(__package__)
        self._found, self._record = found, record_of(found)
        self.notes: list[str] = self._record["notes"]
        if "model" in self._record:  # earlier releases did not record it
            self._shell.model = ModelFacts(**self._record["model"])
        self.findings, self.words = found.select(list(FINDING)), word_table(found)
        self.summary = summary(self.findings.to_pylist(), self._record)

    def gate(self, baseline: Any = None) -> Gate:
        """Says whether every cue is shown to be under the limit, or no worse than in an earlier audit.

        Args:
            baseline: The earlier audit: its result, its folder or its audit.json.
        """
        earlier = None if baseline is None else read_audit(baseline)["findings"]
        options = Auditing(**self._record["options"])
        return gate(self.findings.to_pylist(), options, earlier, self._record.get("unanswered", 0))

    def tables(self) -> dict[str, pa.Table]:
        return {"audit": self.words, "findings": self._found}

    def files(self) -> Files:
        rows, record = self.findings.to_pylist(), self._record
        data = {"findings": rows, "summary": self.summary, "limit": record["options"]["limit"]}
        data["accepted"] = record["options"]["accepted"]
        data |= {key: record[key] for key in ("sizes", "notes", "not_tested")}
        data |= {"model": record.get("model"), "unanswered": record.get("unanswered", 0)}
        self._shell.downloads["findings.csv"] = to_csv([name for name in FINDING if name != "examples"], rows)
        self._shell.downloads["settings.json"] = json.dumps(record["options"], indent=1, ensure_ascii=False)
        relied = [row for row in rows if row["status"] == "relies"]
        found = [row for row in relied if row["family"] == FOUND]
        apart = found[:10] + list(takewhile(lambda row: not row["acts_like"], found[10:]))
        values = {"rows": rows, "found": apart, "folded": grouped(found[len(apart) :], "acts_like", "label", "segment")}
        values["listed"] = grouped([row for row in relied if row["family"] != FOUND], "family")
        html = self._shell.html(
            "audit.html", "audit", record=record, summary=self.summary, name=title, changes=changes, **values
        )
        return {"index.html": html, "audit.json": json.dumps(data, indent=1) + "\n"}


def changes(example: dict[str, Any], side: str) -> list[tuple[str, bool]]:
    """The `original` or the `edited` text in pieces, each with whether it differs from the other."""
    ours, theirs = (
        regex.findall(r"\s+|\w+|\S", example[key]) for key in sorted(["original", "edited"], key=side.__ne__)
    )
    pieces = []
    for kind, start, end, _, _ in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        text = "".join(ours[start:end])
        if len(text) > 2 * _CONTEXT:
            text = f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"
        pieces += [(text, kind != "equal" and bool(text.strip()))] if text else []
    return pieces
