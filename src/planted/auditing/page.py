"""An audit's page: what its template shows, worked out from the findings."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from planted.auditing import wording
from planted.auditing.findings import AuditRecord, Finding
from planted.report.page import Shell
from planted.store.runs import group_by

_CONTEXT = 100  # characters shown on each side of a change
_IN_FULL = 10  # findings
_NAMED_AT_EACH_END = 8  # members in a family's chart
_PIECE = regex.compile(r"\s+|\w+|\S")


class Bar(NamedTuple):
    name: str
    share: float
    is_short: bool = False  # the figure is of short sentences


class FamilyChart(NamedTuple):
    """A family's members in order. `heights` are their leans as shares of the largest, from -1 to 1."""

    heights: list[tuple[str, float]]
    most: list[str]
    least: list[str]


def audit_page(
    shell: Shell, findings: Sequence[Finding], record: AuditRecord, summary: list[str], next_command: tuple[str, str]
) -> str:
    reported = [finding for finding in findings if finding.is_reported]
    suspicious = [finding for finding in reported if not finding.fair]
    cues = [finding for finding in findings if finding.kind != "set"]
    return shell.html(
        "audit.html",
        "audit",
        record=record,
        summary=summary,
        leading=suspicious[:_IN_FULL],
        further=suspicious[_IN_FULL:],
        fair=[finding for finding in reported if finding.fair],
        undecided=[finding for finding in cues if finding.status == "undecided"],
        clear=group_by([finding for finding in cues if finding.status == "clear"], lambda finding: finding.family),
        members_of=lambda finding: members_of(finding, findings),
        next_command=next_command,
        wording=wording,
        bars=bars,
        family_chart=family_chart,
        pieces=pieces,
    )


def members_of(finding: Finding, findings: Sequence[Finding]) -> list[Finding]:
    """Lists the findings of a set's members."""
    key = finding.family, finding.cue, finding.segment
    return [other for other in findings if (other.family, other.acts_like, other.segment) == key]


def bars(finding: Finding) -> list[Bar]:
    """Lists the shares that a finding's chart shows."""
    shown = []
    if finding.predicts_label and finding.alone_agreement is not None:
        shown.append(Bar("Labels right, among its rows", finding.alone_agreement))
    if finding.removed:
        shown.append(Bar("Decisions changed by removing it", finding.removed.changed))
    if finding.swapped:
        shown.append(Bar("Decisions changed by swapping it", finding.swapped.changed))
    if finding.long_effect is not None:
        name = "Decisions that stay" if finding.keeps else "Decisions changed by adding it"
        shown.append(Bar(name, max(finding.long_effect, 0)))
    if finding.short_effect is not None:
        shown.append(Bar("The same in short sentences", max(finding.short_effect, 0), is_short=True))
    return shown


def family_chart(members: Sequence[Finding]) -> FamilyChart | None:
    """Orders a listed family's members by how far they move the model. Other sets have no such figure."""
    leans = [(member.lean, member.members[0]) for member in members if member.lean is not None]
    if not leans:
        return None
    leans.sort(reverse=True)
    largest = max(abs(lean) for lean, _ in leans) or 1
    names = [name for _, name in leans]
    heights = [(name, lean / largest) for lean, name in leans]
    return FamilyChart(heights, names[:_NAMED_AT_EACH_END], names[-_NAMED_AT_EACH_END:])


def pieces(text: str, other: str) -> list[tuple[str, bool]]:
    """Returns a text in pieces, each with whether it differs from the other text. A long piece is cut short."""
    ours, theirs = _PIECE.findall(text), _PIECE.findall(other)
    shown = []
    for kind, start, end, _, _ in SequenceMatcher(None, ours, theirs).get_opcodes():
        piece = "".join(ours[start:end])
        if len(piece) > 2 * _CONTEXT:
            piece = f"{piece[:_CONTEXT]} … {piece[-_CONTEXT:]}"
        if piece:
            shown.append((piece, kind != "equal" and bool(piece.strip())))
    return shown
