"""Take one metric out of a daily table, hand-built ones too, and check that it can be watched."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..engine.utils.validate import require_type
from ..errors import EvalkitError, join_limited, plural
from ._usual import Day, Kind

_TOTALS = ("n", "cost", "unpriced")  # these are not averages, so a day's size is no guide to their noise
_HANDFUL = 10  # chats
_LAUNCH_SHARE = 0.1  # of a busy day's chats


@dataclass(frozen=True, eq=False)
class Series:
    """`table` has every day in order, with the metric as `value`. `watched` has those that the rule may judge."""

    table: pd.DataFrame
    watched: pd.DataFrame
    kind: Kind

    def days(self) -> list[Day]:
        day, value = self.watched["day"], self.watched["value"]
        weekdays = (day % 7).astype(int) if pd.api.types.is_numeric_dtype(day) else day.dt.day_of_week
        weights = [1.0] * len(day) if self.kind == "total" else self.watched["n"]
        return list(zip(value, weights, weekdays, strict=True))


def require_columns(daily: pd.DataFrame, names: Sequence[str]) -> None:
    require_type(daily, pd.DataFrame, "Give a daily table, such as monitor.daily returns")
    if lacking := [name for name in dict.fromkeys(names) if name not in daily and name != daily.index.name]:
        raise EvalkitError(
            f"The daily table has no {join_limited(lacking)} column. It has {join_limited(daily.columns, 20)}. "
            "monitor.daily leaves out a metric whose column it does not find in the logs: name yours with columns={...}."
        )
    if daily.empty:
        raise EvalkitError("The history is too short: the daily table has no rows.")


def slices_of(daily: pd.DataFrame, by: list[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Split the table by these columns. From a slice's first day on, a day on which it has no row gets n = 0."""
    table = _with_days(daily)
    calendar = table.filter(["day", "partial"]).drop_duplicates("day")
    if "partial" in table:  # it was counted from logs, so a day that no slice has was silent too
        every_day = pd.date_range(table["day"].min(), table["day"].max(), name="day")
        calendar = calendar.set_index("day").reindex(every_day, fill_value=False).reset_index()
    groups: Any = table.groupby(by, dropna=False)
    for values, part in groups:
        silent = calendar[(calendar["day"] > part["day"].min()) & ~calendar["day"].isin(part["day"])]
        yield dict(zip(by, values, strict=True)), pd.concat([part, silent.assign(n=0)]) if len(silent) else part


def series_of(daily: pd.DataFrame, metric: str, baseline_days: int) -> Series:
    require_columns(daily, ["day", "n", metric])
    table = _with_days(daily)
    table = table.assign(value=_numbers(table, metric), n=_numbers(table, "n"))
    if (twice := table["day"].duplicated()).any():
        raise EvalkitError(
            f"The day {table['day'][twice].iloc[0]} is in the table twice. If it is split by topic or version, "
            "pick one part, or give by=NAME to monitor.alerts."
        )
    table = table.sort_values("day", ignore_index=True)
    if metric != "n":
        table["value"] = table["value"].where(table["n"] > 0)
    watched = table[table["value"].notna()]
    if metric not in _TOTALS:
        if _is_rate(watched, metric):
            return Series(table, watched, "rate")
        return Series(table, watched[~too_quiet(watched["n"], baseline_days)], "mean")
    watched = watched.loc[_launch(table["n"].fillna(0).to_numpy(), int(baseline_days)) :]
    # The total of part of a day would look like a fall.
    return Series(table, watched[watched["partial"].ne(True)] if "partial" in table else watched, "total")


def too_quiet(chats: "pd.Series[float]", baseline_days: int) -> "pd.Series[bool]":
    """Mark the days with a handful of chats, far fewer than usual. One slow chat would be such a day's latency."""
    usual = chats.rolling(int(baseline_days)).median().bfill().fillna(chats.median())
    return chats < (usual / 4).clip(upper=_HANDFUL)


def _launch(chats: Any, baseline_days: int) -> int:
    """Find the first day that can start a total's baseline, so that tests before a launch are not learned as usual.

    The baseline has no silent week, and its first day has a fair share of the chats of its busy days.
    """
    for first in np.flatnonzero(chats):
        baseline = chats[first : first + baseline_days]
        has_silent_week = not np.convolve(baseline, np.ones(7), "valid").all()
        if not has_silent_week and baseline[0] >= _LAUNCH_SHARE * np.quantile(baseline, 0.75):
            return int(first)
    return len(chats)


def warn_of_gaps(daily: pd.DataFrame, metric: str) -> None:
    """Warn of days without the metric, since a metric that is no longer logged would look normal."""
    unpriced = int(daily["unpriced"].sum()) if metric.startswith("cost") and "unpriced" in daily else 0
    said = []
    if blank := int((daily[metric].isna() & (pd.to_numeric(daily["n"]) > 0)).sum()):
        said.append(f"{metric} is not watched on {plural(blank, 'day')} with chats, where it is unknown.")
    if unpriced:
        said.append(f"{metric} leaves out {plural(unpriced, 'chat')} with no price. Log a cost for every model.")
    if said:
        warnings.warn(" ".join(said), stacklevel=3)


def _with_days(daily: pd.DataFrame) -> pd.DataFrame:
    """Copy the table, with `day` as a column of dates, or of numbers if it is numbered."""
    table = daily.reset_index(drop="day" in daily)
    given = table["day"]
    days = given if pd.api.types.is_numeric_dtype(given) else pd.to_datetime(given, format="ISO8601", errors="coerce")
    if days.hasnans:
        raise EvalkitError(f"The day {given[days.isna()].iloc[0]!r} is not a date such as 2027-03-18.")
    return table.assign(day=days)


def _numbers(table: pd.DataFrame, name: str) -> "pd.Series[float]":
    numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
    if (bad := (table[name].notna() & ~np.isfinite(numbers)) | ((numbers < 0) & (name == "n"))).any():
        raise EvalkitError(f"{name} is {table[name][bad].iloc[0]} on {table['day'][bad].iloc[0]}. It must be a number.")
    return numbers


def _is_rate(days: pd.DataFrame, metric: str) -> bool:
    is_share, events = days["value"].between(0, 1), days["value"] * days["n"]
    if metric.lower().rpartition("_")[2] not in ("rate", "share"):
        return bool(is_share.all() and np.allclose(events, events.round(), rtol=0, atol=1e-6))
    if not is_share.all():
        day = days[~is_share].iloc[0]
        raise EvalkitError(
            f"{metric} is {day['value']:g} on {day['day']}. A rate is a share from 0 to 1, not a percentage."
        )
    return True
