"""Permutation tests, which stay valid however skewed the values are.

Each gives a one-sided mid-p. The draws are seeded, so the same values always give the same result.
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

_DRAWS = 2000
_MOST_SHUFFLED = 2000  # values; the items that vary least are summed as one normal term


def p_of_lower_score(before: Any, after: Any) -> float:
    """Test whether a score fell, by shuffling within each item. The tables have a row an item, and NaN for no sample."""
    both, taken = np.hstack([before, after]), np.isfinite(after).sum(axis=1)
    sizes = np.isfinite(both).sum(axis=1)
    if not (paired := (taken > 0) & (taken < sizes)).any():
        return 0.5
    both, taken, sizes = both[paired], taken[paired], sizes[paired]
    both = both - np.nanmin(both, axis=1, keepdims=True)  # an item that never varies is then exactly 0
    both -= np.nanmean(both, axis=1, keepdims=True)
    seen = float(np.nansum(both[:, before.shape[1] :]))
    variances = np.nanmean(both**2, axis=1) * taken * (sizes - taken) / (sizes - 1)
    if not (spread := math.sqrt(variances.sum())):
        return 0.5
    if seen > -spread:  # far from significant, so a normal approximation is enough
        return float(ndtr(seen / spread))
    dice, order = np.random.default_rng(0), np.argsort(-variances)
    shuffled, rest = np.split(order[variances[order] > 0], [max(1, _MOST_SHUFFLED // both.shape[1])])
    sums = dice.normal(0, math.sqrt(variances[rest].sum()), _DRAWS)
    for item in shuffled:
        values = np.tile(both[item][np.isfinite(both[item])], (_DRAWS, 1))
        sums += dice.permuted(values, axis=1)[:, : taken[item]].sum(axis=1)
    return _share_below(sums / spread, seen / spread)


def p_of_lower_group(usual: Any, group: Any) -> float:
    """Test whether a group's values are lower than the usual ones. There are few distinct values, such as pass rates."""
    values, counts = np.unique(np.append(usual, group), return_counts=True)
    if len(values) == 1:
        return 0.5
    sums = np.random.default_rng(0).multivariate_hypergeometric(counts, len(group), _DRAWS) @ values
    spread = sums.std() or 1
    return _share_below((sums - sums.mean()) / spread, (group.sum() - sums.mean()) / spread)


def _share_below(drawn: Any, seen: float) -> float:
    """Return the mid-p of a standardised sum. If no draw is that low, use the normal tail."""
    share = float((drawn < seen - 1e-9).mean() + (drawn <= seen + 1e-9).mean()) / 2
    return share or min(1 / _DRAWS, float(ndtr(seen)))
