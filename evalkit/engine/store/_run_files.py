"""Save a run as JSON Lines that diff well, and load one from a file or the history."""

import codecs
import json
import numbers
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import pandas as pd
import pydantic_core

from ...errors import EvalkitError, join_limited
from ..files._write import atomic_write, starts_with
from ..frame._build_frame import is_text
from ..frame._columns import SETUP_COLUMNS
from ..frame._run import as_run
from ..utils import secrets
from ..utils.gc import relaxed_gc
from ..utils.json_data import to_json
from ._history import load_kept

FORMAT_VERSION = 4
_BATCH = 200
# The header holds nothing that two branches would both change by adding an item, so that their baselines merge.
_SAID_ONCE = [name for name in ("run", "model", *SETUP_COLUMNS) if not name.startswith("git_")]
_END = {"evalkit_end": True}  # the last line, without which the file was cut short


class MergeConflict(EvalkitError):
    """Git left its conflict markers in a saved run."""


@relaxed_gc()
def save_run(run: pd.DataFrame, path: str | Path) -> None:
    """Save a run as JSON Lines, for `load_run`: a header line, then a line for each row, without its empty cells."""
    as_run(run)
    require_run_path(path)
    run = secrets.redact_frame(run)
    same = {name: run[name].iloc[0] for name in _SAID_ONCE if name in run and run[name].nunique(dropna=False) == 1}
    types = {str(name): "str" if is_text(column) else str(column.dtype) for name, column in run.items()}
    header = {"evalkit_run": FORMAT_VERSION, "columns": types, "every_row": same}
    rest = run.drop(columns=list(same))
    names = [str(name) for name in rest]
    columns = [rest[name].astype(object).where(rest[name].notna(), None).tolist() for name in rest]
    blanks = [_blank(types[name]) for name in names]
    with (
        atomic_write(path, is_own=is_saved_run) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
    ):
        file.write(to_json(header) + "\n")
        for row in zip(*columns, strict=True):
            cells = {name: cell for name, cell, blank in zip(names, row, blanks, strict=True) if cell != blank}
            file.write(to_json(cells) + "\n")
        file.write(to_json(_END) + "\n")


def is_saved_run(path: str | Path) -> bool:
    file = Path(path).expanduser()
    return file.is_file() and starts_with(b'{"evalkit_run"')(file)


def require_run_path(path: str | Path) -> str | Path:
    if Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".html", ".md", ".xml"):
        raise EvalkitError(f"A saved run is JSON Lines: name it {Path(path).stem}.jsonl. For other forms use report.")
    return path


def _blank(dtype: str) -> str | None:
    return "" if dtype == "str" else None


@relaxed_gc()
def load_run(name_or_path: str | int | Path) -> pd.DataFrame:
    """Load a run by its file's path, by its name in the history (the latest of that name), or by its id in `list_runs`."""
    if isinstance(name_or_path, int | numbers.Integral):
        return load_kept(int(name_or_path))
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        return load_kept(str(name_or_path))
    try:
        with path.open("rb") as file:
            return _read_run(_batches(file, path), path)
    except OSError as error:
        raise EvalkitError(f"Cannot read {path}: {error.strerror}.") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise _not_a_run(path, 1) from None


def _read_run(batches: Iterator[list[Any]], path: Path) -> pd.DataFrame:
    header, *first_rows = next(batches, [])
    if header["evalkit_run"] > FORMAT_VERSION:
        raise EvalkitError(f"{path} has format {header['evalkit_run']}, from a newer evalkit. Upgrade to open it.")
    types = header["columns"]
    blanks = {name: header["every_row"].get(name, _blank(dtype)) for name, dtype in types.items()}
    cells: dict[str, list[Any]] = {"id": [], "ok": []}  # a column that no row names needs no list
    has_end = False
    for rows in chain([first_rows], batches):
        if has_end := (rows[-1] == _END if rows else has_end):
            rows = rows[:-1]
        for name in set().union(*rows).intersection(types).difference(cells):
            cells[name] = [blanks[name]] * len(cells["ok"])
        for name, column in cells.items():
            column += map(dict.get, rows, repeat(name), repeat(blanks[name]))
    size = len(cells["ok"])
    if not (size == header["rows"] if "rows" in header else has_end):  # before format 4, the header counted the rows
        raise EvalkitError(f"{path} ends after {size:,} rows, and not where it should. It was cut or edited.")
    for name, by_id in header.get("by_id", {}).items():  # format 3 kept `best_accepted` in the header
        cells[name] = [by_id.get(str(key), "") for key in cells["id"]]
    if odd := [key for key, ok in zip(cells["id"], cells["ok"], strict=True) if type(ok) is not bool]:
        raise EvalkitError(f"{path}: 'ok' must be true or false, and is not for {join_limited(odd)}.")
    columns = {name: pd.Series(cells.pop(name, blanks[name]), range(size), dtype) for name, dtype in types.items()}
    run = pd.DataFrame(columns, copy=False)
    if header["evalkit_run"] == FORMAT_VERSION:
        return run
    from ._migrations import file_up_to_date

    return file_up_to_date(run, header["evalkit_run"])


def _batches(file: Iterable[bytes], path: Path) -> Iterator[list[Any]]:
    """Parse lines some at a time: as one array, which is quicker, and few enough to stay in the CPU's cache."""
    for first_line in count(1, _BATCH):
        if not (lines := list(islice(file, _BATCH))):
            return
        if first_line == 1:
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        array = b"[0" + b"".join([line if line.isspace() else b"," + line for line in lines]) + b"]"
        try:
            yield _parse(array)[1:]
        except json.JSONDecodeError as error:
            at = min(error.lineno, len(lines)) - 1
            if lines[at].startswith(b"<<<<<<<"):
                advice = "Record it again with `evalkit run --accept`, or keep one side of each conflict."
                raise MergeConflict(
                    f"{path}, line {first_line + at}: git left a merge conflict here. {advice}"
                ) from None
            raise _not_a_run(path, first_line + at) from None


def _parse(data: bytes) -> Any:
    try:
        return pydantic_core.from_json(data)  # quicker, and it shares equal strings
    except ValueError:  # it refuses half a surrogate pair, which a model's text may hold
        return json.loads(data)


def _not_a_run(path: Path, line: int) -> EvalkitError:
    return EvalkitError(f"{path}, line {line}: this is not a run as save_run or `evalkit run -o` writes it.")
