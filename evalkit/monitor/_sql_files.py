"""Find log files and their columns, and say in SQL how DuckDB reads each format."""

import contextlib
import glob
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from ..engine.files._headers import find_separator, normalize_header
from ..engine.utils.json_data import to_json
from ..engine.utils.sql import sql_identifier, sql_string
from ..errors import EvalkitError, join_limited
from ._file_copies import ReadableCopies, open_text
from ._sql_values import at_path, how_to_pass, sql_list

LogSource = pd.DataFrame | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Wanted = Mapping[str, Sequence[str]]  # each field, and the column names that may hold it
_FORMATS = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
_CSV_OPTIONS = (
    "auto_detect=false, store_rejects=true, hive_partitioning=false, max_line_size=8000000, buffer_size=16000000"
)
_FIRST_LINES = 200


@dataclass(frozen=True)
class Part:
    """Files with one layout. `select` gives the wanted fields, `file`, and `broken`: why a line is not a row."""

    select: str
    columns: Sequence[str]


def columns_for(choices: Iterable[str], columns: Sequence[str]) -> list[str]:
    """Find the columns that are among the choices, whatever their case, spaces and dashes. The likeliest is first."""
    spellings = {column: normalize_header(column) for column in columns}
    found = []
    for choice in choices:
        alike = normalize_header(choice)
        if choice in columns:
            found.append(choice)
        found += [column for column in columns if spellings[column] == alike]
    return list(dict.fromkeys(found))


def _cells(choices: Sequence[str], columns: Sequence[str], cell: Callable[[str], str]) -> list[str]:
    """Write the SQL for each place that may hold a field: a column, or a dotted path into one."""
    head, *steps = choices[0].split(".")
    found = list(map(cell, columns_for(choices, columns)))
    return found + [at_path(cell(column), steps) for column in columns_for([head], columns) if steps]


def _first_steps(wanted: Wanted) -> list[str]:
    return [choices[0].split(".")[0] for choices in wanted.values()]


def _used(wanted: Wanted, columns: Sequence[str]) -> list[str]:
    return columns_for(itertools.chain(*wanted.values(), _first_steps(wanted)), columns)


def parts(database: duckdb.DuckDBPyConnection, source: LogSource, wanted: Wanted, copies: ReadableCopies) -> list[Part]:
    if isinstance(source, pd.DataFrame):
        return [_frame(database, source, wanted)]
    formats: defaultdict[str, list[str]] = defaultdict(list)
    for path in log_files(source):
        kind = next(filter(None, (_FORMATS.get(suffix.lower()) for suffix in reversed(Path(path).suffixes))), None)
        if kind is None:
            raise EvalkitError(f"Cannot tell the format of {path}. Logs end in {join_limited(_FORMATS)}.")
        formats[kind].append(path)
    found = _csv({path: copies.of_csv(path) for path in formats["csv"]}, wanted)
    if formats["json"]:
        found.append(_json_lines(list(map(copies.of_json, formats["json"])), wanted))
    if formats["parquet"]:
        table = f"read_parquet({_paths(formats['parquet'])}, union_by_name=true, filename='evalkit_file')"
        found.append(_part(table, database.sql(f"FROM {table}").columns, wanted, sql_identifier))
    return found


def log_files(source: LogSource) -> list[str]:
    patterns = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(patterns, Sequence) or not all(isinstance(each, str | os.PathLike) for each in patterns):
        raise EvalkitError(
            "Logs are a DataFrame, a path, a glob or a list of paths. Put records in pd.DataFrame first."
        )
    files: dict[str, str] = {}
    for pattern in map(os.path.expanduser, patterns):
        matches = (
            [pattern] if os.path.isfile(pattern) else sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
        )
        if not matches:
            raise EvalkitError(f"No file matches {pattern}. Give a local file, or a glob such as logs/*.jsonl.")
        files |= {os.path.realpath(path): path for path in matches if os.path.getsize(path)}
    if not files:
        raise EvalkitError("The logs are empty.")
    return list(files.values())


def _paths(files: Iterable[str]) -> str:
    return sql_list(glob.escape(os.path.abspath(path)) for path in files)


def _part(table: str, columns: Sequence[str], wanted: Wanted, cell: Callable[[str], str]) -> Part:
    cells = ""
    for field, choices in wanted.items():
        if found := _cells(choices, columns, cell):
            cells += f"{found[0]} AS {field}, "
    shown = [column for column in columns if column != "evalkit_file"]
    return Part(f"SELECT {cells}evalkit_file AS file, NULL::VARCHAR AS broken FROM {table}", shown)


def _frame(database: duckdb.DuckDBPyConnection, frame: pd.DataFrame, wanted: Wanted) -> Part:
    if frame.index.name is not None and frame.index.name not in frame:
        frame = frame.reset_index()
    columns = list(map(str, frame.columns))
    if {"day", "n"} <= set(columns) and not columns_for(["question", "answer"], columns):
        raise EvalkitError(
            "This is a daily table, and the chats behind it are needed. Give the logs that it came from."
        )
    cells: dict[str, Any] = {"unused": pd.Series(False, frame.index)}  # DuckDB needs at least one column
    for column in _used(wanted, columns):
        values = frame.iloc[:, columns.index(column)]
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            values = values.dt.tz_convert("UTC")
        elif values.dtype == object:
            values = pd.Series(map(_as_cell, values), values.index, object)
        # DuckDB would guess an object column's type from a sample of it.
        cells[f"c{columns.index(column)}"] = values.astype("string") if values.dtype.kind == "O" else values
    database.register("frame", pd.DataFrame(cells, copy=False))
    table = "(SELECT *, 'the DataFrame' AS evalkit_file FROM frame)"
    return _part(table, columns, wanted, lambda column: f"c{columns.index(column)}")


def _as_cell(value: Any) -> Any:
    """Write lists and dicts as a JSON Lines log would hold them."""
    return to_json(value) if isinstance(value, list | tuple | dict | np.ndarray) else value


def _first_lines(path: str) -> list[str]:
    try:
        with open_text(path, errors="replace") as file:
            lines: list[str] = list(itertools.islice(file, _FIRST_LINES))
    except (OSError, EOFError) as error:
        raise EvalkitError(f"Cannot read {path}: {error}.") from None
    if lines and re.search("\0|\ufffd[^\ufffd]", lines[0]):  # a line may be cut inside its last character
        raise EvalkitError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return lines


def _json_lines(files: Sequence[str], wanted: Wanted) -> Part:
    """Read as lines, not as JSON, so that a broken one can be shown."""
    keys: dict[str, None] = {}
    for line in itertools.chain.from_iterable(map(_first_lines, files)):
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                keys |= dict.fromkeys(record)
    if not keys:
        raise EvalkitError(
            f"There is no JSON object at the start of {join_limited(files, 3)}. A JSON Lines log has one complete "
            "object on each line."
        )
    columns = list(keys)
    # A key that the first lines lack may still come later, and one field may change its spelling on the way.
    read = _used(wanted, [*columns, *_first_steps(wanted)])
    paths = ["/" + key.replace("~", "~0").replace("/", "~1") for key in read]
    cells = ""
    for field, choices in wanted.items():
        found = _cells(choices, read, lambda key: f"cells[{read.index(key) + 1}]")
        cells += f"coalesce({', '.join(found)}) AS {field}, "
    lines = f"""read_csv({_paths(files)}, columns={{line: 'VARCHAR'}}, header=false, delim=chr(1), quote='', escape='',
        strict_mode=false, filename=true, {_CSV_OPTIONS})"""
    select = f"""SELECT {cells}filename AS file, if(cells IS NULL, 'not valid JSON: ' || line, NULL) AS broken FROM (
        SELECT *, try(json_extract_string(line, {sql_list(paths)})) AS cells FROM {lines}
        WHERE line >= '!' OR trim(line) <> '')"""
    return Part(select, columns)


def _csv(files: Mapping[str, str], wanted: Wanted) -> list[Part]:
    """Group the files by layout. DuckDB's own sniffer may take bad rows for a title, and skip them."""

    def known_names(cells: Sequence[str]) -> int:
        return len(_used(wanted, cells)) if _cells(wanted["time"], cells, str) else 0

    layouts: defaultdict[tuple[int, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for path, readable in files.items():
        mark, header = find_separator("".join(_first_lines(readable)), known_names)
        if not header.score:
            raise no_column(path, "time", wanted["time"][0], header.cells)
        layouts[header.position, mark, tuple(header.cells)].append(readable)
    found = []
    for (skip, mark, columns), paths in layouts.items():
        # A space before a column's name means that one follows every separator.
        places = {
            column: f"{'ltrim' if column.startswith(' ') else ''}(c{columns.index(column)})" for column in columns
        }
        types = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(columns)))
        table = f"""read_csv({_paths(paths)}, columns={{{types}}}, header=true, skip={skip}, delim={sql_string(mark)},
            quote='"', escape='"', filename='evalkit_file', {_CSV_OPTIONS})"""
        found.append(_part(table, columns, wanted, places.__getitem__))
    return found


def no_column(place: str, field: str, column: str, columns: Iterable[str]) -> EvalkitError:
    fix = (
        " Name yours, or give a dotted path into it. " + how_to_pass(f'columns={{"{field}": "YOURS"}}') if field else ""
    )
    return EvalkitError(f"There is no {column!r} column in {place}. The columns are: {join_limited(columns, 30)}.{fix}")
