"""Rows as plain dicts. The plan groups them too, so nothing here is heavy."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

Rows = list[dict[str, Any]]


def grouped(rows: Iterable[dict[str, Any]], *keys: str) -> dict[tuple[Any, ...], Rows]:
    groups: defaultdict[tuple[Any, ...], Rows] = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return dict(groups)
