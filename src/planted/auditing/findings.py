"""The records that an audit gives, and their form as tables. docs/reference/results.md describes each field."""

from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel

from planted.auditing.edit_effects import EditEffect
from planted.config.auditing import Auditing
from planted.config.subjects import ModelFacts
from planted.metrics.tables import COUNT, REAL, TEXT
from planted.store.files import record_of, with_record


class Example(BaseModel):
    change: str
    text: str
    original: str
    edited: str
    before: str
    after: str


class Excerpt(BaseModel):
    """A cue as one of the user's rows has it."""

    row_id: int
    before: str
    match: str
    after: str


class TestResult(BaseModel):
    """One of a cue's tests. `by_text` has a hash of each text, followed by + for a win, - for a loss or = for a tie."""

    __test__ = False  # it is no test of pytest's

    hosts: str
    label: str
    spelling: str
    place: str
    status: str
    is_last: bool
    trials: int
    effect: float
    low: float
    high: float
    by_text: str

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.hosts, self.label, self.spelling, self.place


class Finding(BaseModel):
    """One cue. The fields with a default are those that an earlier release's audit.json may lack."""

    family: str
    cue: str
    label: str
    segment: int | None
    effect: float
    low: float
    high: float
    status: Literal["relies", "undecided", "clear"]
    spelt: str
    kind: str = "term"
    members: list[str] = []
    suspicion: float | None = None
    fair: bool = False
    harm: float = 0
    place: str = ""
    hosts: str = "long"
    trials: int = 0
    long_effect: float | None = None
    short_effect: float | None = None
    removal_effect: float | None = None
    long_trials: int = 0
    short_trials: int = 0
    keeps: bool = False
    rows: int = 0
    row_ids: list[int] = []
    predicts_label: bool = False
    data_label: str | None = None
    correlation: float | None = None
    alone_agreement: float | None = None
    alone_accuracy: float | None = None
    removed: EditEffect | None = None
    swapped: EditEffect | None = None
    removed_last: EditEffect | None = None
    opposed_rows: int | None = None
    opposed_error: float | None = None
    other_error: float | None = None
    needs: str | None = None
    rows_to_decide: int | None = None
    acts_like: str | None = None
    lean: float | None = None
    excerpt: Excerpt | None = None
    examples: list[Example] = []
    tests: list[TestResult] | None = None

    @property
    def is_reported(self) -> bool:
        """Says whether it is a finding of its own: relied on or a leak in the data, and no member of a set."""
        return (self.status == "relies" or self.predicts_label) and self.acts_like is None


class Together(BaseModel):
    """The effect of removing several leaks at once."""

    cues: list[str]
    effect: EditEffect


class AuditRecord(BaseModel):
    """All that an audit knows beside its findings."""

    options: Auditing
    corpus: dict[str, Any]  # the data's summary
    problem: str
    labels: list[str]
    sizes: dict[str, int]
    tokens: int
    budget: int
    complete: bool
    interrupted: bool
    repeats: bool
    unanswered: int
    together: Together | None
    notes: list[str]
    not_tested: list[str]
    model: ModelFacts | None  # None where the data was audited alone
    is_trainable: bool  # by `planted repair`
    data: str


_FLAG = pa.bool_()
_EDIT_EFFECT = pa.struct(
    {"rows": COUNT} | dict.fromkeys(["changed", "score_change", "accuracy_before", "accuracy_after"], REAL)
)
_TYPES: dict[Any, pa.DataType] = {
    str: TEXT,
    str | None: TEXT,
    int: COUNT,
    int | None: COUNT,
    float: REAL,
    float | None: REAL,
    bool: _FLAG,
    list[str]: pa.list_(TEXT),
    list[int]: pa.list_(COUNT),
}


def _arrow_fields(record: type[BaseModel], **special: pa.DataType) -> dict[str, pa.DataType]:
    """Returns the Arrow type of each of a record's fields. `special` has those that are no plain value."""
    return {
        name: special[name] if name in special else _TYPES[field.annotation]
        for name, field in record.model_fields.items()
    }


FINDING_COLUMNS = _arrow_fields(
    Finding,
    status=TEXT,
    removed=_EDIT_EFFECT,
    swapped=_EDIT_EFFECT,
    removed_last=_EDIT_EFFECT,
    excerpt=pa.struct(_arrow_fields(Excerpt)),
    examples=pa.list_(pa.struct(_arrow_fields(Example))),
    tests=pa.list_(pa.struct(_arrow_fields(TestResult))),
)

_WORD_COLUMNS = {"words": pa.list_(TEXT), "label": TEXT}
_WORD_COLUMNS |= dict.fromkeys(["support", "occurrences", "removal_n", "insertion_n"], COUNT)
for _rate in "removal_flip", "removal_control", "insertion_flip", "insertion_control":
    _WORD_COLUMNS |= dict.fromkeys([_rate, f"{_rate}_low", f"{_rate}_high"], REAL)
_WORD_COLUMNS["label_agreement"] = REAL

WordFigures = dict[str, Any]  # the columns of audit.parquet, for a cue that is made of words


def findings_table(findings: Sequence[tuple[Finding, WordFigures]], record: AuditRecord) -> pa.Table:
    """Returns findings.parquet."""
    rows = [finding.model_dump() | figures for finding, figures in findings]
    table = pa.Table.from_pylist(rows, pa.schema(FINDING_COLUMNS | _WORD_COLUMNS))
    return with_record(table, {"audit": record.model_dump()})


def word_table(findings: pa.Table) -> pa.Table:
    """Returns audit.parquet: the tested cues that are a word, a phrase or two words, in the report's order."""
    rows: list[dict[str, Any]] = []
    for row in findings.select([*_WORD_COLUMNS, "examples", "family", "segment"]).to_pylist():
        if row["words"]:
            examples = [example | {"words": row["words"]} for example in row["examples"]]
            rows.append(row | {"rank": len(rows) + 1, "examples": examples})
    example = pa.struct({"change": TEXT, "text": TEXT, "words": pa.list_(TEXT), "before": TEXT, "after": TEXT})
    schema = pa.schema(
        {"rank": COUNT} | _WORD_COLUMNS | {"examples": pa.list_(example), "family": TEXT, "segment": COUNT}
    )
    return with_record(pa.Table.from_pylist(rows, schema), record_of(findings))
