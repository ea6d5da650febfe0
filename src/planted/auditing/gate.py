"""An audit as a check that passes or fails."""

from typing import Any, NamedTuple

from planted.auditing.wording import title
from planted.config.auditing import Auditing
from planted.metrics.grouping import Rows

FAILED = 3  # the exit status, which no error has
_LISTED = 10


class Gate(NamedTuple):
    passed: bool
    lines: list[str]


def gate(findings: Rows, options: Auditing, baseline: Rows | None = None, unanswered: int = 0) -> Gate:
    """It covers the named cues or, if none is named, all. Only what is shown to be under the limit passes.

    With a baseline, so does what was as bad there and is not shown to have grown. An audit in which the model left
    texts `unanswered` does not pass.
    """
    covered = [row for row in findings if row["family"] in options.named or not options.named]
    earlier = {_key(row): row for row in baseline or ()}
    unclear = [row for row in covered if row["status"] != "clear"]
    new = [row for row in unclear if not _known(row, earlier.get(_key(row)))]
    relied, undecided = ([row for row in new if row["status"] == status] for status in ("relies", "undecided"))
    lines, limit = [], f"{100 * options.limit:g}%"
    if relied:
        lines += [f"Gate failed: {len(relied)} cue(s) are above {limit}.", *map(_line, relied[:_LISTED])]
    if undecided:
        lines.append(f"Gate undecided: {len(undecided)} cue(s) are not shown to be under {limit}, so it does not pass.")
        lines += [*map(_line, undecided[:_LISTED]), "Give more rows, and raise --examples and --trials to match."]
    untested = [name for name in options.named if f"family:{name.lower()}" not in options.accepted]
    if untested := [name for name in untested if not any(row["family"] == name for row in covered)]:
        lines.append(f"Gate undecided: nothing of {', '.join(untested)} could be tested, so it does not pass.")
    elif not covered:
        lines.append("Gate undecided: nothing is left to test, so it does not pass.")
    if unanswered:
        lines.append(f"Gate undecided: the model gave no answer for {unanswered:,} text(s), so it does not pass.")
    passed = not lines
    if passed:
        lines.append(
            f"Gate passed: {len(covered) - len(unclear)} of {len(covered)} cue(s) are shown to be under {limit}."
        )
    if known := len(unclear) - len(new):
        lines.append(
            f"{known} cue(s) are not clear, but were not in the baseline either, and are not shown to be worse."
        )
        lines += [_line(row) for row in unclear if row["status"] == "undecided" and row not in new][:_LISTED]
    return Gate(passed, lines)


def _key(row: dict[str, Any]) -> tuple[Any, ...]:
    return row["family"], row["cue"], row["segment"]


def _known(row: dict[str, Any], earlier: dict[str, Any] | None) -> bool:
    if not earlier or earlier["status"] not in ("relies", row["status"]):
        return False
    if row["status"] == "undecided":
        return bool(row["effect"] <= earlier["high"])
    return bool(row["low"] <= earlier["high"] and row["label"] == earlier["label"])


def _line(row: dict[str, Any]) -> str:
    line = f"  {title(row)}: {row['effect']:z.0%} ({row['low']:z.0%} to {row['high']:z.0%})"
    if row["status"] != "undecided":
        return line
    rows = row["rows_to_decide"]
    return line + (
        f", undecided; about {rows:,} rows would decide" if rows else ", undecided; more rows may not decide"
    )
