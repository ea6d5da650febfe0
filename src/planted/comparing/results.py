"""The typed results that scoring hands to the report. Each kind of record is stored as a row of one table."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, TypeVar

import pyarrow as pa

from planted.comparing.standings import Gap
from planted.metrics.score_warnings import ScoreWarning
from planted.metrics.tables import COUNT, REAL, TEXT, long_form
from planted.metrics.verification import Verification
from planted.store.files import Artifact, Unstored
from planted.store.runs import PlantedRun

Readable = Artifact | Unstored  # the workflow stores its artifacts, and a comparison in this process does not
OpenedRun = PlantedRun[Readable]
TableRows = list[dict[str, Any]]

UNSOUND = "unsound"  # the standing of a method that is not ranked, since too many of its scores mean nothing

_MODEL_COLUMNS = {"dataset": TEXT, "model": TEXT}
SCHEMAS = {  # the verification table has none, since its columns depend on what was planted
    "shortcuts": long_form(),
    "ranking": {
        **_MODEL_COLUMNS,
        "method": TEXT,
        "worst_shortcut": TEXT,
        "precision": REAL,
        "gap": REAL,
        "gap_low": REAL,
        "gap_high": REAL,
        "standing": TEXT,
        "passes": REAL,
        "seeds": COUNT,
        "examples": COUNT,
        "mean": REAL,
        "work": REAL,
        "inert": REAL,
    },
    "costs": {
        **_MODEL_COLUMNS,
        "method": TEXT,
        "passes": REAL,
        "seconds": REAL,
        "precision": TEXT,
        "skipped": TEXT,
        "warned": REAL,
        "warning": TEXT,
        "spent": REAL,
        "whole": REAL,
        "work": REAL,
    },
    "controls": {
        **_MODEL_COLUMNS,
        "control": TEXT,
        "mean": REAL,
        "method": TEXT,
        "lead_low": REAL,
        "beaten": pa.bool_(),
    },
    "deletion": {
        **_MODEL_COLUMNS,
        "method": TEXT,
        "probabilities": pa.list_(REAL),
        "mean": REAL,
        "low": REAL,
        "high": REAL,
        "texts": COUNT,
        "beaten_by": TEXT,
    },
}


@dataclass(frozen=True, kw_only=True)
class MethodScore:
    """One metric of one method or control on one shortcut, with its 95% interval. A row of `shortcuts`."""

    shortcut: str
    seed: int | None  # None for the mean over the seeds
    method: str
    metric: str
    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True, kw_only=True)
class RankedMethod:
    """How a method compares with the best one. A row of `ranking`."""

    method: str
    worst_shortcut: str
    precision: float  # on its worst shortcut
    standing: str
    passes: float  # of the model, for one text
    work: float  # for one text, in forward passes over the whole of it
    seeds: int  # on which it was compared
    examples: int  # the fewest that any of those seeds had
    mean: float | None = None  # its precision over the kinds of a battery
    inert: float | None = None  # the share of a text's own tokens that it ranks below an inert word
    gap: float | None = None
    gap_low: float | None = None
    gap_high: float | None = None

    @property
    def score(self) -> float:
        """The precision by which it is judged: its mean in a battery, and otherwise that on its worst shortcut."""
        return self.precision if self.mean is None else self.mean

    def with_gap(self, gap: Gap | None) -> Self:
        """Returns the record with the gap and standing that a test gave it, or unchanged if it was in no test."""
        if gap is None:
            return self
        return replace(self, gap=gap.value, gap_low=gap.low, gap_high=gap.high, standing=gap.standing)


@dataclass(frozen=True, kw_only=True)
class MethodCost:
    """What a method costs when it runs alone, or why it did not run. A row of `costs`."""

    method: str
    passes: float | None = None  # of the model, for one text
    work: float | None = None  # the same, in forward passes over the whole text
    seconds: float | None = None  # for one text
    precision: str | None = None  # the floating-point formats in which it ran
    skipped: str | None = None  # the reason, if it could not run
    warned: float | None = None  # the share of its texts whose scores mean nothing
    warning: str | None = None  # the commonest reason for that
    spent: float | None = None  # its work in the race, beyond those that it shares with a related method
    whole: float | None = None  # the same, if it had explained all texts

    def with_warning(self, warning: ScoreWarning | None) -> Self:
        """Returns the record with a warning about the method's scores, or unchanged if there is none."""
        if warning is None:
            return self
        return replace(self, warned=warning.share, warning=warning.reason)


@dataclass(frozen=True, kw_only=True)
class ControlResult:
    """How a cheating control did, and whether the chosen method beats it. A row of `controls`."""

    control: str
    mean: float  # its precision over the kinds
    method: str | None = None  # the chosen one. Without one, the next two are None as well.
    lead_low: float | None = None  # the lower bound on that method's lead
    beaten: bool | None = None


@dataclass(frozen=True, kw_only=True)
class DeletionResult:
    """What deleting a method's top words does to the predictions on unedited texts. A row of `deletion`."""

    method: str
    probabilities: list[float]  # of the predicted class, at each of the shares that are deleted
    mean: float  # over the shares above zero, with its 95% interval
    low: float
    high: float
    texts: int
    beaten_by: str | None  # the best of the methods that lower it clearly further


@dataclass(frozen=True, kw_only=True)
class ModelResults:
    """All results for one model on one data set."""

    dataset: str
    model: str
    verifications: list[Verification]
    scores: list[MethodScore]
    ranking: list[RankedMethod]  # the best first, and unsound methods last
    costs: list[MethodCost]
    controls: list[ControlResult] = field(default_factory=list)  # only a battery has any
    deletion: list[DeletionResult] = field(default_factory=list)  # only `compare` has any

    def table_rows(self) -> dict[str, TableRows]:
        """Returns the rows that these results add to each table."""
        keys = {"dataset": self.dataset, "model": self.model}
        return {
            "verification": [keys | verification.row() for verification in self.verifications],
            "shortcuts": [keys | asdict(score) for score in self.scores],
            "ranking": [keys | asdict(ranked) for ranked in self.ranking],
            "costs": [keys | asdict(cost) for cost in self.costs],
            "controls": [keys | asdict(control) for control in self.controls],
            "deletion": [keys | asdict(result) for result in self.deletion],
        }

    @classmethod
    def from_tables(cls, dataset: str, model: str, tables: Mapping[str, TableRows]) -> Self:
        """Reads one model's results from tables that may hold several models'."""

        def rows_of(table: str) -> TableRows:
            return [row for row in tables.get(table, []) if (row["dataset"], row["model"]) == (dataset, model)]

        return cls(
            dataset=dataset,
            model=model,
            verifications=[Verification.from_row(row) for row in rows_of("verification")],
            scores=_records(MethodScore, rows_of("shortcuts")),
            ranking=_records(RankedMethod, rows_of("ranking")),
            costs=_records(MethodCost, rows_of("costs")),
            controls=_records(ControlResult, rows_of("controls")),
            deletion=_records(DeletionResult, rows_of("deletion")),
        )


_Record = TypeVar("_Record", MethodScore, RankedMethod, MethodCost, ControlResult, DeletionResult)


def _records(record_type: type[_Record], rows: TableRows) -> list[_Record]:
    """Makes a record of each row, from the columns that the record has fields for."""
    names = {record_field.name for record_field in fields(record_type)}
    records = []
    for row in rows:
        values = {name: value for name, value in row.items() if name in names}
        records.append(record_type(**values))
    return records


def seed_of(verification: Verification) -> int:
    """Returns the seed of a verification that has been given its run."""
    assert verification.run is not None
    return verification.run.seed


def best_first(ranking: list[RankedMethod]) -> list[RankedMethod]:
    """Returns the methods with the best first, then the others by falling score, and the unsound ones last."""
    return sorted(ranking, key=lambda ranked: (ranked.standing != "best", ranked.standing == UNSOUND, -ranked.score))
