"""Warns of salience scores that mean nothing: flat ones, unconverged IG, or a few units that explain too little."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

MAX_ERROR = 0.25  # of IG's completeness
MIN_ACCOUNTED = 0.5  # the share of the output that a method's few units must account for
TOO_MANY = 0.2  # the share of a method's texts with a warning, above which a study does not rank it
_FLAT_RANGE = 1e-9  # scores count as equal if their range is at most this share of the largest one


class ScoreWarning(NamedTuple):
    """How many of a method's texts have a warning, what share that is, and the commonest warning."""

    texts: int
    share: float
    reason: str


def warning_for(
    scores: Sequence[float], completeness_error: float | None, accounted: float | None = None
) -> str | None:
    """Returns the reason not to rely on one text's scores, or None. `scores` must leave out the special tokens."""
    if _is_flat(scores):
        return "flat: all scores are equal, so they rank nothing"
    if completeness_error is not None and completeness_error > MAX_ERROR:
        return f"not converged: the completeness error is above {MAX_ERROR}. Take more steps, or another baseline"
    if accounted is not None and accounted < MIN_ACCOUNTED:
        return "spread thin: its few units account for under half of the output. Try sentences, IG or LIME"
    return None


def _is_flat(scores: Sequence[float]) -> bool:
    """Says whether all scores are equal. A single score is flat only if it is zero."""
    if len(scores) == 1:
        return scores[0] == 0
    largest_magnitude = max(abs(score) for score in scores)
    return max(scores) - min(scores) <= _FLAT_RANGE * largest_magnitude


def warnings_by_method(tables: Iterable[pa.Table]) -> dict[str, ScoreWarning]:
    """Sums up the warnings in these attribution tables, for each method that has any."""
    row_counts: Counter[str] = Counter()
    warning_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for table in tables:
        columns = ["warning"] if "warning" in table.column_names else ["scores", "word_ids", "completeness_error"]
        for row in table.select(["method", *columns]).to_pylist():
            row_counts[row["method"]] += 1
            warning = warning_of(row)
            if warning is not None:
                warning_counts[row["method"]][warning] += 1

    summaries = {}
    for method, total in row_counts.items():
        warned = warning_counts[method].total()
        if warned:
            [(commonest, _)] = warning_counts[method].most_common(1)
            share_without_warning = (total - warned) / total
            summaries[method] = ScoreWarning(warned, 1 - share_without_warning, commonest)
    return summaries


def warning_of(row: dict[str, Any]) -> str | None:
    """Returns an attribution row's warning. It is derived for the first release's tables, which lack that column."""
    if "warning" in row:
        return row["warning"]
    scores = [score for score, word in zip(row["scores"], row["word_ids"], strict=True) if word is not None]
    return warning_for(scores, row["completeness_error"])
