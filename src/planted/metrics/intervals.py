"""95% intervals. Values come as one array for each seed, with a row for each example."""

from collections.abc import Callable, Iterable, Sequence
from statistics import harmonic_mean
from typing import Literal, NamedTuple

import numpy as np

RESAMPLES = 2000
MIN_SEEDS = 5  # fewer seeds say too little about their own spread to be resampled
Z = 1.959963984540054

Standing = Literal["best", "as good", "worse", "undecided"]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int


class Gap(NamedTuple):
    """How far a method lies below the best one."""

    estimate: Estimate
    standing: Standing


def bootstrap(by_seed: Sequence[np.ndarray], stream: int = 0, seed_weights: np.ndarray | None = None) -> np.ndarray:
    """(resample, ...) means over seeds of means over examples. All columns of a row are resampled together.

    Samples that are independent of one another need different `stream`s. `seed_weights`, from `resample_seeds`, lets
    several calls draw the same seeds.
    """
    rng = np.random.default_rng(stream)
    if seed_weights is None:
        seed_weights = resample_seeds(len(by_seed))
    total = np.zeros((RESAMPLES, *by_seed[0].shape[1:]))
    for values, weights in zip(by_seed, seed_weights.T, strict=True):
        n = len(values)
        counts: np.ndarray = np.ones(len(values), dtype=np.int64)
        if values.size == n:  # drawing among the distinct values is the same, and far quicker for hits and misses
            values, counts = np.unique(values, axis=0, return_counts=True)
        for part in np.array_split(np.arange(RESAMPLES), RESAMPLES * len(values) // 2**21 + 1):
            # A seed that is drawn twice has its examples drawn twice.
            total[part] += rng.multinomial(weights[part] * n, counts / n) @ values / n
    return (total.T / seed_weights.sum(axis=1)).T


def resample_seeds(count: int) -> np.ndarray:
    """(resample, seed): how often each seed is drawn."""
    if count < MIN_SEEDS:
        return np.ones((RESAMPLES, count), dtype=np.int64)
    return np.random.default_rng([count, 1]).multinomial(count, np.full(count, 1 / count), size=RESAMPLES)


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
    """The mean of each column of (example, column) arrays, with a percentile bootstrap interval.

    Where `shares` are all 0 or all 1 the bootstrap has no width, and Wilson's interval stands in.
    """
    n = sum(map(len, by_seed))
    means = np.mean([values.mean(axis=0) for values in by_seed], axis=0)
    lows, highs = np.quantile(bootstrap(by_seed), [0.025, 0.975], axis=0)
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


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([correct[labels == label].mean() for label in np.unique(labels)]))


def balanced_difference(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> Estimate:
    """One model's balanced accuracy less another's, from whether each is right, resampling pairs within classes."""
    return balanced_mean(first.astype(float) - second, labels)


def balanced_mean(values: np.ndarray, labels: np.ndarray) -> Estimate:
    """The mean over classes of their examples' mean, resampling within classes."""
    classes = [values[labels == label] for label in np.unique(labels)]
    draws = bootstrap(classes, seed_weights=np.ones((RESAMPLES, len(classes)), dtype=np.int64))
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate(balanced_accuracy(values, labels), low, high, len(labels))


def compare_with_best(conditions: Sequence[dict[int, np.ndarray]], margin: float) -> list[Gap]:
    """Ranks methods by their worst condition. Each condition maps seeds to (example, method) shares.

    The best method is picked from the same data, so the intervals hold for all pairs of methods at once (max-t).
    """
    seeds = sorted({seed for condition in conditions for seed in condition})
    shared = resample_seeds(len(seeds))
    draws, means = [], []
    for stream, condition in enumerate(conditions):
        by_seed = [condition[seed] for seed in sorted(condition)]
        draws.append(bootstrap(by_seed, stream, shared if len(condition) == len(seeds) else None))
        means.append(np.mean([values.mean(axis=0) for values in by_seed], axis=0))
    worst, resampled = np.min(means, axis=0), np.min(draws, axis=0)
    n = round(min(effective_size(condition.values()) for condition in conditions))

    errors = resampled - worst
    pair_errors = errors[:, :, None] - errors[:, None, :]
    # One example's worth of variance keeps a pair that hardly ever disagrees from setting the critical value.
    scale = np.sqrt(np.mean(pair_errors**2, axis=0) + 1 / n**2)
    critical = np.quantile(np.abs(pair_errors / scale).max(axis=(1, 2)), 0.95)
    best = max(range(len(worst)), key=lambda method: (worst[method], np.mean(means, axis=0)[method]))
    # Never having seen two methods disagree bounds their gap no closer than Wilson's interval does.
    halves = np.maximum(critical * scale[best], wilson(0, n)[1])

    gaps = []
    for method, (gap, half) in enumerate(zip((worst[best] - worst).tolist(), halves.tolist(), strict=True)):
        low, high = max(gap - half, -1.0), min(gap + half, 1.0)
        standing: Standing = "as good" if high < margin else "worse" if low > 0 else "undecided"
        gaps.append(
            Gap(Estimate(0.0, 0.0, 0.0, n), "best") if method == best else Gap(Estimate(gap, low, high, n), standing)
        )
    return gaps
