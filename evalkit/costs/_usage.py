"""Where a run's money goes, how long its answers take, and what a month of them would cost."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import stats
from ..engine.analysis._summarize import cost_column, latency_quantiles, unanswered
from ..engine.frame._run import Run
from ..engine.store._find_runs import Runs
from ..engine.utils.validate import require_between
from ._inputs import named_runs
from ._reprice import priced_parts

DAYS_IN_MONTH = 30


def breakdown(runs: Runs) -> pd.DataFrame:
    """Split each run's dollars: input, cached_input, output, reasoning, other, judge and total.

    A row's recorded cost is shared out as its tokens and price say, and `other` is what cannot be. `unpriced` counts
    the rows of unknown cost, and one such row makes the total NaN.
    """
    rows = []
    for name, frame in named_runs(runs).items():
        cost, judge, parts = cost_column(frame, "cost"), _judge_cost(frame), priced_parts(frame)
        first_try = frame.get("first_try_cost", 0.0)
        parts = parts.mul((cost - first_try) / parts.sum(axis=1, skipna=False), axis=0)
        parts["other"] = cost.where(parts["input"].isna(), first_try)
        amounts = {str(part): math.nan if cost.hasnans else parts[part].sum() for part in parts}
        amounts |= {"judge": judge.sum(skipna=False), "total": (cost + judge).sum(skipna=False)}
        counts = {"answers": int((~unanswered(frame)).sum()), "unpriced": int((cost + judge).isna().sum())}
        rows.append({"run": name, **amounts, **counts})
    return pd.DataFrame(rows)


def latency(runs: Runs, *, percentiles: Sequence[float] = (50, 90, 95, 99)) -> pd.DataFrame:
    """Return each run's latency percentiles in seconds, over its `timed` rows.

    A call that gave no answer counts as slower than any that did, so a percentile that reaches those is infinite.
    """
    for percentile in percentiles:
        require_between(0, 100, percentile=percentile)
    rows = []
    for name, frame in named_runs(runs).items():
        counts = {"n": len(frame), "timed": int(frame["latency_s"].count()), "unanswered": int(unanswered(frame).sum())}
        seconds = latency_quantiles(frame, [percentile / 100 for percentile in percentiles])
        rows.append({"run": name, **counts, **{f"p{p:g}_s": s for p, s in zip(percentiles, seconds, strict=True)}})
    return pd.DataFrame(rows)


def monthly(runs: Runs, *, per_day: float, days: float = DAYS_IN_MONTH, judged: float = 0.0) -> pd.DataFrame:
    """Project each run's bill for `per_day` answers a day, with a 95% interval. `judged` is the share also sent to the judge."""
    require_between(0, per_day=per_day, days=days)
    require_between(0, 1, judged=judged)
    rows = []
    for name, frame in named_runs(runs).items():
        cost = cost_column(frame, "cost") + (judged * _judge_cost(frame) if judged else 0)
        each = per_answer(frame, cost)
        rows.append((name, each[0], *(amount * per_day * days for amount in each)))
    return pd.DataFrame(rows, columns=["run", "cost_per_answer", "monthly", "low", "high"])


def per_answer(frame: pd.DataFrame, cost: "pd.Series[float]") -> tuple[float, float, float]:
    """Divide the total cost by the number of answers received, so that failed calls do not lower the cost per answer."""
    units = Run(frame).units
    return stats.ratio(np.bincount(units, cost), np.bincount(units, ~unanswered(frame)))


def _judge_cost(frame: pd.DataFrame) -> "pd.Series[float]":
    """Return the judge's cost for each row: 0 where there is no judge, and NaN where its price is unknown."""
    if "judge_cost" not in frame:
        return pd.Series(0.0, frame.index)
    has_judge = Run(frame).cells("judge_model") != ""
    return cost_column(frame, "judge_cost").where(frame["judge_cost"].notna() | has_judge, 0.0)
