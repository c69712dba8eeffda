"""Write a reply as the cells of a run's row, and read replies back from rows."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError, join_limited, shorten
from ..data._answer import as_one_call, parsed_format
from ..data._reply import COUNTS, STRUCTURED, Answer, NotRun, Reply, reply_fields
from ..replies._failure_marks import FAILURE_COLUMNS, why_failed
from ..utils import secrets
from ..utils.json_data import is_blank, to_json
from ._columns import WHY, Cells

if TYPE_CHECKING:
    import pandas as pd

REPLY_COLUMNS = ("answer", "served_model", *COUNTS, *STRUCTURED, "reasoning", "reasoning_shown", "is_record")


def reply_cells(answer: str) -> Cells:
    """Return the cells that hold an answer and its reply. `reply_from` is the way back."""
    if not isinstance(answer, Answer):
        return {"answer": answer}
    reply = answer.reply
    cells: Cells = reply_fields(reply)
    cells["answer"] = cells.pop("text")
    for name in STRUCTURED:
        if name in cells:
            cells[name] = to_json(cells[name])
    if reply.served_model:
        cells["served_model"] = reply.served_model
    if reply.cache_age_s is not None:
        cells["cache_age_s"] = reply.cache_age_s
    return cells


def partial_reply_cells(answer: str) -> Cells:
    """Return what is known of a call that gave no answer, and was billed all the same."""
    if not isinstance(answer, Answer):
        return {}
    cells = {name: getattr(answer.reply, name) for name in (*COUNTS, "served_model", "reasoning")}
    return {name: value for name, value in cells.items() if value not in (None, "")} | {"answer": str(answer)}


def reply_from(row: Mapping[Any, Any], *, restore: bool = True) -> Reply:
    """Rebuild the reply behind a row of a run. To grade it as it was said, `restore` its hidden secrets."""
    fields = _fields_in(row, restore=restore)
    reply = Reply(fields.pop("answer", ""), **fields)
    if "tools" not in fields:
        # The kit made a Model's only call itself, so there it knows that no tool was called. A function's messages
        # do not prove it: `converse` writes them down for an agent that returns only text.
        reply.tools = [] if _is_model(row.get("source")) else None
    return reply


def _is_model(source: object) -> bool:
    return isinstance(source, str) and ":" in source and not source.startswith("function:")


def _fields_in(cells: Mapping[Any, Any], *, restore: bool = True) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name in REPLY_COLUMNS:
        cell = cells.get(name)
        if is_blank(cell) or (isinstance(cell, str) and not cell):
            continue
        fields[name] = cell = secrets.restore(cell) if restore and isinstance(cell, str) else cell
        if name in STRUCTURED and isinstance(cell, str):
            try:
                fields[name] = json.loads(cell)
            except (RecursionError, ValueError):
                raise EvalkitError(f'The {name} cell must be JSON, such as ["a"], not {shorten(cell, 60)!r}.') from None
    return fields


def replies_from(frame: "pd.DataFrame") -> dict[Any, list[object]]:
    """Read a saved run or recorded trials: each id's answers by repeat. A row with no finished answer gives its error."""
    if "id" not in frame or not ("answer" in frame or "messages" in frame):
        raise EvalkitError(f"Recorded answers need the columns id and answer, not {join_limited(frame.columns)}.")
    if "run" in frame and len(names := frame["run"].unique()) > 1:
        raise EvalkitError(
            f"The answers hold several runs ({join_limited(names)}). Pick one: frame[frame.run == {names[0]!r}]."
        )
    if len(twice := frame["id"][frame.duplicated([name for name in ("id", "repeat") if name in frame])].unique()):
        raise EvalkitError(
            f"There is more than one recorded answer for {join_limited(twice)}. Number them in a 'repeat' column."
        )
    if "repeat" in frame:
        frame = frame.sort_values("repeat", kind="stable")
    is_run = "source" in frame and "item_hash" in frame
    explanations = [name for name in map(str, frame.columns) if name.startswith(WHY)]
    read = (*REPLY_COLUMNS, *(("error", "not_run", "source", *explanations) if is_run else FAILURE_COLUMNS))
    columns = {name: frame[name].tolist() for name in read if name in frame}
    answers: dict[Any, list[object]] = {}
    for key, row in zip(frame["id"].tolist(), zip(*columns.values(), strict=True), strict=True):
        cells = dict(zip(columns, row, strict=True))
        answers.setdefault(key, []).append(_saved_answer(cells) if is_run else recorded_answer(cells))
    return answers


def _saved_answer(row: Cells) -> object:
    error = row.get("error")
    # A check's error leaves the answer usable, and is explained in that check's `why_` cell.
    if _is_filled(error) and not any(_is_filled(row[name]) for name in row if name.startswith(WHY)):
        return (NotRun if row.get("not_run") is True else EvalkitError)(str(error))
    try:
        reply = reply_from(row)
        return as_one_call(reply) if _is_model(row.get("source")) else reply
    except EvalkitError as unreadable:
        return unreadable


def _is_filled(cell: object) -> bool:
    return not is_blank(cell) and bool(cell)


def is_empty_list(cell: object) -> bool:
    return type(cell) in (list, str) and cell in ([], "[]")


def recorded_answer(row: Cells) -> object:
    """Read one row of a user's table as a value for `as_answer`. An empty `tools` or `sources` cell means none."""
    if why := why_failed(row):
        return EvalkitError(why)
    if isinstance(answer := row.get("answer"), Reply):
        return answer
    try:
        fields = _fields_in(row)
        answer = fields.pop("answer", None)
        if isinstance(answer, str):
            answer = parsed_format(answer) if answer.strip() else None
        if answer is None:
            answer = fields.pop("messages", None) or None
        if answer is None and not fields.get("tools"):
            return None
        fields = {name: [] for name in ("tools", "sources") if name in row} | fields
        return Reply("" if answer is None else answer, **fields) if fields else answer
    except EvalkitError as unreadable:
        return unreadable
