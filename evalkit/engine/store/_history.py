"""Keep runs row by row, list them, and read them back."""

import contextlib
import dataclasses
import json
import math
import time
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...errors import EvalkitError, join_limited
from ..data._as_check import Item
from ..data._item import inputs_of
from ..data._reply import Reply
from ..data._row import Row, SetUp
from ..frame._build_frame import uneven_frame
from ..frame._columns import Cells
from ..frame._reply_cells import reply_from
from ..frame._row_cells import UNFINISHED, row_cells, set_up_cells
from ..utils import secrets
from ..utils.json_data import to_json
from ._sqlite import MAX_AGE_S, Store, query

_LISTED = ["id", "name", "time", "source", "items", "repeats", "pass_rate", "cost", "finished"]
_LISTED_CONSTANTS = ["git_commit", "git_changes", "stopped_by"]
_FORMAT = {"rows_format": 4}  # of the rows. A run that was kept before format 3 has no such mark.
_encode = json.JSONEncoder(default=lambda value: json.loads(to_json(value)), skipkeys=True).encode


class Recorder:
    """Writes one run to the history as its rows finish."""

    def __init__(
        self, store: Store, items: list[Item], repeats: int, set_up: SetUp, metadata: Mapping[str, Any], resumes: int
    ) -> None:
        self.store, self._set_up, self._repeats = store, set_up, repeats
        self._index_of = {item["id"]: index for index, item in enumerate(items)}
        named = [key for key, value in metadata.items() if isinstance(value, str) and secrets.is_secret(str(key))]
        notes = secrets.redact(_encode({**metadata, **dict.fromkeys(named, "[hidden]")}))
        head = (set_up.run, set_up.source, time.time(), len(items) * repeats, repeats, resumes)
        bodies = self._constants(), secrets.redact_known(_encode(items))
        store.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?)", *head, notes, *bodies)
        self._id = None if store.problem else store.execute("SELECT last_insert_rowid()")[0][0]

    def _constants(self) -> str:
        return secrets.redact_known(_encode(set_up_cells(self._set_up) | _FORMAT))

    def add(self, row: Row) -> None:
        """Queue a row. It is safe once the store has committed."""
        if self._id is None:
            return
        cells, index = row_cells(row), self._index_of[row.item["id"]]
        position = index * self._repeats + row.repeat
        if row.repeat >= self._repeats:  # the rows that `challenge` adds come after the first ones
            position = row.repeat * len(self._index_of) + index
            cells |= {"item": index, "repeat": row.repeat}
        ok = None if row.is_further else cells["ok"]  # it counts in no pass rate
        sql = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?)"
        self.store.add(sql, self._id, position, ok, _cost(cells), _without_secrets(cells))

    def close(self, *, finished: bool) -> None:
        """Keep what was learnt of the set-up while running. A run that was stopped early can still be resumed."""
        sql = "UPDATE runs SET finished = ?, constants = ? WHERE id = ?"
        self.store.execute(sql, finished and not self.store.problem, self._constants(), self._id)


def _without_secrets(row: Cells) -> str:
    """Encode a row. Its cells are restored after decoding, so a marker must stand for a secret as the cell has it."""
    if secrets.redact_known(text := _encode(row)) == text:
        return text
    cells = {name: secrets.redact_known(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
    return secrets.redact_known(_encode(cells))


def _cost(row: Cells) -> float | None:
    """Return what the row cost, or None where that is unknown."""
    cost = row.get("cost", 0.0 if row.get("error") and not row.get("answer") else math.nan) + row.get("judge_cost", 0)
    return None if math.isnan(cost) else float(cost)


@dataclasses.dataclass
class UnfinishedRun:
    """The run to go on with, and its answers by the item's inputs and the repeat. `passed_over` says why there is none."""

    id: int = 0
    replies: dict[tuple[str, int], Reply] = dataclasses.field(default_factory=dict)
    passed_over: str = ""


def unfinished_run(set_up: SetUp) -> UnfinishedRun:
    """Find the last run of this name if it lacks answers and its function is the same, with the runs that it resumed."""
    secrets.remember_all()
    name, source = set_up.run, set_up.source
    last = query("SELECT max(id) FROM runs WHERE name = ?", name)
    found = UnfinishedRun(run_id := (last and last[0][0]) or 0)
    while run_id:
        [(was, started, finished, repeats, resumes, stored, stored_items)] = query(
            "SELECT source, started, finished, repeats, resumes, constants, items FROM runs WHERE id = ?", run_id
        )
        if was != source:
            raise EvalkitError(f"Cannot resume {name!r}: it was a run of {was}, not of {source}. Use another name.")
        rows = [(at, json.loads(text)) for at, text in query("SELECT position, cells FROM rows WHERE run = ?", run_id)]
        complete = finished and not any(cells.get("no_answer") for _, cells in rows)
        before = _decode(stored)
        changed = (before.get("fingerprint"), before.get("system")) != (set_up.fingerprint, set_up.system)
        if complete or changed:
            why = "" if complete else "the code or the prompt changed since the run that did not finish"
            return UnfinishedRun(passed_over=why) if run_id == found.id else found
        items = _decode(stored_items)
        for position, cells in rows:
            age_s = time.time() - started + cells.get("cache_age_s", 0)
            if "answer" in cells and not cells.get("no_answer") and (age_s < MAX_AGE_S or not finished):
                with contextlib.suppress(EvalkitError):  # its secrets cannot be put back, so it is asked again
                    reply = reply_from(cells if "rows_format" in before else {"tools": "[]", "sources": "[]"} | cells)
                    reply.cache_age_s = age_s
                    index, repeat = _place(position, cells, repeats)
                    found.replies.setdefault((inputs_of(items[index]), repeat), reply)
        run_id = resumes
    return found


def _place(position: int, cells: Cells, repeats: int) -> tuple[int, int]:
    """Return the index of a stored row's item, and its repeat."""
    return (cells["item"], cells["repeat"]) if "item" in cells else divmod(position, repeats)


def _decode(text: str) -> Any:
    return json.loads(secrets.restore(text, strict=False))


def load_kept(name: str | int) -> pd.DataFrame:
    """Load the latest run of that name, or the run with that id. Rows that it should have reached and did not are errors."""
    column = "name" if isinstance(name, str) else "id"
    sql = f"SELECT id, size, repeats, constants, items FROM runs WHERE {column} = ? ORDER BY id DESC LIMIT 1"
    for run_id, size, repeats, constants, items in query(sql, name):
        secrets.remember_all()
        set_up, rows = json.loads(constants), dict[tuple[int, int], Cells]()
        if "stopped_by" not in set_up:
            unreached = {"error": UNFINISHED, "reason": UNFINISHED, "not_run": True}
            rows = {divmod(position, repeats): unreached for position in range(size)}
        for position, text in query("SELECT position, cells FROM rows WHERE run = ?", run_id):
            cells = json.loads(text)
            if position < size or not cells.get("not_run"):
                rows[_place(position, cells, repeats)] = cells
        run = uneven_frame(_decode(items), rows, set_up)
        if (version := set_up.get("rows_format", 2)) < _FORMAT["rows_format"]:
            from ._migrations import up_to_date

            run = up_to_date(run, version, set_up.get("directions", ""))
        return secrets.redact_frame(run)
    names = [row[0] for row in query("SELECT name FROM runs GROUP BY name ORDER BY max(id) DESC")]
    raise EvalkitError(
        f"There is no file {name!r}, and no run of that name in the history. The history has: "
        f"{join_limited(names) or 'none'}."
    )


def list_runs() -> pd.DataFrame:
    """List the history, oldest first, with a column for each key of `metadata=`. An `id` or `name` stands for its run."""
    from ...stats import wilson

    kept = query(
        """SELECT id, name, started, source, size, repeats, total(ok), count(ok) FILTER (WHERE position >= size),
                  CASE WHEN count(cost) = count(position) THEN sum(cost) END, finished, constants, metadata
           FROM runs LEFT JOIN rows ON run = id GROUP BY id ORDER BY id"""
    )
    listed = []
    for run_id, name, started, source, size, repeats, passed, later, cost, finished, stored, _ in kept:
        constants = json.loads(stored)
        items = constants.get("stopped_after", size // repeats)
        repeats += later // items  # the passes that a challenge added
        row = [run_id, name, started, source, items, repeats, passed / (items * repeats), cost, finished]
        listed.append(row + [constants.get(column, "") for column in _LISTED_CONSTANTS])
    runs = pd.DataFrame(listed, columns=_LISTED + _LISTED_CONSTANTS).astype({"finished": bool, "cost": float})
    runs["time"] = pd.to_datetime(runs["time"], unit="s", utc=True).dt.floor("s")
    bounds = [wilson(rate * items, items) for rate, items in zip(runs["pass_rate"], runs["items"], strict=True)]
    runs = runs.join(pd.DataFrame(bounds, columns=["low", "high"]))
    metadata = pd.DataFrame([json.loads(row[-1]) for row in kept])
    return runs.join(metadata.rename(columns={name: f"metadata_{name}" for name in runs}))
