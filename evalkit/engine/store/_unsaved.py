"""`Unsaved`: what a person has typed into a widget and not yet saved. It outlives the widget and the kernel."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import EvalkitError
from ..data._as_check import digest
from ..utils.json_data import to_json
from ._sqlite import WAIT_FOR_LOCK_S, Store, make_home

_PUT = "INSERT INTO unsaved VALUES (?, ?, ?) ON CONFLICT (owner, name) DO UPDATE SET value = excluded.value"


class Unsaved:
    """Values by name, each in a row of the store in `home`. Widgets that give the same `owner` share them."""

    def __init__(self, home: Path, *owner: str | Path) -> None:
        self._home = home
        self._owner = _as_text([self._relative(part) if isinstance(part, Path) else digest(part) for part in owner])
        for journal in home.glob(f"edits/{digest(' '.join(map(str, owner)))}.*"):
            self._carry_over(journal)

    def _relative(self, path: Path) -> Path:
        """Name a file from the store, so that the work is still found after the project's folder is moved."""
        with contextlib.suppress(ValueError):  # on Windows, another drive
            return Path(os.path.relpath(path, self._home.resolve()))
        return path

    def _carry_over(self, journal: Path) -> None:
        """Take in a file in which release 0.3 kept this work, and only then delete it."""
        try:
            text = journal.read_text("utf-8")
            self.update({"path": text} if journal.suffix == ".saved" else dict(json.loads(text)))
            journal.unlink()
        except FileNotFoundError:  # another kernel was quicker
            pass
        except (TypeError, json.JSONDecodeError, UnicodeError):
            raise EvalkitError(f"Cannot read the unsaved edits in {journal}. Move it away to go on.") from None

    @contextlib.contextmanager
    def _store(self) -> Iterator[Store]:
        with contextlib.closing(Store(folder=self._home)) as store:
            yield store
        store.require()

    def read(self) -> dict[str, Any]:
        with self._store() as store:
            rows = store.execute("SELECT name, value FROM unsaved WHERE owner = ? ORDER BY rowid", self._owner)
        return {json.loads(name): json.loads(value) for name, value in rows}

    def update(self, values: Mapping[str, object]) -> None:
        """Write these rows and no others. None removes a row."""
        with self._store() as store:
            for name, value in values.items():
                if value is None:
                    store.add("DELETE FROM unsaved WHERE owner = ? AND name = ?", self._owner, _as_text(name))
                else:
                    store.add(_PUT, self._owner, _as_text(name), _as_text(value))


@contextlib.contextmanager
def taking_turns(home: Path) -> Iterator[None]:
    """Keep other kernels' editors waiting. The lock has a file of its own, so that a long save holds up no run."""
    with contextlib.closing(sqlite3.connect(make_home(home) / "store.sqlite-turn", timeout=WAIT_FOR_LOCK_S)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


def _as_text(value: object) -> str:
    """Write JSON that SQLite takes, also if a browser sent half of an emoji."""
    return to_json(value).encode("utf-8", "backslashreplace").decode()
