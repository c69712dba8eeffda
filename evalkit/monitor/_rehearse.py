"""Try the alert rule on simulated traffic: how soon it sees a change, and how often it sees one that is not there."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..engine.utils.validate import require_at_most, require_between
from ._cusum import AlertConfig, CusumDetector

MAX_DAYS = 5_000_000  # over all trials


def rehearse(
    usual: float = 0.03,
    changed: float = 0.045,
    *,
    chats_per_day: float = 400,
    wobble: float = 0.0,
    days: int = 30,
    trials: int = 500,
    seed: int = 0,
    **rule: Any,
) -> pd.DataFrame:
    """Simulate trials, a row each, in which a rate is `usual` for the baseline and then `changed` for `days` days.

    `days_to_alert` counts the first changed day as 1, and is infinite when no alert came. `alerts` counts them all,
    so with no change and `days=365` it is the false alarms in a year. `wobble` is the true rate's daily standard
    deviation. `baseline_days`, `false_alarms_per_year` and `direction` are as in `alerts`.
    """
    watching = AlertConfig(**rule)
    require_between(0, 1, usual=usual, changed=changed, wobble=wobble)
    require_between(1, chats_per_day=chats_per_day, days=days, trials=trials)
    require_at_most(trials * (watching.baseline_days + days), MAX_DAYS, "days in all trials", "Lower trials or days.")
    dice, n, baseline = np.random.default_rng(seed), round(chats_per_day), int(watching.baseline_days)
    true_rates = np.repeat([usual, changed], [baseline, days])
    rows = []
    for _ in range(trials):
        rates = dice.binomial(n, dice.normal(true_rates, wobble).clip(0, 1)) / n
        alarms = CusumDetector([(rate, n, day % 7) for day, rate in enumerate(rates.tolist())], watching, "rate").alarms
        right = (alarm.day - baseline + 1 for alarm in alarms if alarm.side * (changed - usual) > 0)
        rows.append((float(next(right, math.inf)), len(alarms)))
    return pd.DataFrame(rows, columns=["days_to_alert", "alerts"])
