"""Read the answer in each row of a table, with what the row says about how it was made."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

from .._utils.validate import DECIMAL_COMMA, NO, NOTHING, THOUSANDS_COMMAS
from ..core._endings import ENDING_COLUMNS, why_not_whole
from ..core._item import as_items
from ..core._messages import conversation_in
from ..core._reply import COUNTS, TOOLS_AND_SOURCES, Reply, as_answer, conversation_as_json, is_blank
from ..core._reply_cells import is_empty_list, recorded_answer
from ..errors import EvalkitError, shorten
from ..text._fold import fold, plain
from ._cell_syntax import list_or_object
from ._columns import Columns, follow, leaves, paths_in
from ._sets import ANSWER_WORD, ITEM_KEYS
from ._tables import Table

REPLY_KEYS = (*TOOLS_AND_SOURCES, *COUNTS, "messages", "reasoning", "served_model", *ENDING_COLUMNS)
_WRAPPER_KEYS = frozenset(("choices", "turns", "candidates", "completion", "finish_reason", "reference", "usage"))


def answer_values(table: Table, columns: Columns, column: str) -> list[Any]:
    """Give each row's answer, the error that stands in its place, or None."""
    values = _with_replies(table, columns, _without_empty_chats(_values_under(table, columns, column)))
    for records in _records_around(column, table, columns):
        for index, record in enumerate(records):
            if type(record) is dict and (why := why_not_whole(record)):
                values[index] = EvalkitError(why)
    return values


def _values_under(table: Table, columns: Columns, column: str) -> list[Any]:
    values = [
        value if type(value) is str or not is_blank(value) else None
        for value in columns.values_at(column, table.records)
    ]
    first = next((value for value in values if value is not None), None)
    if first is None and column == "answer":  # a logged chat holds its answer
        if any("messages" in fields for fields in table.records):
            return values
        chats = [fields.get("question", fields.get("input")) for fields in table.records]
        if all(isinstance(chat, list) for chat in chats):
            values = [item.get("answer") for item in as_items([{"question": chat} for chat in chats], table.place)]
            first = next((value for value in values if value is not None), None)
    if first is None and columns.name(column) not in map(columns.name, columns.seen):
        texts = {path: value for fields in table.records[:20] for path, value in leaves(fields) if value}
        likely = max(texts, key=lambda path: _likeness(path, texts[path]), default="id")
        guess = (
            f" Most likely it is column={_whole_chat_at(likely, table, columns)!r}." if _likeness(likely, "")[0] else ""
        )
        raise EvalkitError(
            f"{table.name} has no answers under {column!r}. Pass column= one of: {paths_in(table.records)}.{guess}"
        )
    if column == "answer" or _is_chat(first):
        return values
    inside = dict(leaves(first, column))
    if any(_WRAPPER_KEYS.intersection(path.removeprefix(column).split(".")) for path in inside) or (
        isinstance(first, list) and column.endswith("turns")
    ):
        likely = _whole_chat_at(max(inside, key=lambda path: _likeness(path, inside[path])), table, columns)
        raise EvalkitError(
            f"{table.name}: {column!r} holds a record around the answer, which would be graded with it. Pass "
            f"column={likely!r}. To grade the whole record, map it to 'answer' in columns instead."
        )
    return values


def _without_empty_chats(values: list[Any]) -> list[Any]:
    """Read [] among conversations as no answer, which is what a trial that crashed leaves."""
    if not any(map(is_empty_list, values)):
        return values
    first = next((value for value in values if value is not None and not is_empty_list(value)), None)
    return [None if is_empty_list(value) else value for value in values] if _is_chat(first) else values


def _is_chat(value: object) -> bool:
    """Tell whether a value would be graded as a conversation or a provider's response, and not as JSON."""
    try:
        return bool(conversation_as_json(value) if isinstance(value, str) else conversation_in(value))
    except EvalkitError:  # it was cut off, or it wraps its messages
        return isinstance(value, dict) and bool(why_not_whole(value))


def _records_around(column: str, table: Table, columns: Columns) -> Iterator[list[Any]]:
    """Give each level of records that holds the answers, since one of them may say that an answer was cut off."""
    if not {"response_metadata", "object"}.isdisjoint(table.records[0]):  # the row itself is a response
        yield table.records
    records: list[Any] = []
    for path in _starts_of(column):
        if any(record is not None for record in records):
            step = path.split(".")[-1:]
            records = [follow(record, step) for record in records]
        else:  # the first level, or a key that itself holds dots
            records = columns.values_at(path, table.records)
        yield records


def _starts_of(path: str) -> list[str]:
    return [path.rsplit(".", depth)[0] for depth in range(path.count("."), 0, -1)]


def _whole_chat_at(path: str, table: Table, columns: Columns) -> str:
    """Shorten a path to the chat that it leads into. One part of that may be the user's words, or reasoning."""
    rows = table.records[:20]
    return next((start for start in _starts_of(path) if any(map(_is_chat, columns.values_at(start, rows)))), path)


def _likeness(path: str, value: object) -> tuple[bool, bool, bool, int]:
    """Rank a column as the answer: text that is no key of an item, by its name, and then by its length."""
    names = path.lower().split(".")
    named = bool(ANSWER_WORD.search(path.lower()))
    other = any(name in (*ITEM_KEYS, *COUNTS, "input", "reference", "1") or name.endswith("id") for name in names)
    return not other or path.endswith(".answer"), isinstance(value, str | list), named, len(str(value))


def _with_replies(table: Table, columns: Columns, values: list[Any]) -> list[Any]:
    """Let each answer carry what its row says about how it was made."""
    present = {key for keys in set(map(tuple, table.records)) for key in keys} | set(map(columns.name, columns.seen))
    if not (keys := [key for key in REPLY_KEYS if key in present]):
        return values
    unreported = tuple(key for key in TOOLS_AND_SOURCES if key not in present)
    answers = []
    for index, (fields, value) in enumerate(zip(table.records, values, strict=True)):
        cells = {key: _reply_cell(key, fields[key], table, index) for key in keys if key in fields}
        answer = recorded_answer(cells | {"answer": value}, unreported)
        with contextlib.suppress(EvalkitError):  # the run reports it, in the answer's own row
            answer = as_answer(answer) if isinstance(answer, Reply) else answer
        answers.append(answer)
    return answers


def _reply_cell(key: str, cell: Any, table: Table, index: int) -> Any:
    try:
        if key in COUNTS and (isinstance(cell, str) or (isinstance(cell, int | float) and not 0 <= cell < math.inf)):
            return _amount(str(cell), whole=key.endswith("_tokens"))
        if key == "error" and fold(str(cell)) in (*NOTHING, *NO):
            return None
        if isinstance(cell, str) and key in (*TOOLS_AND_SOURCES, "messages"):
            return [value] if isinstance(value := list_or_object(cell), str) and value else value
    except (EvalkitError, ValueError):
        raise EvalkitError(
            f"{table.place(index)}: {key!r} must hold {'a plain number' if key in COUNTS else 'a list'}, not "
            f"{shorten(str(cell), 60)!r}. If it is not about the answer, pass columns={ {key: f'item_{key}'} }."
        ) from None
    return cell


def _amount(cell: str, *, whole: bool) -> float | None:
    """Read a count, a cost or a time. In 1,200 or 1.200 the mark parts thousands only if the number must be whole."""
    if cell.isdecimal() or (not whole and cell.replace(".", "", 1).isdecimal()):  # the usual case
        return int(cell) if whole else float(cell)
    text = plain(cell).lower().strip(" $")
    if text in NOTHING:
        return None
    if whole and re.fullmatch(r"[1-9]\d{0,2}([,. ]\d{3})+", text) and not text.endswith(".000"):
        text = re.sub(r"\D", "", text)
    elif re.fullmatch(DECIMAL_COMMA, text := text.replace(" ", "")):
        text = text.replace(".", "").replace(",", ".")
    elif re.fullmatch(THOUSANDS_COMMAS, text):
        text = text.replace(",", "")
    if not 0 <= (amount := float(text)) < math.inf:
        raise ValueError(text)
    return int(amount) if whole and amount.is_integer() else amount
