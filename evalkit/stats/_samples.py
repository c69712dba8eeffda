"""Exact tests for items that were each asked several times, before and after a change."""

import functools
import itertools
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

_ODDS_RATIOS = np.array([1.5, 2, 3, 5, 8, 15, 40])  # the sizes of drop that the sequential tests average over


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays with an entry for each item: its passes and samples on each side, and perhaps its cluster's number.

    If nothing changed, an item's results are exchangeable, so its failures split between the sides hypergeometrically.
    """

    passed_before: Any
    before: Any
    passed_after: Any
    after: Any
    clusters: Any = None

    @classmethod
    def of(cls, before: Any, after: Any, clusters: Any = None) -> "Samples":
        """Count two tables with a row for each item, which hold 1 for a pass, 0 for a failure and NaN for no sample."""
        passed_before, passed_after = (before == 1).sum(axis=1), (after == 1).sum(axis=1)
        return cls(passed_before, (before >= 0).sum(axis=1), passed_after, (after >= 0).sum(axis=1), clusters)

    @property
    def differences(self) -> Any:
        return self.passed_after / self.after - self.passed_before / self.before

    @property
    def failed_after(self) -> Any:
        return self.after - self.passed_after

    @functools.cached_property
    def _splits(self) -> tuple[Any, Any]:
        """Group items with equal counts. Return each item's group, and each group's hypergeometric probabilities."""
        failed = self.before - self.passed_before + self.failed_after
        base = int((self.before + self.after).max(initial=0)) + 1
        _, first, kinds = np.unique((self.before * base + self.after) * base + failed, True, True)
        log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, base))))

        def log_ways(n: Any, k: Any) -> Any:
            inside = np.clip(k, 0, n)
            return np.where(k == inside, log_factorial[n] - log_factorial[inside] - log_factorial[n - inside], -np.inf)

        old, new, total = (values[first, None] for values in (self.before, self.after, failed))
        counts = np.arange(self.after.max(initial=0) + 1)
        return kinds, np.exp(log_ways(new, counts) + log_ways(old, total - counts) - log_ways(old + new, total))

    def p_of_drop(self) -> float:
        """Return the one-sided mid-p for the candidate's total number of failures."""
        kinds, chances = self._splits
        size = 1 << int(self.after.sum()).bit_length()
        spectrum = np.ones(size // 2 + 1, complex)
        for row, items in zip(chances, np.bincount(kinds), strict=True):
            spectrum *= np.fft.rfft(row, size) ** items
        tail = np.fft.irfft(spectrum, size)[self.failed_after.sum() :]
        return float(np.clip(tail.sum() - tail[0] / 2, 0, 1))

    def largest_drop(self, confidence: float) -> float:
        """Return an upper confidence bound on the fall in these items' pass rate.

        A real fall would add variance of its own, so that is added to the variance of the samples.
        """
        total, weights = self.before + self.after, 1 / self.before + 1 / self.after
        passed, z_squared = self.passed_before + self.passed_after, NormalDist().inv_cdf(confidence) ** 2
        variance = (passed * (total - passed) / (total * (total - 1)) * weights).mean() / len(total)
        seen, reach = -self.differences.mean(), z_squared * (1 / self.after).mean() / len(total)
        spread = math.sqrt(reach**2 / 4 + reach * max(seen, 0) + z_squared * variance)
        return float(np.clip(seen + reach / 2 + spread, 0, 1))

    def p_of_item_drops(self) -> Any:
        """Return each item's Fisher p-value, adjusted for testing all the items.

        The adjustment counts only items that could reach so small a p-value, so items that never vary cost no power.
        """
        kinds, chances = self._splits
        tails = np.minimum(chances[:, ::-1].cumsum(axis=1)[:, ::-1], 1)
        seen, which = np.unique(tails[kinds, self.failed_after], return_inverse=True)
        as_small = (np.where(tails <= p * (1 + 1e-9), tails, 0).max(axis=1) for p in seen)
        items = np.bincount(kinds)
        return np.array([1 - np.prod((1 - each) ** items) for each in as_small])[which]

    def evidence_of_drop(self) -> float:
        """Return the log likelihood ratio for higher odds of failing, mixed over several sizes of drop.

        With no drop, the chance that it ever reaches log(1 / alpha) is at most alpha, however often it is read. A
        cluster adds the mean of its items' ratios, which keeps that bound however they depend on each other.
        """
        kinds, chances = self._splits
        log_odds = np.log(_ODDS_RATIOS)[:, None]
        with np.errstate(divide="ignore"):
            expected = np.logaddexp.reduce(np.log(chances) + log_odds[..., None] * np.arange(chances.shape[1]), axis=2)
            ratios = log_odds * self.failed_after - expected[:, kinds]
            if self.clusters is not None:
                codes = np.unique(self.clusters, return_inverse=True)[1]
                ratios = np.log([np.bincount(codes, np.exp(row)) / np.bincount(codes) for row in ratios])
        return _mixed(ratios)


def evidence_of_lead(leads: Any, clusters: Any) -> float:
    """Return `Samples.evidence_of_drop` for two different systems, from one's lead in pass rate on each item.

    The two are equal with one sample an item and no clusters. But different systems may differ on every item and be
    equal overall, so here repeats are averaged, and a cluster weighs as much as its items do in the pass rate.
    """
    steps = np.bincount(clusters, leads) / np.bincount(clusters).max()
    stakes = (_ODDS_RATIOS - 1) / (_ODDS_RATIOS + 1)
    return _mixed(np.log1p(np.outer(stakes, steps[steps != 0])))


def _mixed(log_ratios: Any) -> float:
    """Multiply each row's likelihood ratios, average the rows (one for each odds ratio), and return the log."""
    return float(np.logaddexp.reduce(log_ratios.sum(axis=1))) - math.log(len(_ODDS_RATIOS))


@functools.cache
def failures_to_confirm(passed: int, samples: int, alpha: float) -> int:
    """Count the failures in a row needed to show, at level alpha, that an item with this baseline has broken."""

    def log_chance(failures: int) -> float:
        rate = passed / (samples + failures)  # the rate at which the chance is greatest
        ways = math.log(math.comb(samples, passed))
        return ways + passed * math.log(rate) + (samples - passed + failures) * math.log1p(-rate)

    return next(failures for failures in itertools.count(1) if log_chance(failures) <= math.log(alpha))
