"""A table as it was read: its cells in Arrow's form, and what the reader decided on the way."""

import gc
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from planted.errors import PlantedError, suggest

_SPREAD = 2000  # cells, by which a column is judged


@contextmanager
def collector_paused() -> Iterator[None]:
    """Runs a block that makes millions of rows, none in a cycle. Searching them for cycles would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def column_key(name: str) -> str:
    """Column names match whatever their case, spaces and separators."""
    return re.sub(r"[\s_\ufeff\u200b-]+", "", name).casefold()


def as_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Returns the cells in Arrow's form. Nested ones, and those of several types, are held as JSON."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) <= 1 and types.isdisjoint({list, tuple, dict}):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.chunked_array(pa.array(cells))
    return pa.chunked_array(pa.array([json.dumps(cell, default=str) for cell in cells], pa.json_()))


def cells_of(column: pa.ChunkedArray) -> list[Any]:
    """Returns a column's cells as Python's values."""
    cells = column.to_pylist()
    return list(map(json.loads, cells)) if column.type == pa.json_() else cells


def stacked(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Returns the columns one below the other, whatever their types."""
    if len({column.type for column in columns}) == 1:
        return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
    return as_column([cell for column in columns for cell in cells_of(column)])


@dataclass
class Sheet:
    """An Arrow table, whose columns may share a name, with what is known of its file."""

    table: pa.Table
    notes: list[str] = field(default_factory=list)  # what the reader decided, for the user to see
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that hold class numbers
    warnings: list[str] = field(default_factory=list)  # what it decided, and may have got wrong
    encoding: str | None = None
    delimited: bool = False
    headless: bool = False
    of_records: bool = False  # a row may lack a column
    answers: list[str] = field(default_factory=list)  # the columns that a labelling tool marks as annotations

    @classmethod
    def of(cls, names: Iterable[str], columns: Iterable[Sequence[Any]], of_records: bool = False) -> Self:
        """Makes a sheet from a list of cells for each column."""
        return cls(pa.table(list(map(as_column, columns)), list(names)), of_records=of_records)

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    @property
    def columns(self) -> list[list[Any]]:
        """A copy of every column's cells."""
        return list(map(cells_of, self.table.columns))

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, name: str) -> list[Any]:
        """Returns a copy of a column's cells."""
        return cells_of(self.column(name))

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(self.names.index(name))

    def spread(self, name: str) -> list[Any]:
        """Returns up to 2,000 cells from all over a column."""
        column = self.column(name)
        step = len(self) // _SPREAD + 1
        return cells_of(pa.chunked_array([chunk[::step] for chunk in column.chunks], column.type))

    def put(self, name: str, cells: Sequence[Any]) -> None:
        """Replaces a column, or adds it."""
        if name in self.names:
            self.table = self.table.set_column(self.names.index(name), name, as_column(cells))
        else:
            self.table = self.table.append_column(name, as_column(cells))

    def add(self, name: str, cell: Any) -> None:
        """Adds a column that has this cell in every row."""
        self.put(name, [cell] * len(self))

    def rows_where(self, mask: Sequence[bool]) -> Self:
        return self.part(self.table.filter(np.array(mask, dtype=bool)))

    def without(self, *names: str) -> Self:
        return self.part(self.table.select([index for index, name in enumerate(self.names) if name not in names]))

    def part(self, table: pa.Table) -> Self:
        """Returns other cells of the same file, without this sheet's notes and warnings."""
        return replace(self, table=table, notes=[], warnings=[])

    def matching(self, name: str) -> list[str]:
        return [known for known in self.names if column_key(known) == column_key(name)]

    def find(self, name: str) -> str:
        """Returns the column's name as the file spells it."""
        found = self.matching(name)
        if len(found) > 1:
            raise PlantedError(f"{len(found)} columns are called '{name}'. Rename all but one.")
        if not found:
            raise PlantedError(f"there is no column '{name}'. {suggest(name, self.names)}")
        return found[0]
