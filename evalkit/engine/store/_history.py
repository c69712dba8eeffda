"""Keep runs row by row, list them, and read them back."""

import contextlib
import dataclasses
import json
import math
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError, join_limited
from ..data._as_check import Item
from ..data._frame import Cells, build_frame, only_asked
from ..data._item import inputs_of
from ..data._reply import Reply
from ..data._reply_cells import reply_from
from ..utils import secrets
from ..utils.json_data import to_json
from ._cache import MAX_AGE_S
from ._migrations import to_format_3
from ._sqlite import Store, query

if TYPE_CHECKING:
    import pandas as pd

UNFINISHED = "not run: the run did not finish"
_LISTED = ["id", "name", "time", "source", "items", "repeats", "pass_rate", "cost", "finished"]
_LISTED_CONSTANTS = ["git_commit", "git_changes", "stopped_by"]
_FORMAT = {"rows_format": 3}  # of the rows. A run that was kept before format 3 has no such mark.
_encode = json.JSONEncoder(default=lambda value: json.loads(to_json(value)), skipkeys=True).encode


class Recorder:
    """Writes one run to the history as its rows finish."""

    def __init__(
        self, store: Store, items: list[Item], repeats: int, constants: Cells, metadata: Mapping[str, Any], resumes: int
    ) -> None:
        self.store = store
        named = [key for key, value in metadata.items() if isinstance(value, str) and secrets.is_secret(str(key))]
        notes = secrets.redact(_encode({**metadata, **dict.fromkeys(named, "[hidden]")}))
        head = (constants["run"], constants["source"], time.time(), len(items) * repeats, repeats, resumes)
        bodies = map(secrets.redact_known, (_encode(constants | _FORMAT), _encode(items)))
        store.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?)", *head, notes, *bodies)
        self._id = None if store.problem else store.execute("SELECT last_insert_rowid()")[0][0]

    def add(self, position: int, row: Cells) -> None:
        """Queue a row. It is safe once the store has committed."""
        if self._id is not None:
            sql = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?)"
            ok = None if row.get("asked_again") else row["ok"]  # it counts in no pass rate
            self.store.add(sql, self._id, position, ok, _cost(row), _without_secrets(row))

    def finish(self) -> None:
        if not self.store.problem:
            self.store.execute("UPDATE runs SET finished = 1 WHERE id = ?", self._id)

    def mark_stopped(self, constants: Cells) -> None:
        """Keep the cells that say where `stop_early` ended the run. It stays unfinished, so it can be resumed."""
        sql = "UPDATE runs SET constants = ? WHERE id = ?"
        self.store.execute(sql, secrets.redact_known(_encode(constants | _FORMAT)), self._id)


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


def unfinished_run(constants: Cells) -> UnfinishedRun:
    """Find the last run of this name if it lacks answers and its function is the same, with the runs that it resumed."""
    secrets.remember_all()
    name, source = constants["run"], constants["source"]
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
        before = {"fingerprint": constants["fingerprint"], **_decode(stored)}  # format 1 has none
        changed = any(before.get(key) != constants.get(key) for key in ("code", "fingerprint", "system"))
        if complete or changed:
            why = "" if complete else "the function, its prompt or a helper changed since the run that did not finish"
            return UnfinishedRun(passed_over=why) if run_id == found.id else found
        items = _decode(stored_items)
        for position, cells in rows:
            age_s = time.time() - started + cells.get("cache_age_s", 0)
            if "answer" in cells and not cells.get("no_answer") and (age_s < MAX_AGE_S or not finished):
                with contextlib.suppress(EvalkitError):  # its secrets cannot be put back, so it is asked again
                    reply = reply_from(cells if "rows_format" in before else {"tools": "[]", "sources": "[]"} | cells)
                    reply.cache_age_s = age_s
                    index, repeat = (cells["item"], cells["repeat"]) if "item" in cells else divmod(position, repeats)
                    found.replies.setdefault((inputs_of(items[index]), repeat), reply)
        run_id = resumes
    return found


def _decode(text: str) -> Any:
    return json.loads(secrets.restore(text, strict=False))


def load_kept(name: str | int) -> "pd.DataFrame":
    """Load the latest run of that name, or the run with that id. Rows that it should have reached and did not are errors."""
    column = "name" if isinstance(name, str) else "id"
    sql = f"SELECT id, size, repeats, constants, items FROM runs WHERE {column} = ? ORDER BY id DESC LIMIT 1"
    for run_id, size, repeats, constants, items in query(sql, name):
        unreached = {"error": UNFINISHED, "reason": UNFINISHED, "not_run": True}
        rows: list[Cells] = [unreached] * size
        for position, cells in query("SELECT position, cells FROM rows WHERE run = ?", run_id):
            if position < size:
                rows[position] = json.loads(cells)
            else:  # from asking again
                rows.append(json.loads(cells))
        secrets.remember_all()
        set_up = json.loads(constants)
        run = build_frame(_decode(items), repeats, rows, set_up)
        run = run if "rows_format" in set_up else to_format_3(run)
        if "stopped_by" in run:
            run = only_asked(run, [row is not unreached for row in rows])
        return secrets.redact_frame(run)
    names = [row[0] for row in query("SELECT name FROM runs GROUP BY name ORDER BY max(id) DESC")]
    raise EvalkitError(
        f"There is no file {name!r}, and no run of that name in the history. The history has: "
        f"{join_limited(names) or 'none'}."
    )


def list_runs() -> "pd.DataFrame":
    """List the history, oldest first, with a column for each key of `metadata=`. An `id` or `name` stands for its run."""
    import pandas as pd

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
