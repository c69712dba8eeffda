"""Tables from the logs: the numbers of each day, and the rows that could not be read."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .. import markup
from ..errors import EvalkitError, count, some
from .logger import hidden
from .logs import AnyLogs, as_logs

VERSIONS = ("served_model", "prompt_version")
_UNPRICED = "count_if(cost IS NULL AND NOT failed)"
# Each metric's SQL, and the fields of which the logs must have one.
_METRICS = {
    "thumbs_down_rate": ("count_if(thumbs_down IS true) / count(*)", ("feedback", "thumbs_down")),
    "tool_call_rate": ("count_if(used_tool) / count(*)", ("tools",)),
    "hand_off_rate": ("count_if(hand_off IS true) / count(*)", ("hand_off", "tools")),
    "error_rate": ("count_if(failed) / count(*)", ("error",)),
    "pass_rate": ("count_if(ok IS true AND NOT failed) / count(*)", ("ok",)),
    "answer_length": ("avg(if(failed, NULL, length(answer)))", ("answer",)),
    "latency_p50": ("quantile_cont(latency_s, [0.5, 0.95])[1]", ("latency_s", "latency_ms")),
    "latency_p95": ("quantile_cont(latency_s, [0.5, 0.95])[2]", ("latency_s", "latency_ms")),
    "cost": (f"if({_UNPRICED} > 0, NULL, fsum(cost))", ("cost",)),
    "cost_per_chat": ("favg(cost)", ("cost",)),
    "unpriced": (f"{_UNPRICED}::BIGINT", ("cost",)),
}


def daily(logs: AnyLogs, *, by: str | Sequence[str] = (), **reading: Any) -> pd.DataFrame:
    """One row per day, or per day and value of `by`: `day`, `n`, and each metric that the logs have the columns for.

    `reading` holds the options of `Logs`. Rows that cannot be read are shown in a warning and kept in `attrs`.
    """
    logs, groups = as_logs(logs, **reading), [by] if isinstance(by, str) else list(by or ())
    if clashes := {"day", "n", "timezone", *_METRICS} & set(groups):
        raise EvalkitError(f"Cannot group by {some(clashes)}: the daily table has a column of that name.")
    extras = {f"extra{position}": name for position, name in enumerate(groups)}
    versions = [name for name in VERSIONS if name not in groups]
    seen = {name: name for _, names in _METRICS.values() for name in names if name != "latency_ms"}
    with logs.open(groups) as opened:
        table = opened.database.sql(f"""
            SELECT day, {"".join(f"{name}, " for name in extras)} count(*) AS n,
                {", ".join(f"{sql} AS {name}" for name, (sql, _) in _METRICS.items())},
                {"".join(f"histogram(nullif({name}, '')) AS {name}, " for name in versions)}
                {", ".join(f"count({name}) > 0 AS has_{name}" for name in seen)},
                count(problem) AS problems, min(problem) AS problem, count_if(has_zone) AS zoned
            FROM chats GROUP BY ALL ORDER BY day""").df()
        rejected = opened.rejected()
    note = _unreadable_note(table, rejected)
    table = table[table["day"].notna()].rename(columns=extras)
    if table.empty:
        raise EvalkitError(f"The logs hold no chat that can be read. {note}".strip())
    if 0 < table["zoned"].sum() < table["n"].sum() and not (logs.written_in or logs.time_format):
        raise EvalkitError(
            f"{table['n'].sum() - table['zoned'].sum():,.0f} of {count(table['n'].sum(), 'time')} have no time zone, and "
            'the others have one. Say which zone those were written in, as in written_in="UTC".'
        )
    if note:
        warnings.warn(note, stacklevel=2)
    fields = opened.fields | {name for name in seen if table[f"has_{name}"].any()}
    metrics = [name for name, (_, needs) in _METRICS.items() if fields.intersection(needs)]
    versions = [name for name in versions if table[name].notna().any()]
    table = table[["day", *groups, "n", *metrics]].assign(
        **{name: table[name].map(_commonest_first) for name in versions}
    )
    table = _with_empty_days(table, groups).assign(timezone=str(logs.timezone))
    table.attrs = {"unreadable": note}
    return table


def _commonest_first(counts: Any) -> str:
    return ", ".join(sorted(counts, key=lambda name: -counts[name])) if isinstance(counts, dict) else ""


def _with_empty_days(table: pd.DataFrame, groups: list[str]) -> pd.DataFrame:
    """A day with no chat at all gets a row with n = 0, so that an outage shows. Groups get only the days they have."""
    if groups:
        return table.sort_values(["day", *groups], ignore_index=True)
    days = pd.date_range(table["day"].min(), table["day"].max(), name="day")
    blanks = {name: 0 for name in ("n", "unpriced") if name in table}
    table = table.set_index("day").reindex(days).reset_index().fillna(blanks | dict.fromkeys(VERSIONS, ""))
    return table.astype(dict.fromkeys(blanks, int))


def _shown(problem: str) -> str:
    return markup.printable(hidden(problem))


def _unreadable_note(table: pd.DataFrame, rejected: list[str]) -> str:
    dayless = table["day"].isna()
    left_out, partly = int(table["n"][dayless].sum()) + len(rejected), int(table["problems"][~dayless].sum())
    if not left_out + partly:
        return ""
    examples = list(dict.fromkeys([*rejected[:2], *table["problem"][dayless], *table["problem"].dropna()]))[:3]
    said = [f"Left out {count(left_out, 'row')} that could not be read."] * bool(left_out)
    said += [f"Took an unreadable cell as unknown in {count(partly, 'row')}."] * bool(partly)
    if table["problem"].astype("str").str.contains("unreadable feedback: ").any():
        said.append("List the feedback values that mean a thumbs-down, as in down=[0].")
    return "\n  ".join([" ".join([*said, "monitor.unreadable lists them."]), *map(_shown, examples)])


def unreadable(logs: AnyLogs, *, most: int = 1000, **reading: Any) -> pd.DataFrame:
    """Each row with a problem, masked. `counted` is true for a chat that lost only one cell."""
    with as_logs(logs, **reading).open() as opened:
        query = f"SELECT problem, day IS NOT NULL FROM chats WHERE problem IS NOT NULL ORDER BY 2, 1 LIMIT {int(most)}"
        found = opened.database.sql(query).fetchall()
        rows = [*((line, False) for line in opened.rejected()), *found][:most]
    return pd.DataFrame([(_shown(problem), counted) for problem, counted in rows], columns=["problem", "counted"])
