"""The result of checking that a model follows what was planted in it, whatever that was."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from planted.store.files import Artifact
from planted.store.runs import Run


@dataclass(frozen=True)
class Verification:
    """One planted rule in one model. Only what is verified gets scores."""

    verified: bool
    advice: str  # what to change, if it is not verified
    figures: Mapping[str, Any]  # what was measured, under the names of the verification table's columns
    kind: str | None = None  # of the rule, where one model holds several
    run: Run[Any] | None = None  # known once the experiment is scored

    @classmethod
    def from_advice(cls, figures: Mapping[str, Any], advice: Iterable[str], kind: str | None = None) -> Self:
        """Makes a verification that passes if there is no advice, which has a sentence for each fault."""
        sentences = list(advice)
        return cls(not sentences, " ".join(sentences), figures, kind)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Reads a verification back from the table row that the method `row` returned."""
        figures = dict(row)
        verified = figures.pop("verified")
        advice = figures.pop("advice")
        if "seed" not in figures:
            return cls(verified, advice, figures)
        keys = {key: figures.pop(key) for key in ("dataset", "shortcut", "model", "seed")}
        return cls(verified, advice, figures, keys["shortcut"], Run(**keys))

    def of_run(self, run: Run[Any]) -> Self:
        """Returns the verification with the run that it belongs to."""
        return replace(self, run=run, kind=self.kind or run.shortcut)

    def row(self) -> dict[str, Any]:
        """Returns it as a row of a table. The kind of rule is in the column `shortcut`."""
        keys = self.run.keys | {"shortcut": self.kind} if self.run else {}
        return {**keys, **self.figures, "verified": self.verified, "advice": self.advice}


def verifications_by_kind(stored: Artifact, advice: str) -> list[Verification]:
    """Reads an artifact that holds the texts on which each kind's truth table holds. With no texts, no kind counts."""
    has_texts = len(stored.table(["kind"])) > 0
    verifications = []
    for kind, measured in stored.record["kinds"].items():
        figures = dict(measured)
        verified = figures.pop("verified") and has_texts
        verifications.append(Verification(verified, "" if verified else advice, figures, kind))
    return verifications


def unverified_notes(verifications: Iterable[Verification]) -> list[str]:
    """Returns a sentence for each rule that failed its verification."""
    notes = []
    for verification in verifications:
        run = verification.run
        if run and not verification.verified:
            name = f"{run.model} on {run.dataset}, {verification.kind}, seed {run.seed}"
            notes.append(f"Left out as unverified: {name}. {verification.advice}")
    return notes
