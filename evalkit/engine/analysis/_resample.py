"""Intervals and paired tests for a figure of a whole run, such as F1, by resampling its items or clusters."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ... import stats
from ...errors import EvalkitError
from ..data._as_check import require_arguments
from ..frame._build_frame import stack
from ..store._find_runs import one_run
from ..utils.validate import require_type

Metrics = Mapping[str, Callable[[pd.DataFrame], float]]
_DRAWS = 1000
_SLOW_DRAWS = 400  # for a user's function, which is called on a frame for each
_WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Metric:
    """A share that is worked out from totals, so that resampling needs no frames.

    `tally` gives a sparse matrix with each row's part in the totals, and `combine` takes totals on the last axis.
    """

    tally: Callable[[pd.DataFrame], Any]
    combine: Callable[[Any], Any]

    def __call__(self, run: pd.DataFrame) -> float:
        return float(self.combine(self.tally(one_run(run, "run").frame).sum(axis=0)))


def checked_metrics(metrics: Metrics | None, taken: set[str]) -> Metrics:
    if not isinstance(metrics or {}, Mapping) or not all(map(callable, (metrics or {}).values())):
        raise EvalkitError("metrics maps names to functions of a run, as in {'f1': metrics.f1()}.")
    for metric in (metrics or {}).values():
        require_arguments(metric, "run")
    for name in taken.intersection(metrics or {}):
        raise EvalkitError(f"The metric {name!r} has the name of a score or column. Give it another.")
    return dict(metrics or {})


def value_of(metric: Callable[[pd.DataFrame], float], run: pd.DataFrame) -> float:
    value = metric(run)
    require_type(value, Real, "A metric, such as metrics.f1() with its brackets, must return a number")
    return float(value)


class _Units:
    """A metric on any mix of units (items or clusters), each of which has rows on one side or on two.

    Units that add the same to every total are one kind, and `counts` says how many there are of each.
    """

    def __init__(self, metric: Any, frame: pd.DataFrame, units: Any, sides: int, tally: Any = None) -> None:
        from scipy.sparse import csr_array

        self._metric, self._frame, self._units = metric, frame, units
        size = (units.max() + 1) // sides
        self.counts, self.draws, self.evidence = np.ones(size, int), _SLOW_DRAWS, math.inf
        self.dice = np.random.default_rng(0)  # the same runs always give the same verdict
        if isinstance(metric, Metric):
            rows = metric.tally(frame) if tally is None else tally
            parts = csr_array((np.ones(len(units)), (units, np.arange(len(units))))) @ rows
            marks = (parts @ self.dice.random(parts.shape[1])).reshape(sides, size)
            _, first, self.counts = np.unique(self.dice.random(sides) @ marks, return_index=True, return_counts=True)
            self._parts = parts[np.add.outer(size * np.arange(sides), first).ravel()]
            self.draws, self.evidence = _DRAWS, max(1, int(marks.any(axis=0).sum()))

    def measure(self, *weights: Any) -> Any:
        """Return the metric for each row of weights, which say how often each kind of unit is taken from each side."""
        both = np.hstack(weights)
        if isinstance(self._metric, Metric):
            return self._metric.combine(both @ self._parts)
        return np.array([value_of(self._metric, self._resampled(times[self._units])) for times in both])

    def _resampled(self, times: Any) -> pd.DataFrame:
        """Repeat the rows. Each further copy of an item gets an id of its own."""
        rows = np.repeat(np.arange(len(times)), times)
        frame = self._frame.take(rows).reset_index(drop=True).assign(run="resampled")
        copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
        if not copy.any():
            return frame
        return frame.assign(id=[f"{key}#{n}" if n else key for key, n in zip(frame["id"].tolist(), copy, strict=True)])

    def batches(self) -> Iterator[int]:
        most = max(1, _WEIGHTS_AT_ONCE // len(self.counts))
        return (min(most, self.draws - done) for done in range(0, self.draws, most))

    def bootstrap(self, figure: Callable[[Any], Any]) -> tuple[float, float, float]:
        """Return a figure of the weights, and its 95% percentile interval with the resamples' bias taken out."""
        value, total = float(figure(self.counts[None])[0]), self.counts.sum()
        drawn = np.concatenate([figure(self.dice.multinomial(total, self.counts / total, n)) for n in self.batches()])
        if math.isnan(value) or not len(drawn := drawn[np.isfinite(drawn)]):
            return value, math.nan, math.nan
        low, high = np.quantile(drawn, [0.025, 0.975]) + value - drawn.mean()
        half = stats.z_score(0.95) * float(drawn.std())  # the percentiles of so few draws are rough
        return value, min(float(low), value - half), max(float(high), value + half)


def metric_intervals(
    metric: Any, frame: pd.DataFrame, units: Any, groups: list[Any]
) -> list[tuple[float, float, float]]:
    """Return a metric and its 95% interval on each group of row positions."""
    tally, found = metric.tally(frame) if isinstance(metric, Metric) else None, []
    for rows in groups:
        part = _Units(metric, frame.take(rows), pd.factorize(units[rows])[0], 1, None if tally is None else tally[rows])
        value, low, high = part.bootstrap(part.measure)
        if tally is not None and not math.isnan(value):  # a bootstrap interval has no width when nothing failed
            least, most = stats.wilson(min(value, 1) * part.evidence, part.evidence)
            low, high = max(0, min(low, least)), min(1, max(high, most))
        found.append((value, low, high))
    return found


def paired_metric(
    metric: Any, old: pd.DataFrame, new: pd.DataFrame, units: tuple[Any, Any]
) -> tuple[float, float, stats.Paired]:
    """Return a metric before and after, with a paired bootstrap's interval and the p-value of swapping sides at random.

    `units` numbers the item or cluster of each row of the two runs, from 0 with no gaps.
    """
    size = units[0].max() + 1
    frame = stack([old.assign(run="baseline"), new.assign(run="candidate")])
    both = _Units(metric, frame, np.append(units[0], units[1] + size), 2)

    def change(kept: Any, swapped: Any) -> Any:
        return both.measure(swapped, kept) - both.measure(kept, swapped)

    difference, low, high = both.bootstrap(lambda weights: change(weights, 0 * weights))
    unseen = 1 - stats.wilson(both.evidence, both.evidence)[0] if isinstance(metric, Metric) else 0
    swaps = (both.dice.binomial(both.counts, 0.5, (n, len(both.counts))) for n in both.batches())
    by_chance = np.abs(np.concatenate([change(both.counts - swapped, swapped) for swapped in swaps]))
    as_large = int((~(by_chance < abs(difference) - 1e-12)).sum())
    p_value = (as_large + 1) / (both.draws + 1)
    if not as_large and (spread := math.sqrt((by_chance**2).mean())):  # no draw is so large: use the normal tail
        p_value = min(p_value, math.erfc(abs(difference) / spread / math.sqrt(2)))
    before = float(both.measure(both.counts[None], 0 * both.counts[None])[0])
    interval = (min(low, difference - unseen), max(high, difference + unseen))
    return before, before + difference, stats.Paired(difference, interval, p_value, new["id"].nunique())
