"""An audit as a check that passes or fails."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from planted.auditing.baseline import Baseline
from planted.auditing.findings import AuditRecord, Finding
from planted.auditing.wording import title, what_would_decide
from planted.escaping import printable

SUMMARY = "summary.md"
FAILED = 3  # the exit status, which no error has
_LISTED = 10


class Gate(NamedTuple):
    passed: bool
    lines: list[str]

    def markdown(self, summary: Sequence[str]) -> str:
        """Returns the outcome and a result's summary for a pull request. A code block keeps users' words plain."""
        text = printable("\n".join([*self.lines, "", *summary]))
        longest_run = max(map(len, re.findall("`+", text)), default=0)
        fence = "`" * max(longest_run + 1, 3)
        return f"### The gate {'passed' if self.passed else 'did not pass'}\n\n{fence}text\n{text}\n{fence}\n"


def gate(findings: Sequence[Finding], record: AuditRecord, earlier: Sequence[Finding] | None = None) -> Gate:
    """Passes if every named cue or, if none is named, every cue is shown to be under the limit.

    With the findings of an `earlier` audit, a cue also passes if it was as bad there. A set is judged by its members.
    """
    options = record.options
    covered = _covered(findings, record)
    unclear = _unclear(covered)
    new = _unexcused(unclear, earlier)
    limit = f"{100 * options.limit:g}%"
    lines = _failures(new, limit, earlier is not None) + _gaps(covered, record)
    passed = not lines
    if passed:
        lines.append(
            f"Gate passed: {len(covered) - len(unclear)} of {len(covered)} cue(s) are shown to be under {limit}."
        )
    if len(new) < len(unclear):
        lines.append(
            f"{len(unclear) - len(new)} cue(s) are not clear, but were not in the baseline either, and are not "
            "shown to be worse."
        )
    return Gate(passed, lines)


def lacks_only_budget(findings: Sequence[Finding], record: AuditRecord, earlier: Sequence[Finding] | None) -> bool:
    """Says whether the gate is open, and more tokens could decide it. Without a baseline, one reliance has decided."""
    failing = _unexcused(_unclear(_covered(findings, record)), earlier)
    relies = any(finding.status == "relies" for finding in failing)
    if record.interrupted or (relies and earlier is None):
        return False
    usual_limits = ("budget",) if record.options.trials else ("budget", "trials")
    return not record.complete or any(finding.needs in usual_limits for finding in failing)


def _covered(findings: Sequence[Finding], record: AuditRecord) -> list[Finding]:
    return [finding for finding in findings if finding.kind != "set" and record.options.gate_covers(finding.family)]


def _unclear(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.status != "clear"]


def _unexcused(unclear: list[Finding], earlier: Sequence[Finding] | None) -> list[Finding]:
    """Lists those of the unclear cues that were not as bad in the earlier audit."""
    baseline = Baseline(earlier or [], unclear)
    return [finding for finding in unclear if not baseline.excuses(finding)]


def _failures(findings: list[Finding], limit: str, has_baseline: bool) -> list[str]:
    """Lists what keeps the gate from passing."""
    relied = [finding for finding in findings if finding.status == "relies"]
    undecided = [finding for finding in findings if finding.status == "undecided"]
    lines = []
    if relied:
        beyond = ", and new or worse than in the baseline" if has_baseline else ""
        lines.append(f"Gate failed: {len(relied)} cue(s) are above {limit}{beyond}.")
        lines += map(_line, relied[:_LISTED])
        undecided = [finding for finding in undecided if finding.needs != "budget"]  # there was no need to go on
    if undecided:
        lines.append(f"Gate undecided: {len(undecided)} cue(s) are not shown to be under {limit}, so it does not pass.")
        lines += map(_line, undecided[:_LISTED])
    return lines


def _gaps(covered: list[Finding], record: AuditRecord) -> list[str]:
    """Lists what keeps the gate from passing, whatever the findings say."""
    options = record.options
    tested = {finding.family for finding in covered}
    untested = [family for family in options.named if family not in tested and not options.accepts(family, "")]
    reasons = []
    if not record.complete:
        reasons.append("the audit is incomplete")
    if untested:
        reasons.append(f"nothing of {', '.join(untested)} could be tested")
    elif not covered:
        reasons.append("nothing is left to test")
    if record.unanswered:
        reasons.append(f"the model gave no answer for {record.unanswered:,} text(s)")
    return [f"Gate undecided: {reason}, so it does not pass." for reason in reasons]


def _line(finding: Finding) -> str:
    figures = f"{finding.effect:z.0%} ({finding.low:z.0%} to {finding.high:z.0%})" if finding.trials else "not tried"
    line = f"  {title(finding)}: {figures}"
    if finding.status == "undecided":
        return f"{line}; {what_would_decide(finding)}"
    return f"{line} towards “{finding.label}”"
