"""The SQLite file that holds the call cache, the run history and the widgets' unsaved work."""

import asyncio
import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...errors import EvalkitError

FORMAT_VERSION = 4
MAX_AGE_S = 7 * 24 * 3600  # of an answer that is used again
# This also brings an older store up to date. Format 1 hid secrets for good, so such answers must be asked for again.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS calls (
    key TEXT PRIMARY KEY, scope TEXT, model TEXT, served_model TEXT, created REAL, reply TEXT);
CREATE INDEX IF NOT EXISTS calls_by_age ON calls (created);
DELETE FROM calls WHERE instr(reply, '[hidden]');
CREATE TABLE IF NOT EXISTS versions_checked (scope TEXT PRIMARY KEY, time REAL);
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, source TEXT, started REAL, finished INTEGER, size INTEGER,
    repeats INTEGER, resumes INTEGER, metadata TEXT, constants TEXT, items TEXT);
CREATE TABLE IF NOT EXISTS rows (
    run INTEGER, position INTEGER, ok INTEGER, cost REAL, cells TEXT, PRIMARY KEY (run, position));
CREATE TABLE IF NOT EXISTS unsaved (owner TEXT, name TEXT, value TEXT, PRIMARY KEY (owner, name));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
WAIT_FOR_LOCK_S = 30
_MOUNTS = Path("/proc/self/mounts")
_LOCAL_FILE_SYSTEMS = ("ext", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay")


def home() -> Path:
    return Path(os.environ.get("EVALKIT_HOME") or ".evalkit").expanduser().absolute()


def make_home(folder: Path) -> Path:
    """Make the folder. It holds customers' text, so it keeps itself out of git."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text(".gitignore\nstore.sqlite*\n")
    return folder


def make_images_folder() -> Path:
    """Make the folder for images that came as bytes in a chat."""
    (folder := make_home(home()) / "images").mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


class Store:
    """A store whose failure never ends a run: `problem` says what went wrong, and the run goes on in memory."""

    def __init__(self, *, wanted: bool = True, folder: Path | None = None) -> None:
        self.path = (folder or home()) / "store.sqlite"
        self.problem = ""
        self._queued: list[tuple[str, Sequence[object]]] = []
        self._lock = threading.Lock()  # an interrupt closes the store while the loop's thread may still be writing
        self._connection: sqlite3.Connection | None = None
        with self._noting_problems():
            self._connection = self._open() if wanted else None

    def _open(self) -> sqlite3.Connection:
        make_home(self.path.parent)
        connection = sqlite3.connect(self.path, timeout=WAIT_FOR_LOCK_S, isolation_level=None, check_same_thread=False)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise EvalkitError(f"{self.path} has format {version}, from a newer evalkit. Upgrade evalkit to open it.")
        if not _is_on_a_local_disk(self.path):
            _set_journal_mode(connection, "DELETE")  # a write-ahead log needs memory that two machines cannot share
        elif version < FORMAT_VERSION:
            _set_journal_mode(connection, "WAL")
        if version < FORMAT_VERSION:
            connection.executescript(_SCHEMA)
        # With a write-ahead log, a commit survives kill -9 without waiting for the disk.
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20000")
        return connection

    def execute(self, sql: str, *values: object) -> list[Any]:
        with self._noting_problems():
            if self._connection:
                return self._connection.execute(sql, values).fetchall()
        return []

    def add(self, sql: str, *values: object) -> None:
        """Queue a write for the next `commit`."""
        with self._lock:
            self._queued.append((sql, values))

    def commit(self) -> None:
        with self._noting_problems():
            queued, self._queued = self._queued, []
            if self._connection and queued:
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    for sql, values in queued:
                        self._connection.execute(sql, values)

    async def committed(self) -> None:
        """Return once the queued writes are safe. Those from one turn of the loop share a transaction."""
        mine = self._queued
        await asyncio.sleep(0)
        if self._queued is mine:
            self.commit()

    def require(self) -> None:
        if self.problem:
            raise EvalkitError(self.problem)

    def close(self) -> None:
        self.commit()
        with self._lock:
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

    @contextlib.contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            self.problem = self.problem or (
                f"The store {self.path} cannot be used: {error}. "
                "Free some space, or move the file away if it is damaged. If its folder is read-only or on a network "
                "drive, point EVALKIT_HOME at a writable folder on a local disk."
            )


def _is_on_a_local_disk(path: Path) -> bool:
    """Ask Linux, where a JupyterHub's home folders are often on NFS. Other systems are taken to have local disks."""
    if not _MOUNTS.exists():
        return True
    file_systems = {}
    for line in _MOUNTS.read_text("utf-8", "replace").splitlines():
        _, folder, file_system, *_ = line.split(" ")
        file_systems[folder.replace(r"\040", " ")] = file_system
    for parent in map(str, path.resolve().parents):
        if parent in file_systems:
            return file_systems[parent].startswith(_LOCAL_FILE_SYSTEMS)
    return True


def _set_journal_mode(connection: sqlite3.Connection, mode: str) -> None:
    """This statement does not wait for a lock, so two kernels that start together must take turns."""
    for _ in range(100):
        try:
            connection.execute(f"PRAGMA journal_mode = {mode}")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)


def query(sql: str, *values: object, then: str = "") -> list[Any]:
    """Run a statement, and `then` another whose rows are wanted. Raise if the store is unusable, and make none."""
    if not (home() / "store.sqlite").exists():
        return []
    with contextlib.closing(Store()) as store:
        rows = store.execute(sql, *values)
        if then:
            rows = store.execute(then)
        store.require()
        return rows
