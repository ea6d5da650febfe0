"""Compares the methods' deletion curves on unedited texts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from planted.comparing.results import DeletionResult
from planted.comparing.standings import ALPHA
from planted.metrics.intervals import estimate_columns, t_quantile

SHARES = (0.0, 0.05, 0.1, 0.2, 0.35)  # of a text's words
CHANCE = "chance"  # deletes words at random
_CLEAR_GAP = 0.1  # in mean probability


def deletion_results(tables: Sequence[pa.Table]) -> list[DeletionResult]:
    """Returns each method's mean curve, the lowest first, and the method that clearly does better, if one does."""
    curves: dict[str, list[list[float]]] = {}
    for table in tables:
        for row in table.to_pylist():
            curves.setdefault(row["method"], []).append(row["probabilities"])
    after_deleting = {method: np.array(curve)[:, 1:].mean(axis=1) for method, curve in curves.items()}
    lowest_first = sorted(curves, key=lambda method: after_deleting[method].mean())
    alpha = ALPHA / max(len(curves) - 1, 1)

    results = []
    for method in lowest_first:
        values = after_deleting[method]
        [estimate] = estimate_columns([values[:, None]], shares=True)
        better = [other for other in lowest_first if _is_clear(values - after_deleting[other], alpha)]
        result = DeletionResult(
            method=method,
            probabilities=np.mean(curves[method], axis=0).tolist(),
            mean=estimate.value,
            low=estimate.low,
            high=estimate.high,
            texts=len(values),
            beaten_by=better[0] if better else None,
        )
        results.append(result)
    return results


def _is_clear(gaps: np.ndarray, alpha: float) -> bool:
    """Says whether the texts' gaps are large on average, and above zero by a paired t test."""
    if len(gaps) < 2 or gaps.mean() < _CLEAR_GAP:
        return False
    standard_error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(gaps.mean() > t_quantile(alpha, len(gaps)) * standard_error)
