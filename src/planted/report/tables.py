"""Lays out rows of estimates as the tables and phrases of a report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]  # of a result table. An estimate's has `value`, `low`, `high` and `n`.
Cell = Row | str | None  # an estimate, or a text that says why there is none, or nothing


@dataclass(frozen=True)
class Table:
    """A grid of estimates with named rows and columns."""

    title: str
    corner: str  # the heading above the rows' names
    columns: list[str]
    rows: dict[str, list[Cell]]
    digits: int = 2
    counts: bool = False  # whether each cell shows its n

    def texts(self) -> list[list[str]]:
        """Returns the text of each cell, row by row, such as "0.91 (0.88, 0.94)"."""
        texts = []
        for cells in self.rows.values():
            texts.append([self._cell_text(cell) for cell in cells])
        return texts

    def _cell_text(self, cell: Cell) -> str:
        """Writes an estimate with its interval. A text stays as it is, and an empty cell gives an empty string."""
        if not isinstance(cell, dict):
            return cell or ""
        digits = self.digits
        text = f"{cell['value']:.{digits}f} ({cell['low']:.{digits}f}, {cell['high']:.{digits}f})"
        return f"{text}, n = {cell['n']}" if self.counts else text

    def latex(self) -> tuple[str, list[list[str]]]:
        """Returns the caption and the rows of text, with the header first, as `to_latex` takes them."""
        rows = [[self.corner, *self.columns]]
        for name, texts in zip(self.rows, self.texts(), strict=True):
            rows.append([name, *texts])
        return self.title, rows


def pivot(
    title: str,
    corner: str,
    estimates: Iterable[Row],
    row: Callable[[Row], str],
    column: Callable[[Row], str | None],
    order: Sequence[str] = (),
    digits: int = 2,
    counts: bool = False,
) -> Table:
    """Arranges estimates in a table. The functions `row` and `column` return the names of an estimate's place.

    An estimate without a column name is left out, and two in one place raise a ValueError. The columns in `order` come
    first. All other columns, and the rows, come in the order of their first estimates.
    """
    estimates_by_row: dict[str, dict[str, Row]] = {}
    column_names: list[str] = []
    for estimate in estimates:
        column_name = column(estimate)
        if not column_name:
            continue
        row_name = row(estimate)
        by_column = estimates_by_row.setdefault(row_name, {})
        if column_name in by_column and by_column[column_name] is not estimate:
            raise ValueError(f"two estimates for {row_name}, {column_name}")
        by_column[column_name] = estimate
        if column_name not in column_names:
            column_names.append(column_name)
    column_names.sort(key=lambda name: order.index(name) if name in order else len(order))

    rows: dict[str, list[Cell]] = {}
    for row_name, by_column in estimates_by_row.items():
        rows[row_name] = [by_column.get(name) for name in column_names]
    return Table(title, corner, column_names, rows, digits, counts)


def pooled(rows: Iterable[Row], **keys: Any) -> list[Row]:
    """Returns the estimates that pool all seeds, which have no seed, and whose columns have the given values."""
    matching = []
    for row in rows:
        if row["seed"] is None and all(row[key] == value for key, value in keys.items()):
            matching.append(row)
    return matching


def in_words(estimate: Row, digits: int = 2) -> str:
    """Writes an estimate for a sentence, such as "0.91 (0.88 to 0.94)"."""
    return f"{estimate['value']:.{digits}f} ({estimate['low']:.{digits}f} to {estimate['high']:.{digits}f})"
