"""Where the logs are and how to read them: one table of chats in DuckDB, whatever the format and column names."""

import tempfile
import zoneinfo
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import duckdb
import pandas as pd
from duckdb.func import FunctionNullHandling

from ..engine.text._amounts import read_amount
from ..engine.utils.sql import sql_string
from ..errors import EvalkitError, join_limited, shorten
from . import _sql_files as sources
from . import _sql_values as cells
from ._file_copies import ReadableCopies
from ._logger import VERSION

TEXTS = ("id", "question", "answer", "served_model", "prompt_version", "tools", "error")
_NUMBERS = ("latency_s", "latency_ms", "cost")
_FLAGS = ("thumbs_down", "hand_off", "ok")
PARSED = ("feedback", *_NUMBERS, *_FLAGS)
FIELDS = ("time", "date", *TEXTS, *PARSED)
_USUAL_NAMES = {
    "time": ("timestamp", "created_at", "datetime", "ts", "date", "day"),
    "date": ("day",),
    "served_model": ("model",),
}
_HAND_OFF_TOOL = "(?i)hand.?(off|over)|escalat|transfer.?to"
_NO_DATE = "a time has no date. " + cells.how_to_pass('columns={"date": "YOURS"}')
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "500MB",
    "preserve_insertion_order": False,
    "disabled_optimizers": "build_side_probe_side,join_order",  # they would hold the chats in memory, not the feedback
}


@dataclass(frozen=True)
class Reading:
    """An open table named `chats`, and the fields that the logs are known to have."""

    database: duckdb.DuckDBPyConnection
    fields: frozenset[str]
    columns: Sequence[str]
    copies: ReadableCopies

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.fields:
                raise sources.no_column("the logs", name, name, self.columns)

    def rejected(self) -> list[str]:
        """List the lines that the last query could not split into cells."""
        if not self.database.sql("FROM duckdb_tables() WHERE table_name = 'reject_errors'").fetchall():
            return []
        rows = self.database.sql("""
            SELECT file_path || ', line ' || line, lower(min(error_type)), min(csv_line)
            FROM reject_errors JOIN reject_scans USING (scan_id, file_id) GROUP BY file_path, line ORDER BY file_path, line
        """)
        lost = []
        for place, cause, written in rows.fetchall():
            place, line = self.copies.with_original_names(place), written.strip()
            if cause == "unquoted value" and "\n" in line:  # each of those lines may have been a chat
                raise EvalkitError(f"{place} opens a quote that hides the lines after it. Close it or remove it.")
            if line:
                lost.append(f"{place}: {cause}: {line[:200]}")
        return lost


@dataclass(frozen=True, eq=False)
class Logs:
    """A DataFrame, or JSON Lines, CSV or Parquet files, with how to read them. Nothing is read until it is needed.

    `columns` maps the kit's names to your columns or dotted paths. Days are counted in `timezone`. Times with no offset
    are taken to be in `written_in`, or else in `timezone`; one that ends in a name such as PDT needs `written_in`.
    `down` lists the feedback values that mean a thumbs-down. `encoding` is for a file that is not UTF-8.
    """

    source: sources.LogSource = field(repr=False)
    _: KW_ONLY
    columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str = "UTC"
    written_in: str | None = None
    time_format: str | None = None
    down: Sequence[object] | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(column, str) for column in self.columns.values()):
            raise EvalkitError("Logs need a header row: columns maps the kit's names to its names, not to positions.")
        if unknown := [name for name in self.columns if name not in FIELDS]:
            raise EvalkitError(
                f'columns maps the kit\'s names to yours, as in {{"time": "created"}}. The kit has no {join_limited(unknown)}; '
                f"it has {join_limited(FIELDS, 20)}."
            )
        for zone in (self.timezone, self.written_in or "UTC"):
            try:
                zoneinfo.ZoneInfo(str(zone))
            except (KeyError, ValueError, OSError):
                raise EvalkitError(
                    f"There is no time zone {zone!r}. Use a name such as 'Asia/Tokyo' or 'UTC'."
                ) from None
        if self.down is not None and (not isinstance(self.down, list | tuple) or not self.down):
            raise EvalkitError("down is a list of the feedback values that mean a thumbs-down, as in down=[1, 2].")

    @contextmanager
    def open(self, extras: Sequence[str] = ()) -> Iterator[Reading]:
        """Open the chats as a table, with the user's columns in `extras` under their `aliases`."""
        wanted: dict[str, Sequence[str]] = {
            name: (name, *_USUAL_NAMES.get(name, ())) for name in (*FIELDS, "event", "v")
        }
        wanted |= {name: (column,) for name, column in self.columns.items()}
        wanted |= {alias: wanted.get(name, (name,)) for alias, name in aliases(extras).items()}
        with tempfile.TemporaryDirectory() as scratch:
            copies = ReadableCopies(scratch, self.encoding)
            try:
                with duckdb.connect(config=_SETTINGS | {"temp_directory": scratch}) as database:
                    zone = sql_string(self.written_in or self.timezone)
                    database.execute(f"SET TimeZone = {zone}; SET enable_progress_bar = false")
                    database.create_function(
                        "read_amount", _amount, ["VARCHAR"], "DOUBLE", null_handling=FunctionNullHandling.SPECIAL
                    )
                    yield self._read(database, wanted, copies)
            except duckdb.Error as error:
                cause = copies.with_original_names(str(error).partition("\n")[0].partition("Error: ")[2])
                if "state machine" in cause:
                    cause = "a CSV file mixes Windows and Unix line ends, or has a stray quote. Save it again."
                raise EvalkitError(f"Cannot read the logs: {shorten(cause, 500)}") from None

    def _read(self, database: duckdb.DuckDBPyConnection, wanted: sources.Wanted, copies: ReadableCopies) -> Reading:
        parts = sources.parts(database, self.source, wanted, copies)
        database.execute("CREATE VIEW raw AS " + " UNION ALL BY NAME ".join(f"({part.select})" for part in parts))
        columns = list(dict.fromkeys(column for part in parts for column in part.columns))
        found = {name for name, choices in wanted.items() if sources.columns_for(choices, columns)}
        extras = [name for name in wanted if name.startswith("extra")]
        raw = database.sql("FROM raw")
        kinds = dict(zip(raw.columns, map(str, raw.types), strict=True))
        for name in ("time", *self.columns, *extras):
            if name not in found and not (name in kinds and raw.filter(f"{name} IS NOT NULL").limit(1).fetchall()):
                raise sources.no_column("the logs", name if name in FIELDS else "", wanted[name][0], columns)
            found.add(name)
        blanks = "".join(f", NULL::VARCHAR AS {name}" for name in wanted if name not in kinds)
        timed = "raw"
        if "date" in found and kinds["time"] in ("VARCHAR", "TIME", "INTERVAL"):
            timed, kinds["time"] = f"(SELECT * REPLACE ({cells.DATE_AND_TIME} AS time) FROM raw)", "VARCHAR"
        if kinds["time"] == "VARCHAR" and not self.time_format:
            timed = cells.with_year_first(database, timed)
        moment = f"if(broken IS NULL, {cells.instant(kinds['time'], self.time_format, self.written_in)}, NULL)"
        lines = f"SELECT *{blanks}, {moment} AS moment FROM {timed}"
        if "id" in found and not isinstance(self.source, pd.DataFrame) and len(sources.log_files(self.source)) > 1:
            lines = _WITHOUT_OVERLAPS.format(lines=lines)
        database.execute(f"CREATE VIEW lines AS {lines}")
        rows = _WITH_LATE_FEEDBACK if {"v", "event"} <= found else "SELECT *, NULL::VARCHAR AS stray FROM lines"
        database.execute(f"CREATE VIEW chats AS {self._chats(rows, extras, kinds)}")
        return Reading(database, frozenset(found), columns, copies)

    def _chats(self, rows: str, extras: list[str], kinds: Mapping[str, str]) -> str:
        """Write the chats' SQL. A row with no `day` is no chat: `problem` says why, or names an unreadable cell."""
        readers = {name: cells.number(name) for name in _NUMBERS} | {name: cells.flag(name) for name in _FLAGS}
        readers["feedback"] = cells.thumbs_down("feedback", self.down)
        texts = [f"{'to_json' if 'STRUCT' in kinds.get(name, '') else ''}({name})::VARCHAR AS {name}" for name in TEXTS]
        read_cells = marks = bad_cells = ""
        for name, reader in readers.items():
            is_bad = f"CASE WHEN read_{name} IS NULL THEN {cells.filled(name)} ELSE false END"
            read_cells += f"{reader} AS read_{name}, "
            marks += f"read_{name}, {is_bad} AS bad_{name}, "
            bad_cells += f"WHEN {is_bad} THEN 'unreadable {name}: ' || {name}::VARCHAR "
        local = f"timezone({sql_string(self.timezone)}, moment)"
        if self.written_in:  # a date alone is that day in every zone
            local = f"if({cells.IS_DATE_ALONE}, moment::TIMESTAMP, {local})"
        return f"""
            SELECT {", ".join(extras + texts)}, local AS time, local::DATE AS day,
                {cells.has_zone(kinds["time"])} AS has_zone,
                local IS NULL AND broken IS NULL AND time IS NOT NULL AND NOT {cells.IS_CLOCK_ALONE} AS bad_time,
                feedback::VARCHAR AS feedback,
                coalesce(read_thumbs_down, read_feedback) AS thumbs_down, read_ok AS ok, read_cost AS cost,
                coalesce(read_latency_s, read_latency_ms / 1000) AS latency_s,
                {cells.present("tools")} AS used_tool, {cells.failed("error")} AS failed,
                coalesce(read_hand_off, regexp_matches(tools::VARCHAR, {sql_string(_HAND_OFF_TOOL)})) AS hand_off,
                {marks}
                CASE WHEN stray IS NOT NULL THEN 'feedback for a chat that is not in these logs: ' || stray
                    ELSE file || ': ' || left(CASE
                        WHEN broken IS NOT NULL THEN broken
                        WHEN local IS NULL AND {cells.IS_CLOCK_ALONE} THEN {sql_string(_NO_DATE)}
                        WHEN local IS NULL THEN coalesce('unreadable time: ' || time::VARCHAR, 'a row has no time')
                        {bad_cells} END, 200)
                END AS problem
            FROM (
                SELECT *, {read_cells}
                    CASE WHEN moment BETWEEN TIMESTAMPTZ '2000-01-01' AND TIMESTAMPTZ '2100-01-01'
                        THEN {local} END AS local
                FROM ({rows}))"""


def _amount(cell: str | None) -> float | None:
    return read_amount(cell) if cell else None


# An id alone does not name a chat: the turns of a conversation may share one, and each file may count from 1.
_WITHOUT_OVERLAPS = """
    WITH keyed AS NOT MATERIALIZED (
        SELECT *, if(id::VARCHAR <> '' AND moment IS NOT NULL,
            hash(id::VARCHAR, epoch_ms(moment) // 1000, nullif(question::VARCHAR, '')), NULL) AS chat
        FROM ({lines}))
    SELECT keyed.* EXCLUDE (chat) FROM keyed LEFT JOIN (
        SELECT chat, max(file) AS last_file FROM keyed GROUP BY chat HAVING min(hash(file)) <> max(hash(file))
    ) USING (chat) WHERE last_file IS NULL OR file = last_file"""
_WITH_LATE_FEEDBACK = f"""
    SELECT chat.* REPLACE (coalesce(late.feedback, chat.feedback::VARCHAR) AS feedback),
        if(chat.file IS NULL, late.id::VARCHAR, NULL) AS stray
    FROM (
        FROM lines WHERE CASE WHEN try_cast(v AS INTEGER) > {VERSION}
            THEN error(file || ' has format version ' || v || '. Upgrade evalkit to read it.')
            ELSE event IS DISTINCT FROM 'feedback' END
    ) chat FULL JOIN (
        SELECT id, arg_max_null(feedback::VARCHAR, coalesce(moment, 'epoch')) AS feedback
        FROM lines WHERE event = 'feedback' GROUP BY id
    ) late ON chat.id = late.id"""

AnyLogs = Logs | sources.LogSource


def aliases(extras: Iterable[str]) -> dict[str, str]:
    """Give users' columns names that are safe in SQL."""
    return {f"extra{position}": name for position, name in enumerate(extras)}


def as_names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def as_logs(logs: AnyLogs, **options: Any) -> Logs:
    """Make a `Logs` with these options. One that is None stays as it was."""
    given = {name: value for name, value in options.items() if value is not None}
    return replace(logs, **given) if isinstance(logs, Logs) else Logs(logs, **given)
