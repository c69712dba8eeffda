"""Intervals and tests for the same items measured twice."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._intervals import Interval, cluster_sums, mean_interval


def mcnemar(worse: float, better: float, *, mid_p: bool = True) -> float:
    """Return McNemar's two-sided p-value. The exact test (`mid_p=False`) rejects less often than it claims to."""
    from scipy.special import betainc

    fewer, more = sorted((worse, better))
    if more == 0:
        return 1.0
    at_most = float(betainc(more, fewer + 1, 0.5))
    below = float(betainc(more + 1, fewer, 0.5)) if fewer else 0.0
    return min(1.0, at_most + (below if mid_p else at_most))


@dataclass(frozen=True)
class Paired:
    """`n` counts the items, or the clusters if there are any. `worse` and `better` count those that moved."""

    difference: float
    interval: Interval
    p_value: float
    n: int = 0
    worse: float = 0.0
    better: float = 0.0


def paired(
    differences: ArrayLike,
    confidence: float = 0.95,
    *,
    unit: float = 1.0,
    clusters: ArrayLike | None = None,
    scale: float = 1,
) -> Paired:
    """Test the mean of per-item differences. On pass/fail results, that is Tango's interval and McNemar's mid-p.

    `unit` is the largest possible difference on one item: 1 for a pass rate, or 0 to use the observed range.
    `clusters` and `scale` are as in `mean_interval`.
    """
    values = np.asarray(differences, dtype=float)
    values = np.where(np.abs(values) < 1e-12, 0.0, values)
    if not len(values):
        return Paired(math.nan, (math.nan, math.nan), 1.0)
    bounds = (min(-unit, values.min()), max(unit, values.max())) if unit else None
    interval = mean_interval(values, confidence, bounds=bounds, clusters=clusters, scale=scale)
    sums, _ = cluster_sums(values, clusters)
    worse, better = as_flips(sums)
    return Paired(float(values.mean()), interval, mcnemar(worse, better), len(sums), worse, better)


def as_flips(differences: Any) -> tuple[float, float]:
    """Restate differences as counts of equal steps down and up, with the same sum and sum of squares."""
    down, up = abs(float(differences[differences < 0].sum())), float(differences[differences > 0].sum())
    step = float(differences @ differences) / (down + up) if down + up > 1e-12 else 1.0
    return down / step, up / step


def holm(p_values: ArrayLike) -> list[float]:
    """Adjust p-values by Holm's method, so that many slices or scores give no more false alarms than one."""
    raw = np.asarray(p_values, dtype=float)
    order = np.argsort(raw)
    adjusted = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    return [float(p) for p in adjusted[np.argsort(order)]]
