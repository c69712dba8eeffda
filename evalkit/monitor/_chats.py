"""Pick chats out of the logs: those of some days to read, or a sample of each day to grade."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..engine.data._as_check import Item
from ..engine.data._reply import Reply
from ..engine.files._json_files import parsed_or_text
from ..engine.utils.sql import sql_string
from ..engine.utils.validate import require_between
from ..errors import EvalkitError
from ._logs import TEXTS, AnyLogs, Logs, aliases, as_logs, as_names
from ._unreadable import tally

BAD = "(failed OR thumbs_down IS true OR ok IS false)"
CHATS_READ = 10_000  # on each side of a change
_CHAT = ("id", "time", "day", *TEXTS[1:], "thumbs_down", "used_tool", "hand_off", "failed", "ok", "latency_s", "cost")


class Span(NamedTuple):
    """The chats from the `first` day to the `last` whose columns hold the values in `where`. None leaves an end open."""

    first: Any
    last: Any
    where: Mapping[str, Any]

    def week_before(self) -> "Span":
        return Span(self.first - pd.Timedelta(days=7), self.first - pd.Timedelta(days=1), self.where)

    def sql(self) -> str:
        tests = ["day IS NOT NULL"]
        for sign, day in ((">=", self.first), ("<=", self.last)):
            if day is not None:
                tests.append(f"day {sign} {sql_string(as_day(day).date())}::DATE")
        for alias, value in zip(aliases(self.where), self.where.values(), strict=True):
            cell = f"try_cast({alias} AS BOOLEAN)" if pd.api.types.is_bool(value) else alias
            tests.append(f"{cell} IS NULL" if pd.isna(value) else f"{cell} = {sql_string(value)}")
        return " AND ".join(tests)


def _random_order(seed: int = 0) -> str:
    """Shuffle by MD5 which, unlike DuckDB's own hash, picks the same chats after an upgrade."""
    return f"md5(concat(id, time, question, answer, {int(seed)})) AS shuffled"


def select(
    logs: Logs, span: Span, *, most: int = CHATS_READ, only: str = "true", order: str = "shuffled"
) -> pd.DataFrame:
    """Select the chats that meet the SQL in `only`, sorted by `order` and then by a chance that repeats."""
    rows = f"SELECT {', '.join(_CHAT)}, {_random_order()} FROM chats WHERE {span.sql()} AND ({only})"
    with logs.open(list(span.where)) as opened:
        return _as_chats(opened.database.sql(f"{rows} ORDER BY {order}, shuffled LIMIT {int(most)}").df())


def questions(logs: Logs, spans: Sequence[Span]) -> Iterator[list[str]]:
    """Draw random questions from each of some spans with the same `where` columns, in one pass over the logs."""
    days = {sql_string(day.date()) for span in spans for day in pd.date_range(span.first, span.last)}
    with logs.open(list(spans[0].where)) as opened:
        opened.database.execute(f"""
            CREATE TEMP TABLE asked AS SELECT {", ".join(["day", "question", *aliases(spans[0].where)])}, {_random_order()}
            FROM chats WHERE day IN ({", ".join(days)}) AND question IS NOT NULL ORDER BY day""")
        for span in spans:
            found = opened.database.sql(
                f"SELECT question FROM asked WHERE {span.sql()} ORDER BY shuffled LIMIT {CHATS_READ}"
            )
            yield [question for (question,) in found.fetchall()]


def _as_chats(table: pd.DataFrame) -> pd.DataFrame:
    blanks = dict.fromkeys(TEXTS, "") | {"thumbs_down": False, "hand_off": False}
    return table.fillna(blanks).astype({name: type(blank) for name, blank in blanks.items()}).drop(columns="shuffled")


def as_day(day: Any) -> pd.Timestamp:
    try:
        return (
            pd.to_datetime(day, format="ISO8601") if isinstance(day, str) else pd.Timestamp(day.isoformat())
        ).normalize()
    except (ValueError, AttributeError):
        raise EvalkitError(f"Give a day as a date, or as text such as '2027-03-18', not {day!r}.") from None


def chats(
    logs: AnyLogs,
    day: Any = None,
    last: Any = None,
    *,
    where: Mapping[str, Any] | None = None,
    most: int = 1000,
    **options: Any,
) -> pd.DataFrame:
    """Read the chats of one `day`, of the days from `day` to `last`, or of all days.

    If there are more than `most`, errors and thumbs-down are kept first. The other options are those of `Logs`.
    """
    logs = as_logs(logs, **options)
    with logs.open() as opened:
        tally(logs, opened)
    return select(logs, Span(day, day if last is None else last, where or {}), most=most, order=f"{BAD} DESC")


def sample(
    logs: AnyLogs,
    *,
    per_day: int = 50,
    since: Any = None,
    keep: str | Sequence[str] = (),
    seed: int = 0,
    **options: Any,
) -> tuple[dict[str, Reply | None], list[Item]]:
    """Draw random chats of each day, as the answers and items of `run_eval`. `daily` of that run has a `pass_rate`.

    The columns in `keep` become metadata. A chat that ended in an error has no answer, so it does not pass.
    The other options are those of `Logs`.
    """
    require_between(1, integer=True, per_day=per_day)
    logs = as_logs(logs, **options)
    keep = as_names(keep)
    extras = aliases(name for name in keep if name not in _CHAT)
    rows = (
        f"SELECT {', '.join([*_CHAT, *extras])}, {_random_order(seed)} FROM chats WHERE {Span(since, None, {}).sql()}"
    )
    query = (
        f"SELECT unnest(min_by(chat, shuffled, {int(per_day)}), max_depth := 2) FROM ({rows}) chat GROUP BY chat.day"
    )
    with logs.open(list(extras.values())) as opened:
        opened.require("question", "answer")
        tally(logs, opened)
        table = _as_chats(opened.database.sql(query).order("time, shuffled").df()).rename(columns=extras)
    answers: dict[str, Reply | None] = {}
    items: list[Item] = []
    for place, chat in zip(table.groupby("day").cumcount(), table.to_dict("records"), strict=True):
        key = f"{chat['day']:%Y-%m-%d}-{place + 1}"
        known = {name: chat[name] for name in ("served_model", "latency_s", "cost")}
        answers[key] = None if chat["failed"] else Reply(chat["answer"], tools=_tools(chat), **known)
        item = {"id": key, "question": as_question(chat["question"]), "time": str(chat["time"]), "chat": chat["id"]}
        items.append(item | {name: chat[name] for name in ("prompt_version", *keep) if name not in item})
    return answers, items


def as_question(logged: str) -> str | list[Any]:
    """Turn a conversation that was logged as a list of messages back into one."""
    try:
        messages = json.loads(logged)
        return messages if logged.startswith("[{") and all({"role", "content"} <= set(m) for m in messages) else logged
    except (ValueError, TypeError, RecursionError):
        return logged


def _tools(chat: Mapping[Any, Any]) -> list[Any]:
    if not chat["used_tool"]:
        return []
    listed = parsed_or_text(chat["tools"])
    if not isinstance(listed, list):
        listed = re.findall(r"[\w.-]+", chat["tools"])
    return [tool if isinstance(tool, dict) else str(tool) for tool in listed]
