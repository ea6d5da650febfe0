"""Repairing the data: the user's own table, with the cues taken out of its texts."""

import random
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from planted.auditing.wording import cue_title
from planted.cues.cue import Cue
from planted.cues.families import ListedTerm
from planted.cues.holders import CueIndex
from planted.cues.patterns import REGIONS, Pattern
from planted.cues.placing import erased
from planted.data.labels import is_empty
from planted.data.limits import is_too_long
from planted.data.rows import Row, Texts
from planted.data.sheet import Sheet
from planted.data.texts import clean_text

REMOVED = "planted_removed"  # the column that lists what was taken out of each row


class Cleaner:
    """Takes cues out of texts. A cue stays where nothing else would be left, or where it cannot be removed."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        removable = [cue for cue in cues if not cue.should_change_label]
        # Patterns go first, since removing words could break their form.
        self._index = CueIndex(sorted(removable, key=lambda cue: not cue.has_content))
        regions = [cue for cue in removable if isinstance(cue, Pattern) and cue.family == REGIONS]
        self._blocks = [region for region in regions if not (region.is_prose or region.is_ordinary_text)]

    def clean(self, texts: Texts) -> tuple[Texts, list[Cue]]:
        """Returns the text without the cues, and those that were removed."""
        removed = []
        for cue in self._index.held_by(texts):
            if isinstance(cue, ListedTerm):  # a stand-in in just these rows would give their label away in its turn
                without_cue = erased(texts, cue.occurrences(texts))
            else:
                without_cue = cue.remove(texts) if cue.holds(texts) else None
            if without_cue is not None:
                texts = without_cue
                removed.append(cue)
        return texts, removed

    def balanced(self, rows: Sequence[Row], seed: int) -> list[Row]:
        """Returns the cleaned rows and, if a header or a signature is a cue, a copy of each with a random row's.

        A model that has seen no header still heeds the words in one. The copies teach it that they say nothing.
        A pattern such as a rating gets no copies: its rare words have no effect if unseen, and would get one by chance.
        """
        cleaned = [row._replace(texts=self.clean(row.texts)[0]) for row in rows]
        if not self._blocks:
            return cleaned
        rng = random.Random(f"{seed} balanced")
        copies = []
        for row in cleaned:
            texts = row.texts
            for pattern in self._blocks:
                donor = rng.choice(rows).texts
                for occurrence in pattern.occurrences(donor):
                    texts = pattern.with_stretch(texts, occurrence.text_in(donor), rng.getrandbits(32))
            copies.append(row._replace(texts=texts))
        return cleaned + copies


def cleaned_table(sheets: Iterable[Sheet], text_columns: Sequence[str], cleaner: Cleaner) -> pa.Table:
    """Returns every row and column of the sheets, in order. Only the texts that held a cue differ."""
    columns: dict[str, list[Any]] = {}
    removals: list[list[str]] = []
    for sheet in sheets:
        cells = {name: list(sheet[name]) for name in sheet.names}
        text_cells = [cells[sheet.find(name)] for name in text_columns]
        first_row = len(removals)
        for row in range(len(sheet)):
            if any(is_too_long(column[row]) for column in text_cells):
                removals.append([])
                continue
            texts = tuple(clean_text(column[row], row + 1) for column in text_cells)
            cleaned, removed = cleaner.clean(texts)
            for column, text, cleaned_text in zip(text_cells, texts, cleaned, strict=True):
                if cleaned_text != text:
                    column[row] = cleaned_text
            removals.append([cue_title(cue) for cue in removed])
        for name in dict.fromkeys([*columns, *cells]):
            columns.setdefault(name, [None] * first_row).extend(cells.get(name) or [None] * len(sheet))
    arrays = {name: _array(cells) for name, cells in columns.items()}
    return pa.table(arrays | {REMOVED: pa.array(removals, pa.list_(pa.string()))})


def _array(cells: list[Any]) -> pa.Array:
    """Returns a column with its cells' own type or, if they have several, as strings."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if is_empty(cell) else str(cell) for cell in cells], pa.string())


def cleaning_in_words(data: pa.Table) -> str:
    changed = sum(bool(removed) for removed in data[REMOVED].to_pylist())
    return f"data.parquet has your {len(data):,} rows, with the cues taken out of {changed:,} of them."
