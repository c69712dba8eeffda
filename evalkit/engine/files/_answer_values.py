"""Read the answer in each row of a table, with what the row says about how it was made."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from ...errors import EvalkitError, shorten
from .. import replies
from ..data._answer import as_answer, parsed_format
from ..data._item import as_items
from ..data._reply import COUNTS, Answer, Reply
from ..frame._reply_cells import is_empty_list, recorded_answer
from ..replies._failure_marks import FAILURE_COLUMNS, why_failed
from ..text._amounts import read_amount
from ..utils.json_data import is_blank
from ..utils.validate import NOTHING
from ._cell_syntax import list_or_object
from ._column_map import Columns, follow, paths_in
from ._tables import Table

_LIST_KEYS = ("tools", "sources", "messages")
REPLY_KEYS = (*_LIST_KEYS, *COUNTS, "reasoning", "served_model", *FAILURE_COLUMNS)


def answer_values(table: Table, columns: Columns, column: str) -> list[Any]:
    """Return each row's answer, the error that stands in its place, or None."""
    values = _with_replies(table, columns, _without_empty_chats(_values_under(table, columns, column)))
    if "custom_id" in columns.seen:
        values = list(map(_as_only_call, values))
    for records in _records_around(column, table, columns):
        for index, record in enumerate(records):
            if type(record) is dict and (why := _why_no_answer(record, is_row=records is table.records)):
                values[index] = EvalkitError(why)
    return values


def _values_under(table: Table, columns: Columns, column: str) -> list[Any]:
    values = [
        value if type(value) is str or not is_blank(value) else None
        for value in columns.values_at(column, table.records)
    ]
    if column == "answer" and all(value is None for value in values):  # a logged chat holds its answer
        if any("messages" in fields for fields in table.records):
            return values
        chats = [fields.get("question", fields.get("input")) for fields in table.records]
        if all(isinstance(chat, list) for chat in chats):
            values = [item.get("answer") for item in as_items([{"question": chat} for chat in chats], table.place)]
    if all(value is None for value in values) and columns.name(column) not in map(columns.name, columns.seen):
        raise EvalkitError(
            f"{table.name} has no answers under {column!r}. Pass column= one of: {paths_in(table.records)}."
        )
    return values


def _without_empty_chats(values: list[Any]) -> list[Any]:
    """Read [] among conversations as no answer, which is what a trial that crashed leaves."""
    if not any(map(is_empty_list, values)):
        return values
    first = next((value for value in values if value is not None and not is_empty_list(value)), None)
    if not replies.is_known_format(parsed_format(first) if isinstance(first, str) else first):
        return values
    return [None if is_empty_list(value) else value for value in values]


def _as_only_call(value: Any) -> Any:
    """Read a row of a batch's output. It is the only call for its item, so a response with no tool call made none."""
    if type(value) is dict and replies.is_known_format(value):
        with contextlib.suppress(EvalkitError):  # the run reports it, in the answer's own row
            value = as_answer(value)
    if isinstance(value, Answer) and value.reply.tools is None and not value.reply.is_record:
        value.reply.tools = []
    return value


def _records_around(column: str, table: Table, columns: Columns) -> Iterator[list[Any]]:
    """Yield each level of records that holds the answers, since one of them may say that an answer was cut off."""
    if not {"response_metadata", "object", "choices", "candidates"}.isdisjoint(table.records[0]):
        yield table.records  # the row itself may be a response
    records: list[Any] = []
    for depth in range(column.count("."), 0, -1):
        path = column.rsplit(".", depth)[0]
        if any(record is not None for record in records):
            records = [follow(record, path.split(".")[-1:]) for record in records]
        else:  # the first level, or a key that itself holds dots
            records = columns.values_at(path, table.records)
        yield records


def _why_no_answer(record: dict[str, Any], *, is_row: bool) -> str:
    with contextlib.suppress(EvalkitError):  # the path may lead past the part that cannot be read
        if (completion := replies.read_result(record)) and (why := completion.last.why_unfinished()):
            return why
    return "" if is_row else why_failed(record)  # a row's own marks have been read as its columns


def _with_replies(table: Table, columns: Columns, values: list[Any]) -> list[Any]:
    """Let each answer carry what its row says about how it was made."""
    present = set(map(columns.name, columns.seen)).union(*table.records)
    if not (keys := [key for key in REPLY_KEYS if key in present]):
        return values
    answers = []
    for index, (fields, value) in enumerate(zip(table.records, values, strict=True)):
        cells = {key: _reply_cell(key, fields.get(key), table, index) for key in keys}
        answer = recorded_answer(cells | {"answer": value})
        if isinstance(answer, Reply):
            with contextlib.suppress(EvalkitError):  # the run reports it, in the answer's own row
                answer = as_answer(answer, fields.get("question"))
        answers.append(answer)
    return answers


def _reply_cell(key: str, cell: Any, table: Table, index: int) -> Any:
    if key in COUNTS and (isinstance(cell, str) or (isinstance(cell, int | float) and not 0 <= cell < math.inf)):
        amount = read_amount(str(cell), key.endswith("_tokens"))
        if amount is not None or str(cell).strip().lower() in NOTHING:
            return amount
    elif key in _LIST_KEYS and isinstance(cell, str):
        with contextlib.suppress(EvalkitError):
            return [value] if isinstance(value := list_or_object(cell), str) and value else value
    else:
        return cell
    raise EvalkitError(
        f"{table.place(index)}: {key!r} must hold {'a plain number' if key in COUNTS else 'a list'}, not "
        f"{shorten(str(cell), 60)!r}. If it is not about the answer, pass columns={ {key: f'item_{key}'} }."
    )
