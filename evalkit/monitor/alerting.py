"""Alerts over a daily table: when a metric moved, when that began, and what else changed then."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import EvalkitError, count, some
from .cusum import Rule, watch
from .logs import AnyLogs, Logs, as_logs
from .picking import select
from .tables import VERSIONS
from .words import telling_words

CHATS_READ = 10_000  # on each side of a change
_TOTALS = ("n", "cost", "unpriced")  # these are not averages, so a day's size is no guide to their noise
_COLUMNS = ("day", "metric", "direction", "began", "ended", "usual", "value")
_CONTEXT = ("new_served_model", "new_prompt_version", "new_words")
OWN_COLUMNS = (*_COLUMNS, *_CONTEXT, "timezone")
_BAND = 1.96


class TooShort(EvalkitError):
    """There are not enough days yet to learn what is usual."""


def alerts(
    daily: pd.DataFrame,
    metric: str | Sequence[str],
    *,
    baseline_days: int = Rule.baseline_days,
    false_alarms_per_year: float = Rule.false_alarms_per_year,
    direction: str = Rule.direction,
    by: str | Sequence[str] = (),
    logs: AnyLogs | None = None,
) -> pd.DataFrame:
    """One row per change in a metric, on the `day` that it would have been raised, with when it `began` and `ended`.

    The false alarms are for each metric and each group of `by`. `new_words` is filled in when `logs` is given.
    """
    rule, groups = Rule(baseline_days, false_alarms_per_year, direction), [by] if isinstance(by, str) else list(by)
    _require_columns(daily, groups)
    found, short, watched = [], [], 0
    split: Any = daily.groupby(groups, dropna=False) if groups else [((), daily)]
    for values, table in split:
        where = dict(zip(groups, values, strict=True))
        for name in [metric] if isinstance(metric, str) else metric:
            try:
                days, is_rate = _series(table, name, rule, where)
            except TooShort as error:
                short.append(error)
                continue
            watched += 1
            for alarm in watch(_pairs(days, name), rule, is_rate=is_rate)[0]:
                began, day, last = (days["day"].iloc[place] for place in (alarm.began, alarm.day, alarm.last))
                alert = {"day": day, **where, "metric": name, "direction": "rise" if alarm.side > 0 else "fall"}
                alert |= {"began": began, "ended": last if alarm.over else None, "usual": alarm.usual}
                alert |= {f"new_{kind}": _new_versions(days, kind, alarm.began, alarm.day) for kind in VERSIONS}
                words = "" if logs is None else _new_words(logs_behind(daily, logs), began, day, where)
                found.append(alert | {"value": alarm.value, "new_words": words, "timezone": _zone(daily)})
    if short and not watched:
        raise short[0]
    if short:  # a new topic must not stop the old ones from being watched
        warnings.warn(f"{len(short)} of {len(short) + watched} series are not watched yet. {short[0]}", stacklevel=2)
    columns = [_COLUMNS[0], *groups, *_COLUMNS[1:], *_CONTEXT, *["timezone"] * ("timezone" in daily)]
    return pd.DataFrame(found, columns=columns).sort_values("day", kind="stable", ignore_index=True)


def bands(daily: pd.DataFrame, metric: str, **rule: Any) -> pd.DataFrame:
    """Each day's `value`, the `usual` level known by then, and the `low` to `high` that holds 19 ordinary days in 20."""
    days, is_rate = _series(daily, metric, Rule(**rule), {})
    usual, spread = np.array(watch(_pairs(days, metric), Rule(**rule), is_rate=is_rate)[1]).T
    limits = (0 if days["value"].min() >= 0 else None, 1 if is_rate else np.inf)
    low, high = np.clip([usual - _BAND * spread, usual + _BAND * spread], *limits)
    return days[["day", "n", "value"]].assign(usual=usual, low=low, high=high)


def _require_columns(daily: pd.DataFrame, names: Sequence[str]) -> None:
    if not isinstance(daily, pd.DataFrame):
        raise EvalkitError(f"Give a daily table, such as monitor.daily returns, not {type(daily).__name__}.")
    if lacking := [name for name in names if name not in daily and name != daily.index.name]:
        raise EvalkitError(
            f"The daily table has no {some(lacking)} column. It has {some(daily.columns, 20)}. "
            "monitor.daily leaves out a metric whose column it does not find in the logs: name yours with columns={...}."
        )
    if daily.empty:
        raise EvalkitError("The history is too short: the daily table has no rows.")


def _series(daily: pd.DataFrame, metric: str, rule: Rule, where: Mapping[str, Any]) -> tuple[pd.DataFrame, bool]:
    """The days that have a value, in order, and whether the metric is a share of n."""
    _require_columns(daily, ["day", "n", metric])
    days = daily.reset_index(drop="day" in daily)
    if not pd.api.types.is_numeric_dtype(days["day"]):
        read = pd.to_datetime(days["day"], format="ISO8601", errors="coerce")
        if read.isna().any():
            raise EvalkitError(f"The day {days['day'][read.isna()].iloc[0]!r} is not a date such as 2027-03-18.")
        days["day"] = read
    if (twice := days["day"].duplicated()).any():
        raise EvalkitError(
            f"The day {days['day'][twice].iloc[0]} is in the table twice. If it is split by topic or version, pass by=NAME."
        )
    for column, name in (("value", metric), ("n", "n")):
        numbers = pd.to_numeric(days[name], errors="coerce").astype(float)
        if (bad := (days[name].notna() & ~np.isfinite(numbers)) | ((numbers < 0) & (name == "n"))).any():
            raise EvalkitError(
                f"{name} is {days[name][bad].iloc[0]} on {days['day'][bad].iloc[0]}. It must be a number."
            )
        days[column] = numbers
    days = days[days["value"].notna() & ((days["n"] > 0) | (metric == "n"))].sort_values("day", ignore_index=True)
    if len(days) <= rule.baseline_days:
        raise TooShort(
            f"The history is too short: {metric}{f' for {where}' * bool(where)} has {count(len(days), 'day')} with chats, "
            f"and the baseline takes the first {rule.baseline_days}. Wait for more days, or lower baseline_days."
        )
    is_share, events = days["value"].between(0, 1), days["value"] * days["n"]
    named_so = metric.lower().endswith(("_rate", "_share")) or metric.lower() in ("rate", "share")
    if named_so and not is_share.all():
        day = days[~is_share].iloc[0]
        raise EvalkitError(
            f"{metric} is {day['value']:g} on {day['day']}. A rate is a share from 0 to 1, not a percentage."
        )
    whole = is_share.all() and np.allclose(events, events.round(), rtol=0, atol=1e-6)
    return days, metric not in _TOTALS and bool(named_so or whole)


def _pairs(days: pd.DataFrame, metric: str) -> list[tuple[float, float]]:
    return [(value, 1.0 if metric in _TOTALS else n) for value, n in zip(days["value"], days["n"], strict=True)]


def _new_versions(days: pd.DataFrame, column: str, began: int, day: int) -> str:
    """What appeared, or became the commonest, between two days before the change began and the alert."""
    if column not in days:
        return ""
    served = [str(cell).split(", ") for cell in days[column].iloc[max(began - 5, 0) : day + 1].fillna("")]
    new = []
    for place in range(3, len(served)):
        lately = served[place - 3 : place]
        new += [name for name in served[place] if not any(name in names for names in lately)]
        new += [served[place][0]] * all(served[place][0] != names[0] for names in lately)
    return ", ".join(filter(None, dict.fromkeys(new)))


def _zone(daily: pd.DataFrame) -> str | None:
    return str(daily["timezone"].iloc[0]) if "timezone" in daily else None


def logs_behind(daily: pd.DataFrame, logs: AnyLogs) -> Logs:
    """The logs, counted in the same days as a daily table or a table of alerts."""
    return as_logs(logs, **({"timezone": zone} if (zone := _zone(daily)) else {}))


def week_before(logs: Logs, began: Any, where: Mapping[str, Any], only: str = "true") -> pd.DataFrame:
    first, last = began - pd.Timedelta(days=7), began - pd.Timedelta(days=1)
    return select(logs, first, last, where=where, most=CHATS_READ, only=only)


def _new_words(logs: Logs, began: Any, day: Any, where: Mapping[str, Any]) -> str:
    since = select(logs, began, day, where=where, most=CHATS_READ)
    return ", ".join(list(telling_words(since["question"], week_before(logs, began, where)["question"]))[:5])
