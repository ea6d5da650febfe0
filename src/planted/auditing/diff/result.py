"""What `planted.diff` returns, and the files of a diff."""

import json

import pyarrow as pa

from planted.auditing.diff.run import Diff
from planted.auditing.diff.wording import loss_in_words, task_in_words
from planted.auditing.gate import SUMMARY, Gate
from planted.errors import PlantedError
from planted.report.page import Files, Shell
from planted.report.result import Result
from planted.store.files import with_record

_IN_THE_JSON = 1000  # texts of each kind
_LISTED = 10
_TURNED = pa.schema({"row_id": pa.int64()} | dict.fromkeys(("turned", "text", "label", "before", "after"), pa.string()))


class DiffResult(Result):
    """`groups` has a row for each class and group, and `turned` one for each text that turned wrong or right."""

    verb = "diff"
    names = ("index.html", "diff.json", "turned.parquet", SUMMARY)

    def __init__(self, diff: Diff, shell: Shell) -> None:
        self.diff = diff
        self._shell = shell
        self.notes = diff.notes
        self.groups = pa.Table.from_pylist([group.model_dump() for group in diff.changes.groups])
        rows = [text.model_dump() | {"turned": "wrong"} for text in diff.turned_wrong]
        rows += [text.model_dump() | {"turned": "right"} for text in diff.turned_right]
        self.turned = pa.Table.from_pylist(rows, _TURNED)
        self.summary = _summary(diff)

    def gate(self, limit: float) -> Gate:
        """Says whether no class or group has lost more than a share of its texts, however few those are.

        Args:
            limit: The share, from 0 to 1. A group's loss is its texts that turned wrong less those that turned right.
        """
        check_limit(limit)
        groups = self.diff.changes.groups
        failed = sorted((group for group in groups if group.loss > limit), key=lambda group: -group.loss)
        percent = f"{100 * limit:g}%"
        lines = []
        if failed:
            lines.append(
                f"Gate failed: {len(failed)} of {len(groups)} class(es) and group(s) lost more than {percent}."
            )
        for group in failed[:_LISTED]:
            doubt = "" if group.beyond_chance else " So few could be chance, and more rows would tell."
            lines.append(f"  {loss_in_words(group)}.{doubt}")
        if self.diff.unanswered:
            lines.append(f"Gate undecided: {self.diff.unanswered:,} text(s) got no answer, so it does not pass.")
        if lines:
            return Gate(False, lines)
        return Gate(True, [f"Gate passed: none of {len(groups)} class(es) and group(s) lost more than {percent}."])

    def tables(self) -> dict[str, pa.Table]:
        return {"turned": with_record(self.turned, {"model": self.diff.model.model_dump()})}

    def files(self) -> Files:
        diff = self.diff
        content = {"summary": self.summary} | diff.model_dump(exclude={"changes", "corpus"})
        content |= diff.changes.model_dump(exclude={"turned_wrong", "turned_right"})
        for name in "turned_wrong", "turned_right":
            content[f"{name}_rows"] = len(content[name])
            content[name] = content[name][:_IN_THE_JSON]
        self._shell.downloads["diff.json"] = data = json.dumps(content, indent=1) + "\n"
        page = self._shell.html("diff.html", "diff", diff=diff, summary=self.summary)
        return {"index.html": page, "diff.json": data}


def check_limit(limit: float) -> None:
    if not 0 <= limit < 1:
        raise PlantedError(f"The limit is {limit:g}. Give a share from 0 to 1, such as 0.05 for 5%.")


def _summary(diff: Diff) -> list[str]:
    """Says what is clearly worse, how the task has fared, which texts turned, and what became of the cues."""
    changes = diff.changes
    worse = changes.clearly_worse
    if worse:
        others = f" {len(worse) - 1} more group(s) are clearly worse too." if len(worse) > 1 else ""
        lines = [f"{loss_in_words(worse[0])}.{others}"]
    else:
        lines = ["No class or group is shown to be clearly worse."]
    lines.append(task_in_words(changes.task))
    wrong, right = len(diff.turned_wrong), len(diff.turned_right)
    if diff.labelled:
        lines.append(f"Of {diff.rows:,} texts, {wrong:,} turned wrong and {right:,} turned right.")
    else:
        lines.append(
            f"Of {diff.rows:,} texts, {wrong:,} get another answer. Without labels, either may be the right one."
        )
    if changes.shared_words:
        words = ", ".join(f"“{shared.word}”" for shared in changes.shared_words[:5])
        lines.append(
            f"More often than chance, those that {'turned wrong' if diff.labelled else 'changed'} hold {words}."
        )
    if diff.reliance:
        before = sum(change.before.status == "relies" for change in diff.reliance)
        after = sum(change.after.status == "relies" for change in diff.reliance)
        undecided = sum(change.after.status == "undecided" for change in diff.reliance)
        lines.append(
            f"Of {len(diff.reliance)} cues that were tried, the old model relies on {before}. The new one relies on "
            f"{after}, and {undecided} are undecided."
        )
    return lines
