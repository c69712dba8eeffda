"""Alerts over a daily table: when a metric moved, when that began, and what else changed then."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from .. import stats
from ..errors import EvalkitError, plural
from ._chats import Span, as_day, questions
from ._cusum import AlertConfig, CusumDetector
from ._daily import VERSIONS
from ._logs import AnyLogs, Logs, as_logs, as_names
from ._new_words import overrepresented_words
from ._series import Series, require_columns, series_of, slices_of, warn_of_gaps

_COLUMNS = ("metric", "direction", "began", "ended", "usual", "value", "new_served_model", "new_prompt_version")


class TooShort(EvalkitError):
    """There are not enough days yet to learn what is usual."""


def alerts(
    daily: pd.DataFrame,
    metric: str | Sequence[str],
    *,
    baseline_days: int = AlertConfig.baseline_days,
    false_alarms_per_year: float = AlertConfig.false_alarms_per_year,
    direction: str = AlertConfig.direction,
    by: str | Sequence[str] | None = None,
    logs: AnyLogs | None = None,
) -> pd.DataFrame:
    """Find each change in a metric: the `day` that its alert would have been raised, and when it `began` and `ended`.

    The usual level is learned from the first `baseline_days`. `false_alarms_per_year` applies to each metric and each
    group of `by` separately. With `logs`, `new_words` lists the words that were new in customers' questions.
    """
    rule, metrics, groups = AlertConfig(baseline_days, false_alarms_per_year, direction), as_names(metric), as_names(by)
    require_columns(daily, ["day", "n", *metrics, *groups])
    found, short, watched = [], [], 0
    for where, part in slices_of(daily, groups) if groups else [({}, daily)]:
        for name in metrics:
            series = series_of(part, name, baseline_days)
            if reason := _too_short(series, rule, f"{name} for {where}" if where else name):
                short.append(reason)
            else:
                watched += 1
                found += [alert | where | {"metric": name} for alert in _raised(series, rule)]
    if short and not watched:
        raise TooShort(short[0])
    if short:  # a new topic must not stop the old ones from being watched
        warnings.warn(f"{len(short)} of {len(short) + watched} series are not watched yet. {short[0]}", stacklevel=2)
    for name in metrics:
        warn_of_gaps(daily, name)
    table = pd.DataFrame(found, columns=["day", *groups, *_COLUMNS]).assign(new_words="")
    if "timezone" in daily:
        table["timezone"] = daily["timezone"].iloc[0]
    if logs is not None and found:
        table["new_words"] = new_words(logs, table.to_dict("records"))
    return table.sort_values("day", kind="stable", ignore_index=True)


def bands(daily: pd.DataFrame, metric: str, **rule: Any) -> pd.DataFrame:
    """Return each day's `value`, the `usual` level known by then, and the range from `low` to `high` of ordinary days.

    The range holds 19 ordinary days in 20. `usual`, `low` and `high` are NaN on a day that is not watched, and on every
    day while the history is too short. `baseline_days`, `false_alarms_per_year` and `direction` are as in `alerts`.
    """
    watching = AlertConfig(**rule)
    series = series_of(daily, metric, watching.baseline_days)
    table = series.table[["day", "n", "value"]].reindex(columns=["day", "n", "value", "low", "usual", "high"])
    if not _too_short(series, watching, metric):
        expected = pd.DataFrame(CusumDetector(series.days(), watching, series.kind, band=stats.z_score(0.95)).expected)
        limits = (0 if table["value"].min() >= 0 else None, 1 if series.kind == "rate" else None)
        table.loc[series.watched.index, ["low", "usual", "high"]] = expected.clip(*limits).to_numpy()
    return table


def _too_short(series: Series, rule: AlertConfig, name: str) -> str:
    if len(series.watched) > rule.baseline_days:
        return ""
    return (
        f"The history is too short: {name} is known for {plural(len(series.watched), 'day')}, and the baseline takes "
        f"the first {rule.baseline_days}. Wait for more days, or lower baseline_days."
    )


def _raised(series: Series, rule: AlertConfig) -> Iterator[dict[str, Any]]:
    days = series.watched["day"]
    for alarm in CusumDetector(series.days(), rule, series.kind).alarms:
        versions = {f"new_{name}": _new_versions(series.watched, name, alarm.began, alarm.day) for name in VERSIONS}
        yield versions | {
            "day": days.iloc[alarm.day],
            "direction": "rise" if alarm.side > 0 else "fall",
            "began": days.iloc[alarm.began],
            "ended": days.iloc[alarm.last] if alarm.over else None,
            "usual": alarm.usual,
            "value": alarm.value,
        }


def _new_versions(days: pd.DataFrame, column: str, began: int, day: int) -> str:
    """Name what appeared, or became the commonest, between two days before the change began and the alert."""
    if column not in days:
        return ""
    served = [str(cell).split(", ") for cell in days[column].iloc[max(began - 5, 0) : day + 1].fillna("")]
    new = []
    for place in range(3, len(served)):
        lately = served[place - 3 : place]
        new += [name for name in served[place] if not any(name in names for names in lately)]
        if all(served[place][0] != names[0] for names in lately):
            new.append(served[place][0])
    return ", ".join(filter(None, dict.fromkeys(new)))


def logs_behind(logs: AnyLogs, alert: Mapping[Any, Any]) -> tuple[Logs, Span]:
    """Return the logs, counted in the alert's own time zone, and the span of the chats that raised it."""
    own = ("day", *_COLUMNS, "new_words", "timezone")
    where = {str(name): value for name, value in alert.items() if name not in own}
    return as_logs(logs, timezone=alert.get("timezone")), Span(as_day(alert["began"]), as_day(alert["day"]), where)


def new_words(logs: AnyLogs, alerts: Sequence[Mapping[Any, Any]]) -> list[str]:
    """List, for each alert, the words that were more common in its questions than in the week before."""
    behind = [logs_behind(logs, alert) for alert in alerts]
    asked = questions(behind[0][0], [side for _, span in behind for side in (span, span.week_before())])
    return [
        ", ".join(list(overrepresented_words(since, before))[:5]) for since, before in zip(asked, asked, strict=True)
    ]
