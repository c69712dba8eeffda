"""Count and show what could not be read in the logs, so that no row is lost silently."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..engine.utils import markup
from ..errors import EvalkitError, join_limited, plural
from ._logger import hidden
from ._logs import PARSED, AnyLogs, Logs, Reading, as_logs
from ._sql_values import how_to_pass

_MAX_UNREADABLE = 0.05  # of a column's cells; past this, the rest are no fair sample of it


def tally(logs: Logs, opened: Reading, columns: Sequence[str] = ()) -> tuple[pd.DataFrame, set[str]]:
    """Count each day's `n` and the SQL `columns`, name the fields too often unreadable to use, and warn of problems."""
    cells = [f"count_if(bad_{name}) AS bad_{name}, count(read_{name}) AS read_{name}" for name in PARSED]
    table = opened.database.sql(f"""
        SELECT day, count(*) AS n, count(problem) AS problems, min(problem) AS problem, count_if(has_zone) AS zoned,
            count_if(bad_time) AS bad_time,
            {", ".join([*cells, *columns])}
        FROM chats GROUP BY ALL ORDER BY day""").df()
    days = table[table["day"].notna()]
    misread = [
        name
        for name in PARSED
        if (bad := days[f"bad_{name}"].sum()) > _MAX_UNREADABLE * (bad + days[f"read_{name}"].sum())
    ]
    note = opened.copies.with_original_names(_note(table, opened.rejected(), misread))
    if days.empty:
        raise EvalkitError(f"The logs hold no chat that can be read. {note}".strip())
    if 0 < (zoned := int(days["zoned"].sum())) < (chats := int(days["n"].sum())) and not logs.written_in:
        raise EvalkitError(
            f"{chats - zoned:,} of {plural(chats, 'time')} have no time zone, and the others have one. "
            "Say which zone those were written in. " + how_to_pass('written_in="UTC"')
        )
    if note:
        warnings.warn(note, stacklevel=3)
    return days, set(misread)


def _note(table: pd.DataFrame, rejected: list[str], misread: list[str]) -> str:
    dayless = table["day"].isna()
    said = []
    if left_out := int(table["n"][dayless].sum()) + len(rejected):
        said.append(f"Left out {plural(left_out, 'row')} that could not be read.")
    if partly := int(table["problems"][~dayless].sum()):
        said.append(f"Took an unreadable cell as unknown in {plural(partly, 'row')}.")
    if not said:
        return ""
    if misread:
        said.append(f"Too much of {join_limited(misread)} is unreadable to make a metric from.")
    if table["bad_feedback"].any():
        said.append("List the feedback values that mean a thumbs-down. " + how_to_pass("down=[0]"))
    if table["bad_time"].any():
        zone = how_to_pass('written_in="America/Los_Angeles"')
        said.append(f"If times end in a name such as PDT, say which zone it belongs to. {zone}")
        said.append('For any other spelling, give Logs its format, as in time_format="%d.%m.%Y %H:%M".')
    examples = list(dict.fromkeys([*rejected[:2], *table["problem"][dayless], *table["problem"].dropna()]))[:3]
    return "\n  ".join([" ".join([*said, "monitor.unreadable lists them."]), *map(_shown, examples)])


def _shown(problem: str) -> str:
    return markup.printable(hidden(problem))


def unreadable(
    logs: AnyLogs,
    *,
    most: int = 1000,
    **options: Any,
) -> pd.DataFrame:
    """List each row with a problem, masked. `counted` is true for a chat that lost only one cell.

    The other options are those of `Logs`.
    """
    logs = as_logs(logs, **options)
    with logs.open() as opened:
        query = f"SELECT problem, day IS NOT NULL FROM chats WHERE problem IS NOT NULL ORDER BY 2, 1 LIMIT {int(most)}"
        found = opened.database.sql(query).fetchall()
        rows = [*((line, False) for line in opened.rejected()), *found][:most]
    return pd.DataFrame(
        [(_shown(opened.copies.with_original_names(problem)), counted) for problem, counted in rows],
        columns=["problem", "counted"],
    )
