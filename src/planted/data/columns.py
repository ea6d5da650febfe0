"""A table as it was read, and which of its columns are the text and the label."""

import re
from dataclasses import dataclass, field
from typing import Any

from planted.errors import PlantedError, suggest

PAIRS = [
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("claim", "evidence"),
    ("text", "textpair"),
    ("text1", "text2"),
    ("texta", "textb"),
]
TEXTS = ["text", "sentence", "review", "reviewtext", "comment", "commenttext", "tweet", "message", "content", "body"]
LABELS = ["label", "labels", "goldlabel", "class", "target", "sentiment", "category"]
USUAL_NAMES = {*TEXTS, *LABELS, *(name for pair in PAIRS for name in pair)}


def column_key(name: str) -> str:
    """Column names match whatever their case, spaces and separators."""
    return re.sub(r"[\s_\ufeff\u200b-]+", "", name).casefold()


@dataclass
class Sheet:
    names: list[str]
    columns: list[list[Any]]
    notes: list[str] = field(default_factory=list)  # what the reader decided, for the user to see
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that hold class numbers

    def __getitem__(self, name: str) -> list[Any]:
        return self.columns[self.names.index(name)]

    def without(self, *names: str) -> "Sheet":
        kept = [name for name in self.names if name not in names]
        return Sheet(kept, [self[name] for name in kept])

    def matching(self, name: str) -> list[str]:
        return [known for known in self.names if column_key(known) == column_key(name)]

    def find(self, name: str) -> str:
        """The column's name as the file spells it."""
        found = self.matching(name)
        if len(found) > 1:
            raise PlantedError(f"{len(found)} columns are called '{name}'. Rename all but one.")
        if not found:
            raise PlantedError(f"there is no column '{name}'. {suggest(name, self.names)}")
        return found[0]


def text_columns(sheet: Sheet, given: list[str] | None) -> list[str]:
    if given:
        return [sheet.find(name) for name in given]
    for pair in PAIRS:
        if all(map(sheet.matching, pair)) and any(sheet[sheet.find(pair[1])]):
            return [sheet.find(name) for name in pair]
    found = _by_name(sheet, TEXTS) or [name for name in sheet.names if _looks_like_text(sheet[name])]
    return [_only(sheet, found, "text")]


def label_column(sheet: Sheet, given: str | None, texts: list[str], required: bool) -> str | None:
    if given:
        if sheet.find(given) in texts:
            raise PlantedError(f"'{given}' is both the text and the label. Name another column as 'label'.")
        return sheet.find(given)
    found = [name for name in _by_name(sheet, LABELS) if name not in texts]
    if not found:
        found = [name for name in sheet.names if name not in texts and _looks_like_labels(sheet[name])]
        found = found or sheet.matching("score")
        if len(found) != 1 and not required:
            return None
    return _only(sheet, found, "label")


def _by_name(sheet: Sheet, usual: list[str]) -> list[str]:
    """The plainest name settles it; among the others, two at once are ambiguous."""
    return sheet.matching(usual[0]) or [name for name in sheet.names if column_key(name) in usual]


def _only(sheet: Sheet, found: list[str], what: str) -> str:
    if len(found) != 1:
        listed = ", ".join(repr(name[:40]) for name in (found or sheet.names)[:30])
        raise PlantedError(
            f"cannot tell which column is the {what}, of {listed}. Name it as '{what}', or add a missing header."
        )
    return sheet.find(found[0])


def _sample(values: list[Any]) -> list[Any]:
    return [value for value in values[:: len(values) // 2000 + 1] if value not in (None, "")]


def _looks_like_text(values: list[Any]) -> bool:
    sample = _sample(values)
    wordy = {value for value in sample if isinstance(value, str) and re.search(r"[^\W\d]\W*\s\S|[^\x00-\u0dff]", value)}
    return len(wordy) > len(sample) / 2


def _looks_like_labels(values: list[Any]) -> bool:
    sample = _sample(values)
    return 2 <= len({str(value).strip().casefold() for value in sample}) <= len(sample) / 2
