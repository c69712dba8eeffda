"""Intervals, paired tests and sample sizes: numbers in, numbers out."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import EvalkitError

Interval = tuple[float, float]
MAX_ITEMS = 10**9


def _z(confidence: float) -> float:
    _require_share(confidence=confidence, open_ended=True)
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _require_share(*, open_ended: bool = False, **shares: float) -> None:
    for name, share in shares.items():
        if not (0 < share < 1 if open_ended else 0 <= share <= 1):
            raise EvalkitError(f"{name} must be a share between 0 and 1 (5% is 0.05), not {share!r}.")


def wilson(passed: float, n: float, confidence: float = 0.95) -> Interval:
    """Wilson's interval for a pass rate. With no trials it is (0, 1)."""
    if not 0 <= passed <= n:
        raise EvalkitError(f"{passed} passes out of {n} is not possible.")
    z2 = _z(confidence) ** 2
    if n == 0:
        return 0.0, 1.0
    centre, half = (passed + z2 / 2) / (n + z2), math.sqrt(z2 * (passed * (n - passed) / n + z2 / 4)) / (n + z2)
    return 0.0 if passed == 0 else centre - half, 1.0 if passed == n else centre + half


def tango(worse: float, better: float, n: float, confidence: float = 0.95) -> Interval:
    """Tango's score interval for (better − worse) / n, where the two counts are the pairs that disagree."""
    z = _z(confidence)
    if n == 0:
        return -1.0, 1.0

    def rejects(delta: float) -> bool:
        linear = -worse - better + (2 * n - better + worse) * delta
        root = math.sqrt(max(0.0, linear**2 + 8 * n * worse * delta * (1 - delta)))
        variance = n * ((root - linear) / (2 * n) + delta * (1 - delta))
        return abs(better - worse - n * delta) > z * math.sqrt(max(0.0, variance))

    def bound(outside: float) -> float:
        inside = (better - worse) / n
        for _ in range(45):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if rejects(middle) else (middle, outside)
        return outside

    return bound(-1.0), bound(1.0)


def mcnemar(worse: float, better: float, *, mid_p: bool = True) -> float:
    """McNemar's two-sided p-value. The exact test (`mid_p=False`) rejects less often than it claims to."""
    from scipy.special import betainc

    fewer, more = sorted((worse, better))
    if more == 0:
        return 1.0
    at_most = float(betainc(more, fewer + 1, 0.5))
    below = float(betainc(more + 1, fewer, 0.5)) if fewer else 0.0
    return min(1.0, at_most + (below if mid_p else at_most))


@dataclass(frozen=True)
class Paired:
    difference: float
    interval: Interval
    p_value: float
    n: int = 0
    worse: float = 0.0
    better: float = 0.0


def paired(differences: ArrayLike, confidence: float = 0.95, *, unit: float = 1.0) -> Paired:
    """The mean of per-item differences, with Tango's interval and McNemar's mid-p.

    Differences other than −1, 0 and 1 (from repeats, scores or costs) are first restated as counts of equal steps
    with the same mean and variance. That keeps the coverage when few items moved, where a t interval loses it.
    `unit` is the most that an item can move, if known: one such step is mixed in, for the items not yet seen to move.
    """
    values = np.asarray(differences, dtype=float)
    values = np.where(np.abs(values) < 1e-12, 0.0, values)
    if not len(values):
        return Paired(math.nan, (math.nan, math.nan), 1.0)
    down, up = float(-values[values < 0].sum()), float(values[values > 0].sum())
    if not down + up + unit:
        return Paired(0.0, (0.0, 0.0), 1.0, len(values))
    step = (float(values @ values) + unit**2) / (down + up + unit)
    n, worse, better = len(values), down / step, up / step
    low, high = tango(worse, better, n, confidence)
    return Paired((up - down) / n, (low * step, high * step), mcnemar(worse, better), n, worse, better)


def fisher_drop(passed_before: int, n_before: int, passed_after: int, n_after: int) -> float:
    """Fisher's one-sided p-value for one item that passed less often in its second set of repeats."""
    passes = passed_before + passed_after
    ways = sum(math.comb(n_after, few) * math.comb(n_before, passes - few) for few in range(passed_after + 1))
    return ways / math.comb(n_before + n_after, passes)


def holm(p_values: ArrayLike) -> list[float]:
    """Holm's adjustment: looking at many slices or scores then gives no more false alarms than looking at one."""
    raw = np.asarray(p_values, dtype=float)
    order = np.argsort(raw)
    adjusted = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    return [float(p) for p in adjusted[np.argsort(order)]]


def evidence_of_drop(worse: int, better: int) -> float:
    """The log likelihood ratio for "pairs that disagree lean worse", mixed over a uniform prior on (½, 1).

    With no drop, the ratio ever reaches 1 / alpha with a chance of at most alpha, however often one looks.
    """
    from scipy.special import betainc, betaln

    upper_half = max(float(betainc(better + 1, worse + 1, 0.5)), 1e-300)
    return (worse + better + 1) * math.log(2) + float(betaln(worse + 1, better + 1)) + math.log(upper_half)


def chance_to_see(difference: float, n: float, *, noise: float = 0.05, confidence: float = 0.95) -> float:
    """The chance that `compare` calls a real change of this size on n items.

    `noise` is the share of items that flip between two runs of an unchanged system.
    """
    change = abs(difference)
    _require_share(difference=change, noise=noise)
    flipping, z = min(1.0, change + noise), _z(confidence)
    if not flipping or n < 1:
        return 0.0
    reach = 6 * math.sqrt(n * flipping * (1 - flipping)) + 6
    flips = np.arange(max(0, int(n * flipping - reach)), min(int(n), n * flipping + reach) + 1, 1 + int(reach) // 100)
    critical = np.floor((flips - z * np.sqrt(flips)) / 2) + 1  # the most flips the other way that mid-p still rejects
    for _ in range(3):
        critical -= _at_most(critical, flips, 0.5) + _at_most(critical - 1, flips, 0.5) >= 1 - confidence
    seen = _at_most(critical, flips, (flipping - change) / (2 * flipping))
    return float(np.average(seen, weights=_at_most(flips, int(n), flipping) - _at_most(flips - 1, int(n), flipping)))


def _at_most(successes: Any, trials: Any, chance: float) -> Any:
    """The binomial distribution, without the half second that scipy.stats takes to load."""
    from scipy.special import betainc

    inside = betainc(np.maximum(trials - successes, 1), np.maximum(successes + 1, 1), 1 - chance)
    return np.where(successes < 0, 0.0, np.where(successes >= trials, 1.0, inside))


def items_needed(difference: float, *, noise: float = 0.05, power: float = 0.8, confidence: float = 0.95) -> int:
    """How many items it takes to see a change of this size with the chance `power`."""
    _require_share(power=power, difference=abs(difference), open_ended=True)
    too_few, enough = 0, 8
    while chance_to_see(difference, enough, noise=noise, confidence=confidence) < power:
        too_few, enough = enough, enough * 2
        if enough > MAX_ITEMS:
            raise EvalkitError(f"A difference of {difference:g} would take more than {MAX_ITEMS:,} items.")
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if chance_to_see(difference, middle, noise=noise, confidence=confidence) < power:
            too_few = middle
        else:
            enough = middle
    return enough


def smallest_difference(n: int, *, noise: float = 0.05, power: float = 0.8, confidence: float = 0.95) -> float:
    """The smallest change that n items show with the chance `power`, or NaN if they are too few to show any."""
    _require_share(power=power, open_ended=True)
    too_small, enough = 0.0, 1.0
    if chance_to_see(enough, n, noise=noise, confidence=confidence) < power:
        return math.nan
    for _ in range(20):
        middle = (too_small + enough) / 2
        if chance_to_see(middle, n, noise=noise, confidence=confidence) < power:
            too_small = middle
        else:
            enough = middle
    return enough


def kappa(first: ArrayLike, second: ArrayLike) -> float:
    """Cohen's kappa for two boolean ratings. It is NaN when both always give the same single answer."""
    a, b = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    by_chance = float(a.mean() * b.mean() + (1 - a.mean()) * (1 - b.mean()))
    return math.nan if by_chance == 1 else (float((a == b).mean()) - by_chance) / (1 - by_chance)


def corrected_rate(judged: ArrayLike, judged_subset: ArrayLike, labels: ArrayLike) -> tuple[float, Interval]:
    """The true pass rate behind a judge's verdicts, from a person's labels on a random subset, with a 95% interval.

    The rate among judge-pass and among judge-fail each get a Beta(½, ½) prior, and are weighted by the judge's shares.
    """
    from scipy.special import betaincinv

    verdicts, subset, truth = (np.asarray(values, dtype=bool) for values in (judged, judged_subset, labels))
    sizes = np.array([subset.sum(), (~subset).sum()])
    passes = np.array([truth[subset].sum(), truth[~subset].sum()])
    rates = (passes + 0.5) / (sizes + 1)
    shares = np.array([verdicts.mean(), 1 - verdicts.mean()])
    mean = float(shares @ rates)
    variance = shares**2 @ (rates * (1 - rates) / (sizes + 2)) + np.ptp(rates) ** 2 * shares.prod() / len(verdicts)
    strength = max(mean * (1 - mean) / variance - 1, 1)
    low, high = betaincinv(mean * strength, (1 - mean) * strength, [0.025, 0.975])
    return mean, (0.0 if not passes.any() else float(low), 1.0 if (passes == sizes).all() else float(high))
