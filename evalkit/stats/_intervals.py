"""Intervals for one rate, mean or ratio."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import EvalkitError

Interval = tuple[float, float]


def z_score(confidence: float) -> float:
    require_chance(confidence=confidence)
    return NormalDist().inv_cdf((1 + confidence) / 2)


def t_score(confidence: float, degrees: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + confidence) / 2))


def require_chance(**chances: float) -> None:
    """Refuse a confidence, a power or a difference of 0 or 1, which no number of items could give."""
    for name, chance in chances.items():
        if not 0 < chance < 1:
            raise EvalkitError(f"{name} must be a share between 0 and 1 (5% is 0.05), not {chance!r}.")


def wilson(passed: float, n: float, confidence: float = 0.95) -> Interval:
    """Return Wilson's interval for a pass rate. With no trials it is (0, 1)."""
    if not 0 <= passed <= n:
        raise EvalkitError(f"{passed} passes out of {n} is not possible.")
    z2 = z_score(confidence) ** 2
    if n == 0:
        return 0.0, 1.0
    centre, half = (passed + z2 / 2) / (n + z2), math.sqrt(z2 * (passed * (n - passed) / n + z2 / 4)) / (n + z2)
    return 0.0 if passed == 0 else centre - half, 1.0 if passed == n else centre + half


def mean_interval(
    values: ArrayLike,
    confidence: float = 0.95,
    *,
    bounds: Interval | None = None,
    clusters: ArrayLike | None = None,
    scale: float = 1,
) -> Interval:
    """Return an interval for a mean that allows for skew, and for values as far out as `bounds` that were not yet seen.

    It is the score interval of a multinomial: Wilson's on 0 and 1, and Tango's on −1, 0 and 1. On other values it is
    never narrower than Student's. Values with the same label in `clusters` count as one. `scale` gives the
    interval for a sample that many times as large.
    """
    sums, sizes = cluster_sums(values, clusters)
    if not len(sums):
        return bounds or (math.nan, math.nan)
    seen, which = np.unique(sums / sizes, return_inverse=True)
    shares, n = np.bincount(which, sizes) / sizes.sum(), effective_count(sizes) * scale
    least, most = bounds or (seen[0], seen[-1])
    reach = z_score(confidence) ** 2 / n
    low, high = _lower_bound(seen, shares, least, reach), -_lower_bound(-seen, shares, -most, reach)
    if bounds and np.isin(seen, (least, 0, most)).all():
        return low, high
    mean = float(shares @ seen)
    half = t_score(confidence, n - 1) * math.sqrt(shares @ (seen - mean) ** 2 / (n - 1)) if n > 1 else math.inf
    least, most = bounds or (-math.inf, math.inf)
    return max(least, min(low, mean - half)), min(most, max(high, mean + half))


def tango(worse: float, better: float, n: float, confidence: float = 0.95) -> Interval:
    """Return Tango's score interval for (better − worse) / n, where the two counts are the pairs that disagree."""
    z = z_score(confidence)
    if n == 0:
        return -1.0, 1.0
    steps, shares = np.array([-1, 0, 1]), np.array([worse, n - worse - better, better]) / n
    return _lower_bound(steps, shares, -1, z**2 / n), -_lower_bound(-steps, shares, -1, z**2 / n)


def _lower_bound(seen: Any, shares: Any, least: float, reach: float) -> float:
    """Find the least mean that the score test accepts, where `reach` is z² / n.

    The likeliest distribution with a lower mean m weighs each value by 1 / (1 + λ (value − m)), and puts any weight that
    is left over on `least`. The test's statistic is then n λ (mean − m), so m is refused if λ exceeds `tilt`.
    """
    mean = float(shares @ seen)
    refused, accepted = float(least), mean
    for _ in range(36):
        middle = (refused + accepted) / 2
        if middle >= mean:
            break
        tilt, gaps = reach / (mean - middle), seen - middle
        if tilt * (middle - least) < 1 and shares @ (gaps / (1 + tilt * gaps)) > 0:
            refused = middle
        else:
            accepted = middle
    return refused


def cluster_sums(values: ArrayLike, clusters: ArrayLike | None) -> tuple[Any, Any]:
    """Return each cluster's total and size. With no clusters, each value is its own."""
    values = np.asarray(values, dtype=float)
    if clusters is None:
        return values, np.ones(len(values))
    codes = np.unique(clusters, return_inverse=True)[1]
    return np.bincount(codes, values), np.bincount(codes)


def effective_count(sizes: Any) -> float:
    """Return Kish's effective sample size for clusters of these sizes."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def ratio(tops: ArrayLike, bottoms: ArrayLike, confidence: float = 0.95) -> tuple[float, float, float]:
    """Divide one total by another, with a t interval from each item's part in both. An unknown part makes it NaN."""
    tops, bottoms = np.asarray(tops, dtype=float), np.asarray(bottoms, dtype=float)
    if not bottoms.sum() > 0:
        return math.nan, math.nan, math.nan
    mean, n = float(tops.sum() / bottoms.sum()), len(tops)
    if n == 1 or math.isnan(mean):
        return mean, math.nan, math.nan
    error = np.std(tops - mean * bottoms, ddof=1) * math.sqrt(n) / bottoms.sum()
    half = float(t_score(confidence, n - 1) * error)
    return mean, max(0.0, mean - half), mean + half
