"""The evidence that one system has a higher pass rate than another, however often one looks."""

import math
from typing import Any

import numpy as np

from ._samples import _ODDS_RATIOS


def evidence_of_lead(leads: Any, clusters: Any) -> float:
    """Give `Samples.evidence_of_drop` for two different systems, from one's lead in pass rate on each item.

    The two are the same with one sample an item and no clusters. But different systems may differ on every item and be
    equal overall, so here repeats are averaged, and a cluster weighs as much as its items do in the pass rate.
    """
    steps = np.bincount(clusters, leads) / np.bincount(clusters).max()
    stakes = (_ODDS_RATIOS - 1) / (_ODDS_RATIOS + 1)
    ratios = np.log1p(np.outer(stakes, steps[steps != 0]))
    return float(np.logaddexp.reduce(ratios.sum(axis=1))) - math.log(len(_ODDS_RATIOS))
