"""Rows of estimates, laid out as a table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    corner: str
    columns: list[str]
    rows: dict[str, list[Row | str | None]]  # a cell has `value`, `low`, `high` and `n`, or says why not, or is empty
    digits: int = 2
    counts: bool = False  # whether each cell shows its n

    def texts(self) -> list[list[str]]:
        form = f"{{value:.{self.digits}f}} ({{low:.{self.digits}f}}, {{high:.{self.digits}f}})"
        form += ", n = {n}" if self.counts else ""
        return [
            [form.format(**cell) if isinstance(cell, dict) else cell or "" for cell in row]
            for row in self.rows.values()
        ]

    def latex(self) -> tuple[str, list[list[str]]]:
        body = [[name, *texts] for name, texts in zip(self.rows, self.texts(), strict=True)]
        return self.title, [[self.corner, *self.columns], *body]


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
    """`row` and `column` name an estimate's place. Those without a column are left out; `order` sorts the columns."""
    cells: dict[tuple[str, str], Row] = {}
    for estimate in estimates:
        if (name := column(estimate)) and cells.setdefault((row(estimate), name), estimate) is not estimate:
            raise ValueError(f"two estimates for {row(estimate)}, {name}")
    rows, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
    columns.sort(key=lambda name: order.index(name) if name in order else len(order))
    return Table(
        title, corner, columns, {name: [cells.get((name, each)) for each in columns] for name in rows}, digits, counts
    )


def pooled(rows: Iterable[Row], **keys: Any) -> list[Row]:
    """The estimates over all seeds that have these keys."""
    return [row for row in rows if row["seed"] is None and all(row[key] == value for key, value in keys.items())]


def in_words(estimate: Row, digits: int = 2) -> str:
    return f"{estimate['value']:.{digits}f} ({estimate['low']:.{digits}f} to {estimate['high']:.{digits}f})"
