"""95% confidence intervals. Values come as one array for each training seed, with a row for each example."""

from collections.abc import Callable, Iterable, Sequence
from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

RESAMPLES = 2000
_LOWER_QUANTILE = 0.025
_UPPER_QUANTILE = 0.975
Z = float(ndtri(_UPPER_QUANTILE))  # 1.96, the normal distribution's quantile
_MAX_BLOCK_ENTRIES = 2**21  # of the (resample, example) counts that the bootstrap holds at once
_EXAMPLES_PER_DEGREE = 4  # of freedom


class Estimate(NamedTuple):
    """A value, the ends of its confidence interval, and the number of examples behind it."""

    value: float
    low: float
    high: float
    n: int


def bootstrap(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Returns (resample, ...) bootstrap draws of the mean over the parts of each part's mean.

    A part is a stratum, such as a seed or a class, and has a row for each example. Rows are resampled whole, within
    their part. The draws are the same in every call.
    """
    rng = np.random.default_rng(0)
    total = np.zeros((RESAMPLES, *parts[0].shape[1:]))
    for values in parts:
        n = len(values)
        counts: np.ndarray = np.ones(n, dtype=np.int64)
        if values.size == n:  # drawing among the distinct values is the same, and far quicker for hits and misses
            values, counts = np.unique(values, axis=0, return_counts=True)
        block_count = RESAMPLES * len(values) // _MAX_BLOCK_ENTRIES + 1
        for block in np.array_split(np.arange(RESAMPLES), block_count):
            times_drawn = rng.multinomial(n, counts / n, size=len(block))
            total[block] += times_drawn @ values / n
    return total / len(parts)


def t_quantile(risk: float, seeds: int) -> float:
    """Returns the one-sided critical value of Student's t for a mean over so many seeds. `risk` is the test's alpha."""
    return float(-stdtrit(seeds - 1, risk))


def effective_size(by_seed: Iterable[np.ndarray]) -> float:
    """Returns the effective sample size of a mean that weighs the seeds alike. With equal sizes, that is their sum."""
    sizes = [len(values) for values in by_seed]
    return len(sizes) * float(harmonic_mean(sizes))


def wilson(share: float, n: float) -> tuple[float, float]:
    """Returns Wilson's interval for a share of `n` trials. Unlike SciPy's, it takes an effective, fractional `n`."""
    denominator = 1 + Z**2 / n
    centre = (share + Z**2 / (2 * n)) / denominator
    half_width = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / denominator
    low = max(centre - half_width, 0)
    high = min(centre + half_width, 1)
    return float(min(low, share)), float(max(high, share))  # rounding must not push the share outside


def share_of(hits: np.ndarray) -> Estimate:
    """Returns the share of true values, with Wilson's interval."""
    share = float(hits.mean())
    low, high = wilson(share, len(hits))
    return Estimate(share, low, high, len(hits))


def difference_of_shares(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Returns the share of true values in one independent sample less that in another, with Newcombe's interval.

    That interval stays wide on a handful of trials, where a bootstrap would not.
    """
    first_share = share_of(first)
    second_share = share_of(second)
    difference = first_share.value - second_share.value
    below = np.hypot(first_share.value - first_share.low, second_share.high - second_share.value)
    above = np.hypot(first_share.high - first_share.value, second_share.value - second_share.low)
    return Estimate(difference, float(difference - below), float(difference + above), min(len(first), len(second)))


def estimate_columns(by_seed: Sequence[np.ndarray], shares: bool = False) -> list[Estimate]:
    """Returns the mean of each column of (example, column) arrays, with a percentile bootstrap interval.

    With several seeds, the interval is widened to hold the t interval over the seeds. `shares` says that the values lie
    from 0 to 1. Where those are all 0 or all 1, the bootstrap has no width, and Wilson's interval stands in.
    """
    seeds = len(by_seed)
    n = sum(len(values) for values in by_seed)
    seed_means = [values.mean(axis=0) for values in by_seed]
    means = np.mean(seed_means, axis=0)
    lows, highs = np.quantile(bootstrap(by_seed), [_LOWER_QUANTILE, _UPPER_QUANTILE], axis=0)
    if seeds > 1:
        deviations = np.std(seed_means, axis=0, ddof=1)
        half_widths = t_quantile(_LOWER_QUANTILE, seeds) * deviations / np.sqrt(seeds)
        lows = np.minimum(lows, means - half_widths)
        highs = np.maximum(highs, means + half_widths)
        if shares:
            lows = lows.clip(min=0)
            highs = highs.clip(max=1)

    estimates = []
    for mean, low, high in zip(means.tolist(), lows.tolist(), highs.tolist(), strict=True):
        if shares and mean in (0, 1):
            low, high = wilson(mean, effective_size(by_seed))
        estimates.append(Estimate(mean, min(low, mean), max(high, mean), n))
    return estimates


def estimate_derived(values: np.ndarray, derive: Callable[[np.ndarray], np.ndarray]) -> Estimate | None:
    """Returns a statistic that is a function of the means of (example, ...) values, with a bootstrap interval.

    `derive` takes (resample, ...) means, and gives a value or NaN for each resample. Returns None if there are no
    examples, or if the statistic is not defined on them.
    """
    n = len(values)
    if n == 0:
        return None
    value = _statistic_of_means(values, derive)
    if np.isnan(value):
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        flat_means = bootstrap([values.reshape(n, -1)])
        draws = derive(flat_means.reshape(-1, *values.shape[1:]))
    low, high = np.nanquantile(draws, [_LOWER_QUANTILE, _UPPER_QUANTILE]).tolist()
    return Estimate(value, min(low, value), max(high, value), n)


def _statistic_of_means(values: np.ndarray, derive: Callable[[np.ndarray], np.ndarray]) -> float:
    """Applies `derive`, which takes a stack of resamples' means, to the means of the examples as they are."""
    with np.errstate(divide="ignore", invalid="ignore"):
        means = values.mean(axis=0)
        return float(derive(means[None])[0])


def over_seeds(
    pooled: Estimate | None, by_seed: Sequence[np.ndarray], derive: Callable[[np.ndarray], np.ndarray]
) -> Estimate | None:
    """Widens what `estimate_derived` gave for all seeds together, to hold the t interval of the seeds' own values."""
    if pooled is None:
        return None
    seed_values = [_statistic_of_means(values, derive) for values in by_seed if len(values)]
    return widened(pooled, seed_values)


def widened(pooled: Estimate, by_seed: Sequence[float], least: float = -np.inf, most: float = np.inf) -> Estimate:
    """Widens an interval to hold the t interval that the seeds' values give, and clips it to `least` and `most`.

    With fewer than two finite values, the estimate is returned unchanged.
    """
    finite_values = [value for value in by_seed if np.isfinite(value)]
    seeds = len(finite_values)
    if seeds < 2:
        return pooled
    deviation = float(np.std(finite_values, ddof=1))
    half_width = t_quantile(_LOWER_QUANTILE, seeds) * deviation / seeds**0.5
    low = min(pooled.low, pooled.value - half_width)
    high = max(pooled.high, pooled.value + half_width)
    return pooled._replace(low=max(low, least), high=min(high, most))


def jointly(estimate: Estimate, claims: int) -> Estimate:
    """Stretches a 95% interval so that this many such intervals hold together 95% of the time, by Bonferroni's rule.

    So far out, an estimated variance makes the tails heavier than normal ones. Those of a t distribution stand in.
    """
    stretch = t_quantile(0.025 / max(claims, 1), max(estimate.n // _EXAMPLES_PER_DEGREE, 2)) / Z
    low = estimate.value - stretch * (estimate.value - estimate.low)
    high = estimate.value + stretch * (estimate.high - estimate.value)
    return estimate._replace(low=low, high=high)


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> float:
    """Returns the mean over classes of the share of their examples that are correct.

    Unlike scikit-learn's, it takes a value for each example and not a prediction, so it also averages differences.
    """
    class_means = [correct[labels == label].mean() for label in np.unique(labels)]
    return float(np.mean(class_means))


def balanced_difference(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> Estimate:
    """Returns one model's balanced accuracy less another's, from whether each is right on each example.

    The interval resamples pairs within classes.
    """
    return balanced_mean(first.astype(float) - second, labels)


def balanced_mean(values: np.ndarray, labels: np.ndarray) -> Estimate:
    """Returns the mean over classes of their examples' mean, with a bootstrap that resamples within classes."""
    values_by_class = [values[labels == label] for label in np.unique(labels)]
    draws = bootstrap(values_by_class)
    low, high = np.quantile(draws, [_LOWER_QUANTILE, _UPPER_QUANTILE]).tolist()
    return Estimate(balanced_accuracy(values, labels), low, high, len(labels))
