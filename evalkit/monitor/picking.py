"""Pick chats out of the logs: those of some days to read, or a sample of each day to grade."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..errors import EvalkitError
from ..grading.outcomes import Item
from ..grading.replies import Reply
from .logs import TEXTS, AnyLogs, Logs, as_logs
from .sources import no_column, text

BAD = "(failed OR thumbs_down IS true OR ok IS false)"
_CHAT = ("id", "time", "day", *TEXTS[1:], "thumbs_down", "used_tool", "hand_off", "failed", "ok", "latency_s", "cost")


def select(
    logs: Logs,
    first: Any,
    last: Any,
    *,
    where: Mapping[str, Any],
    most: int,
    only: str = "true",
    order: str = "",
    per_day: bool = False,
    seed: int = 0,
    needs: Sequence[str] = (),
    extras: Sequence[str] = (),
) -> pd.DataFrame:
    """The chats that meet the SQL in `only`, sorted by `order` and then by chance. The same logs give the same chats."""
    tests = ["day IS NOT NULL", f"({only})"]
    tests += [
        f"day {sign} {text(as_day(day).date())}::DATE" for sign, day in ((">=", first), ("<=", last)) if day is not None
    ]
    for position, value in enumerate(where.values(), len(extras)):
        tests.append(f"extra{position} IS NULL" if pd.isna(value) else f"extra{position} = {text(value)}")
    names = {**{name: name for name in _CHAT}, **{f"extra{position}": name for position, name in enumerate(extras)}}
    # Unlike DuckDB's own hash, MD5 picks the same chats after an upgrade.
    luck = f"md5(concat(id, time, question, answer, {int(seed)})) AS luck"
    rows = f"SELECT {', '.join(names)}, {luck} FROM chats WHERE {' AND '.join(tests)}"
    if per_day:
        query = f"SELECT unnest(min_by(chat, luck, {int(most)}), max_depth := 2) FROM ({rows}) chat GROUP BY chat.day"
    else:
        query = f"{rows} ORDER BY {order}{', ' * bool(order)}luck LIMIT {int(most)}"
    with logs.open([*extras, *where]) as opened:
        if lacking := next((name for name in needs if name not in opened.fields), None):
            raise no_column("the logs", lacking, lacking, opened.columns)
        table: pd.DataFrame = opened.database.sql(query).df()
    table = table.sort_values(["time", "luck"]) if per_day else table
    blanks = dict.fromkeys(TEXTS, "") | dict.fromkeys(("thumbs_down", "hand_off"), False)
    table = table.astype(dict.fromkeys(TEXTS, "str")).fillna(blanks).astype({"thumbs_down": bool, "hand_off": bool})
    return table[list(names)].rename(columns=names).reset_index(drop=True)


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
    **reading: Any,
) -> pd.DataFrame:
    """The chats of a day, of `day` to `last`, or of all days. Past `most`, errors and thumbs-down are kept first."""
    return select(
        as_logs(logs, **reading), day, day if last is None else last, where=where or {}, most=most, order=f"{BAD} DESC"
    )


def sample(
    logs: AnyLogs, *, per_day: int = 50, since: Any = None, keep: Sequence[str] = (), seed: int = 0, **reading: Any
) -> tuple[dict[str, Reply | None], list[Item]]:
    """Random chats of each day, as the answers and items that `run_eval` takes. `daily` of that run has a `pass_rate`.

    The columns in `keep` become metadata. A chat that ended in an error has no answer, so it does not pass.
    """
    if per_day < 1:
        raise EvalkitError(f"per_day must be 1 or more, not {per_day}.")
    logs, keep = as_logs(logs, **reading), [keep] if isinstance(keep, str) else keep
    extras = [name for name in keep if name not in _CHAT]
    needs = ("question", "answer")
    table = select(logs, since, None, where={}, most=per_day, per_day=True, seed=seed, needs=needs, extras=extras)
    answers: dict[str, Reply | None] = {}
    items: list[Item] = []
    for place, chat in zip(table.groupby("day").cumcount(), table.to_dict("records"), strict=True):
        key = f"{chat['day']:%Y-%m-%d}-{place + 1}"
        known = {name: chat[name] for name in ("served_model", "latency_s", "cost")}
        answers[key] = None if chat["failed"] else Reply(chat["answer"], tools=_tools(chat), **known)
        metadata = {name: chat[name] for name in ("prompt_version", *keep)}
        items.append(
            {
                "id": key,
                "question": as_question(chat["question"]),
                "time": str(chat["time"]),
                "chat": chat["id"],
                **metadata,
            }
        )
    return answers, items


def as_question(logged: str) -> str | list[Any]:
    """A conversation that was logged as a list of messages becomes one again."""
    try:
        messages = json.loads(logged)
        return messages if logged.startswith("[{") and all({"role", "content"} <= set(m) for m in messages) else logged
    except (ValueError, TypeError, RecursionError):
        return logged


def _tools(chat: Mapping[Any, Any]) -> list[Any]:
    if not chat["used_tool"]:
        return []
    try:
        listed = json.loads(chat["tools"])
    except (ValueError, RecursionError):
        listed = None
    if not isinstance(listed, list):
        listed = re.findall(r"[\w.-]+", chat["tools"])
    return [tool if isinstance(tool, dict) else str(tool) for tool in listed]
