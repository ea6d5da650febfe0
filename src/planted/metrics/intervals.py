"""95% intervals. Values come as one array for each seed, with a row for each example."""

from collections.abc import Callable, Iterable, Sequence
from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 2000
Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int


def bootstrap(parts: Sequence[np.ndarray]) -> np.ndarray:
    """(resample, ...) means over the parts of means over their examples. A row's columns are resampled together."""
    rng, total = np.random.default_rng(0), np.zeros((RESAMPLES, *parts[0].shape[1:]))
    for values in parts:
        n = len(values)
        counts: np.ndarray = np.ones(len(values), dtype=np.int64)
        if values.size == n:  # drawing among the distinct values is the same, and far quicker for hits and misses
            values, counts = np.unique(values, axis=0, return_counts=True)
        for block in np.array_split(np.arange(RESAMPLES), RESAMPLES * len(values) // 2**21 + 1):
            total[block] += rng.multinomial(n, counts / n, size=len(block)) @ values / n
    return total / len(parts)


def t_quantile(risk: float, seeds: int) -> float:
    """How many standard errors a mean over so many seeds exceeds its expectation with this chance."""
    return float(-stdtrit(seeds - 1, risk))


def effective_size(by_seed: Iterable[np.ndarray]) -> float:
    """What the examples are worth in a mean that weighs the seeds alike: their number, if each seed has as many."""
    return len(sizes := [len(values) for values in by_seed]) * float(harmonic_mean(sizes))


def wilson(share: float, n: float) -> tuple[float, float]:
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return float(min(max(centre - half, 0), share)), float(max(min(centre + half, 1), share))


def share_of(hits: np.ndarray) -> Estimate:
    return Estimate(float(hits.mean()), *wilson(float(hits.mean()), len(hits)), len(hits))


def difference_of_shares(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Newcombe's interval, which stays wide on a handful of trials, where a bootstrap would not."""
    a, b = share_of(first), share_of(second)
    value = a.value - b.value
    below, above = np.hypot(a.value - a.low, b.high - b.value), np.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, float(value - below), float(value + above), min(a.n, b.n))


def estimate_columns(by_seed: Sequence[np.ndarray], shares: bool = False) -> list[Estimate]:
    """The mean of each column of (example, column) arrays, with a percentile bootstrap interval over the examples.

    With several seeds it is widened to hold the t interval over the seeds.
    Where `shares` are all 0 or all 1 the bootstrap has no width, and Wilson's interval stands in.
    """
    n = sum(map(len, by_seed))
    means = np.mean([values.mean(axis=0) for values in by_seed], axis=0)
    lows, highs = np.quantile(bootstrap(by_seed), [0.025, 0.975], axis=0)
    if len(by_seed) > 1:
        spread = np.std([values.mean(axis=0) for values in by_seed], axis=0, ddof=1)
        half = t_quantile(0.025, len(by_seed)) * spread / np.sqrt(len(by_seed))
        least, most = (0, 1) if shares else (-np.inf, np.inf)
        lows, highs = np.minimum(lows, means - half).clip(least), np.maximum(highs, means + half).clip(None, most)
    estimates = []
    for mean, low, high in zip(means.tolist(), lows.tolist(), highs.tolist(), strict=True):
        low, high = (
            wilson(mean, effective_size(by_seed)) if shares and mean in (0, 1) else (min(low, mean), max(high, mean))
        )
        estimates.append(Estimate(mean, low, high, n))
    return estimates


def estimate_derived(values: np.ndarray, derive: Callable[[np.ndarray], np.ndarray]) -> Estimate | None:
    """A statistic that is a function of the means of (example, ...) values, or None where it is not defined.

    `derive` takes (sample, ...) means, and gives a value or NaN for each sample.
    """
    if not len(values):
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(derive(values.mean(axis=0)[None])[0])
        if np.isnan(value):
            return None
        draws = derive(bootstrap([values.reshape(len(values), -1)]).reshape(-1, *values.shape[1:]))
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    return Estimate(value, min(low, value), max(high, value), len(values))


def over_seeds(
    pooled: Estimate | None, by_seed: Sequence[np.ndarray], derive: Callable[[np.ndarray], np.ndarray]
) -> Estimate | None:
    """Widens what `estimate_derived` gave for all seeds together, to hold the t interval of the seeds' own values."""
    with np.errstate(divide="ignore", invalid="ignore"):
        own = [float(derive(values.mean(axis=0)[None])[0]) for values in by_seed if len(values)]
    return pooled and widened(pooled, own)


def widened(pooled: Estimate, by_seed: Sequence[float], least: float = -np.inf, most: float = np.inf) -> Estimate:
    if len(known := [value for value in by_seed if np.isfinite(value)]) < 2:
        return pooled
    half = t_quantile(0.025, len(known)) * float(np.std(known, ddof=1)) / len(known) ** 0.5
    return pooled._replace(
        low=max(min(pooled.low, pooled.value - half), least), high=min(max(pooled.high, pooled.value + half), most)
    )


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([correct[labels == label].mean() for label in np.unique(labels)]))


def balanced_difference(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> Estimate:
    """One model's balanced accuracy less another's, from whether each is right, resampling pairs within classes."""
    return balanced_mean(first.astype(float) - second, labels)


def balanced_mean(values: np.ndarray, labels: np.ndarray) -> Estimate:
    """The mean over classes of their examples' mean, resampling within classes."""
    classes = [values[labels == label] for label in np.unique(labels)]
    draws = bootstrap(classes)
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate(balanced_accuracy(values, labels), low, high, len(labels))
