"""The true pass rate behind an imperfect judge's verdicts."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._intervals import Interval

_DRAWS = 20_000


def _confusion(judged: ArrayLike, labels: ArrayLike) -> NDArray[np.float64]:
    """Count good and bad answers (rows) that the judge passed and failed (columns). A label of 0.5 is half of each."""
    verdicts, truth = np.asarray(judged, dtype=float), np.asarray(labels, dtype=float)
    return np.asarray(np.inner([truth, 1 - truth], [verdicts, 1 - verdicts]))


def corrected_rate(
    judged: ArrayLike, judged_subset: ArrayLike, labels: ArrayLike, *, worth: tuple[float, float] = (1, 1)
) -> tuple[float, Interval]:
    """Estimate the true pass rate, with a 95% interval, from labels on a subset drawn at random or by verdict.

    The rate among judge-pass and among judge-fail each get a Beta(½, ½) prior, and are weighted by the judge's shares.
    `worth` is the weight of one verdict and of one label, which is under 1 where answers come in clusters.
    """
    from scipy.special import betaincinv

    verdicts, counts = np.asarray(judged, dtype=bool), _confusion(judged_subset, labels) * worth[1]
    sizes, passes = counts.sum(axis=0), counts[0]
    rates = (passes + 0.5) / (sizes + 1)
    shares = np.array([verdicts.mean(), 1 - verdicts.mean()])
    mean = float(shares @ rates)
    variance = shares**2 @ (rates * (1 - rates) / (sizes + 2))
    variance += np.ptp(rates) ** 2 * shares.prod() / (len(verdicts) * worth[0])
    strength = max(mean * (1 - mean) / variance - 1, 1)
    low, high = betaincinv(mean * strength, (1 - mean) * strength, [0.025, 0.975])
    return mean, (0.0 if not passes.any() else float(low), 1.0 if (passes == sizes).all() else float(high))


def rogan_gladen(
    judged: ArrayLike,
    judged_subset: ArrayLike,
    labels: ArrayLike,
    *,
    drawn_from: ArrayLike | None = None,
    worth: tuple[float, float] = (1, 1),
) -> tuple[float, Interval]:
    """Estimate the true pass rate from how often the judge passes good and bad answers, with a 95% interval.

    This holds for a subset drawn at random or by label, even from other traffic. For one drawn by verdict, `drawn_from`
    gives the verdicts that it was drawn from. Each share gets a Beta(½, ½) prior, and the estimate is the median of seeded
    draws. It is NaN if the labels do not show a judge that passes more good answers than bad ones.
    `worth` is as in `corrected_rate`.
    """
    dice, counts = np.random.default_rng(0), _confusion(judged_subset, labels) * worth[1]

    def draw(yes: float, no: float) -> NDArray[np.float64]:
        return dice.beta(yes + 0.5, no + 0.5, _DRAWS)

    def pass_share(verdicts: ArrayLike) -> NDArray[np.float64]:
        passed = int(np.count_nonzero(verdicts))
        return draw(passed * worth[0], (np.size(verdicts) - passed) * worth[0])

    if counts[0, 0] * counts[1, 1] <= counts[0, 1] * counts[1, 0]:
        return math.nan, (math.nan, math.nan)
    if drawn_from is None:
        passes_good, passes_bad = draw(*counts[0]), draw(*counts[1])
    else:
        share, good_if_passed, good_if_failed = pass_share(drawn_from), draw(*counts[:, 0]), draw(*counts[:, 1])
        good = share * good_if_passed + (1 - share) * good_if_failed
        passes_good, passes_bad = share * good_if_passed / good, share * (1 - good_if_passed) / (1 - good)
    tells = passes_good > passes_bad  # a draw in which the judge is no better than chance widens both ends
    rates = np.clip((pass_share(judged) - passes_bad) / (passes_good - passes_bad), 0, 1)
    low, high = np.quantile(np.where(tells, rates, 0), 0.025), np.quantile(np.where(tells, rates, 1), 0.975)
    return float(np.median(rates[tells])), (float(low), float(high))
