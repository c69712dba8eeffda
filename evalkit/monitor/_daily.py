"""The daily table: each day's numbers, from the logs."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..engine.text._fold import fold, plain
from ..errors import EvalkitError, join_limited, plural
from ._logs import AnyLogs, aliases, as_logs, as_names
from ._unreadable import tally

VERSIONS = ("served_model", "prompt_version")
_UNPRICED = "count_if(cost IS NULL AND NOT failed)"
# Each metric's SQL, and the fields of which the logs must have one.
_METRICS = {
    "thumbs_down_rate": ("count_if(thumbs_down IS true) / count(*)", ("feedback", "thumbs_down")),
    "tool_call_rate": ("count_if(used_tool) / count(*)", ("tools",)),
    "hand_off_rate": ("count_if(hand_off IS true) / count(*)", ("hand_off", "tools")),
    "error_rate": ("count_if(failed) / count(*)", ("error",)),
    "pass_rate": ("count_if(ok IS true AND NOT failed) / count(*)", ("ok",)),
    "answer_length": ("avg(if(failed, NULL, length(nfc_normalize(answer))))", ("answer",)),
    "latency_p50": ("quantile_cont(latency_s, [0.5, 0.95])[1]", ("latency_s", "latency_ms")),
    "latency_p95": ("quantile_cont(latency_s, [0.5, 0.95])[2]", ("latency_s", "latency_ms")),
    "cost": (f"if({_UNPRICED} > 0, NULL, fsum(cost))", ("cost",)),
    "cost_per_chat": ("favg(cost)", ("cost",)),
    "unpriced": (f"{_UNPRICED}::BIGINT", ("cost",)),
}
_SLACK = pd.Timedelta(minutes=10)
_WEEK = pd.Timedelta(days=7)
_LONG_SILENCE = 4 * _WEEK
_MAX_STRAY_SHARE = 0.1


def daily(
    logs: AnyLogs,
    *,
    by: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Count the logs by day, or by day and value of `by`: `n`, and each metric that they have the columns for.

    The other options are those of `Logs`. Rows that cannot be read, and a few chats dated far from all the others,
    are left out with a warning.
    """
    logs = as_logs(logs, **options)
    groups = as_names(by)
    if clashes := {"day", "n", "partial", "timezone", *_METRICS} & set(groups):
        raise EvalkitError(f"Cannot group by {join_limited(clashes)}: the daily table has a column of that name.")
    versions = [name for name in VERSIONS if name not in groups]
    sources = {name for _, names in _METRICS.values() for name in names} - {"latency_ms"}
    selected = [*aliases(groups), "min(time) AS opens, max(time) AS closes"]
    selected += [f"{sql} AS {name}" for name, (sql, _) in _METRICS.items()]
    selected += [f"histogram(nullif({name}, '')) AS {name}" for name in versions]
    selected += [f"count({name}) > 0 AS has_{name}" for name in sources]
    with logs.open(groups) as opened:
        table, misread = tally(logs, opened, selected)
    table = _without_strays(table).rename(columns=aliases(groups))
    fields = opened.fields | {name for name in sources if table[f"has_{name}"].any()}
    metrics = [name for name, (_, needs) in _METRICS.items() if fields & set(needs) and not misread & set(needs)]
    served = {name: _versions_seen(table[name]) for name in versions if table[name].notna().any()}
    days = _with_empty_days(table[["day", *groups, "n", *metrics]].assign(**served), groups)
    return days.assign(partial=days["day"].isin(_partial_days(table)), timezone=str(logs.timezone))


def _without_strays(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out a test long before launch, or a wrong clock's chat, which would stretch the table with empty days.

    Long silences cut the logs into stretches. One at either end is stray if it has fewer chats than there are weeks
    between it and the busiest.
    """
    chats = table.groupby("day", as_index=False)["n"].sum()
    stretches = chats.groupby((chats["day"].diff() > _LONG_SILENCE).cumsum()).agg(
        first=("day", "min"), last=("day", "max"), n=("n", "sum")
    )
    busiest = stretches.iloc[stretches["n"].argmax()]
    distance = (stretches["first"] - busiest["last"]).clip(lower=busiest["first"] - stretches["last"])
    real = stretches[stretches["n"] >= distance / _WEEK]
    stray = ~table["day"].between(real["first"].min(), real["last"].max())
    if not 0 < (count := int(table["n"][stray].sum())) <= _MAX_STRAY_SHARE * chats["n"].sum():
        return table
    days = join_limited(dict.fromkeys(table["day"][stray].dt.strftime("%Y-%m-%d")))
    warnings.warn(
        f"Left out {plural(count, 'chat')} dated far from the rest: {days}. monitor.chats(logs, day) shows a day's chats.",
        stacklevel=3,
    )
    return table[~stray]


def _partial_days(table: pd.DataFrame) -> list[Any]:
    """List the first day if the logs start later in it than days usually do, and the last if they stop earlier."""
    opens, closes = ((table[end] - table["day"]).groupby(table["day"]) for end in ("opens", "closes"))
    first, last = opens.min(), closes.max()
    no_clock = last.max() == pd.Timedelta(0)
    cut = {0: first.iloc[0] > first.median() + _SLACK, -1: last.iloc[-1] < last.median() - _SLACK}
    return [first.index[end] for end, is_cut in cut.items() if is_cut or no_clock]


def _versions_seen(counts: "pd.Series[Any]") -> list[str]:
    """List each day's versions, the commonest first. "V7 " is no new version beside "v7"."""
    days = [Counter(day) if isinstance(day, dict) else Counter[str]() for day in counts]
    overall = Counter[str]()
    for day in days:
        overall.update(day)
    usual: dict[str, str] = {}
    spelling = {
        name: usual.setdefault(fold(name).rstrip("."), plain(name).strip()) for name, _ in overall.most_common()
    }
    return [", ".join(dict.fromkeys(spelling[name] for name, _ in day.most_common())) for day in days]


def _with_empty_days(table: pd.DataFrame, groups: list[str]) -> pd.DataFrame:
    """Give a day with no chat a row with n = 0, so that an outage shows. Groups get only the days they have."""
    if groups:
        return table.sort_values(["day", *groups], ignore_index=True)
    days = pd.date_range(table["day"].min(), table["day"].max(), name="day")
    blanks = {name: 0 for name in ("n", "unpriced") if name in table}
    table = table.set_index("day").reindex(days).reset_index().fillna(blanks | dict.fromkeys(VERSIONS, ""))
    return table.astype(dict.fromkeys(blanks, int))
