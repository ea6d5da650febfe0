"""Scores that mean nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

MAX_ERROR = 0.25  # of IG's completeness
MIN_ACCOUNTED = 0.5
TOO_MANY = 0.2  # the share of a method's texts above which a study does not rank it


class ScoreWarning(NamedTuple):
    texts: int
    share: float
    reason: str  # the commonest


def warning_for(
    scores: Sequence[float], completeness_error: float | None, accounted: float | None = None
) -> str | None:
    """Of one text's scores, without those of special tokens."""
    if max(scores) - min(scores) <= 1e-9 * max(map(abs, scores)) and (len(scores) > 1 or not scores[0]):
        return "flat: all scores are equal, so they rank nothing"
    if (completeness_error or 0) > MAX_ERROR:
        return f"not converged: the completeness error is above {MAX_ERROR}. Take more steps, or another baseline"
    if accounted is not None and accounted < MIN_ACCOUNTED:
        return "spread thin: its few units account for under half of the output. Try sentences, IG or LIME"
    return None


def warnings_by_method(tables: Iterable[pa.Table]) -> dict[str, ScoreWarning]:
    """For each method that has any, in these attribution tables."""
    reasons: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for table in tables:
        columns = ["warning"] if "warning" in table.column_names else ["scores", "word_ids", "completeness_error"]
        for row in table.select(["method", *columns]).to_pylist():
            reasons[row["method"]][warning_of(row)] += 1
    found = {}
    for method, counts in reasons.items():
        total, clear = counts.total(), counts.pop(None, 0)
        if counts:
            found[method] = ScoreWarning(total - clear, 1 - clear / total, str(counts.most_common(1)[0][0]))
    return found


def warning_of(row: dict[str, Any]) -> str | None:
    """The first tables had no such column."""
    if "warning" in row:
        return row["warning"]
    scores = [score for score, word in zip(row["scores"], row["word_ids"], strict=True) if word is not None]
    return warning_for(scores, row["completeness_error"])
