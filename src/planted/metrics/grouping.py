"""Groups table rows that are plain dicts. The plan imports this too, so it must import nothing heavy."""

from collections.abc import Iterable
from typing import Any

Rows = list[dict[str, Any]]


def grouped(rows: Iterable[dict[str, Any]], *keys: str) -> dict[tuple[Any, ...], Rows]:
    """Groups rows by the tuple of their values in these columns, in the order in which they come."""
    groups: dict[tuple[Any, ...], Rows] = {}
    for row in rows:
        values = tuple(row[key] for key in keys)
        groups.setdefault(values, []).append(row)
    return groups
