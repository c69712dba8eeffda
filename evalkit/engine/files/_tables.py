"""Read the rows of a file in any format, or of a table in memory, as records with the names that the caller reads."""

import csv
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from ...errors import EvalkitError, join_limited, shorten
from ..data._item import EvalSet, records_of
from ..utils.validate import require_type
from ._column_map import Columns
from ._headers import TABBED, Header, find_header
from ._json_files import json_values

Source: TypeAlias = "str | Path | EvalSet"
SPREADSHEETS = (".csv", *TABBED, ".xlsx")
FORMATS = (*SPREADSHEETS, ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".parquet")
_TOTAL = re.compile(r"(grand )?totals?:?|合計|総計", re.IGNORECASE)
_AMOUNT = re.compile(r"[-$£€¥]*\d[\d.,]*[%円]?")


@dataclass
class Table:
    """The records of a source. A spreadsheet's values are text, and its empty cells and rows are left out."""

    name: str
    records: list[dict[str, Any]]
    unit: str = "item"  # or "row" or "line", which have their `numbers` in the file
    numbers: Sequence[int] = ()

    def place(self, index: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[index] if self.numbers else index + 1}"


def format_of(path: str | Path) -> str:
    require_type(path, str | os.PathLike, "Give the path of a file")
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise EvalkitError(f"Cannot tell the format of {path}. Its name must end in one of {', '.join(FORMATS)}.")
    return suffix


def read_table(
    source: Source, columns: Columns, encoding: str | None, sheet: str | None, by_id: str | None = None
) -> Table:
    """Read a file or records. `by_id` names the field that JSON or YAML may give as one mapping from id to value."""
    if not isinstance(source, str | os.PathLike):
        table = Table("The table", [_copied(record, columns) for record in records_of(source)])
    elif (suffix := format_of(source)) == ".parquet":
        from ._parquet import read_parquet

        table = Table(str(source), read_parquet(source))
    elif suffix == ".xlsx":
        table = _workbook_table(source, columns, sheet)
    elif suffix in SPREADSHEETS:
        from ._delimited import delimited_rows

        score = columns.score if columns.header else lambda cells: 0
        table = _grid_table(*delimited_rows(_text_of(source, encoding), suffix, score), source, columns)
    else:
        table = _nested_table(_text_of(source, encoding), source, columns, sheet, by_id)
    if table.unit != "row":
        _rename_keys(table, columns)
    if table.records:
        columns.complete(table.records, table.name)
    return table


def _copied(record: object, columns: Columns) -> Any:
    if not isinstance(record, Mapping):
        return record
    return {key if type(key) is str else columns.title(key): value for key, value in record.items()}


def _text_of(path: str | Path, encoding: str | None) -> str:
    """Read a file without the code fence of text copied from a chat or a README, and without Excel's "sep=" line."""
    from ._file_bytes import read_text

    text = read_text(path, encoding=encoding)
    if fenced := re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL):
        return fenced[1]
    return text[len("sep=;") :] if re.match(r"sep=.\n", text) else text


def _nested_table(text: str, path: str | Path, columns: Columns, sheet: str | None, by_id: str | None) -> Table:
    if (suffix := format_of(path)) in (".yaml", ".yml"):
        from ._yaml import yaml_values

        values = [document for document in yaml_values(text, path) if document[1] != ""]
    else:
        values = json_values(text, path)
    first = values[0][1] if values else None
    if isinstance(first, dict) and "evalkit_run" in first:
        raise EvalkitError(f"{path} is a saved run: open it with load_run. To grade it again, give that to run_eval.")
    if suffix in (".jsonl", ".ndjson") and isinstance(first, dict) and (by_id or "id" in first):
        first = None  # a line is a record, even where it is the only one
    if len(values) == 1 and isinstance(first, dict | list):
        from ._layouts import records_in, require_no_checks_beside

        under, records = records_in(first, str(path), columns, sheet, by_id)
        if under and columns.expect[0] == "question":  # a set, and not answers or labels
            require_no_checks_beside(first, under, records, str(path), columns)
        return Table(f"{path}, under {under}" if under else str(path), records)
    return Table(str(path), [value for _, value in values], "line", [line for line, _ in values])


def _rename_keys(table: Table, columns: Columns) -> None:
    for index, fields in enumerate(table.records):
        try:
            if type(fields) is not dict:
                raise ValueError(f"each entry must have keys and values, not be {shorten(repr(fields), 60)}")
            if (names := columns.names(keys := tuple(fields))) != keys:
                table.records[index] = dict(zip(names, fields.values(), strict=True))
        except ValueError as error:
            raise EvalkitError(f"{table.place(index)}: {error}.") from None


def _workbook_table(path: str | Path, columns: Columns, sheet: str | None) -> Table:
    from ._xlsx_cells import read_workbook

    grids = read_workbook(path)
    if sheet is not None and sheet not in grids:
        raise EvalkitError(f"{path} has no sheet {sheet!r}; it has {join_limited(grids)}.")
    found = {name: find_header(grid, columns.score) for name, grid in grids.items() if sheet in (None, name)}
    fitting = [name for name, header in found.items() if (header.score if columns.header else header.cells)]
    if len(fitting) > 1:
        raise EvalkitError(f"{path} has such rows on the sheets {join_limited(fitting)}. Pass sheet={fitting[0]!r}.")
    name = fitting[0] if fitting else max(found, key=lambda name: len(grids[name]), default="")
    return _grid_table(iter(grids.get(name, ())), found.get(name, Header(0, 0, [])), path, columns)


def _grid_table(grid: Iterator[list[str]], header: Header, path: str | Path, columns: Columns) -> Table:
    records, numbers, number = list[dict[str, Any]](), [], header.position if columns.header else 0
    try:
        if columns.header:
            titles = next(islice(grid, header.position, None), [])
            if not titles:
                raise EvalkitError(f"{path} has no {columns.expect[0]!r} column, as it is empty.")
            if not header.score:
                raise columns.lacking(path, [dict(zip(titles, [*next(grid, []), *titles], strict=False))])
        else:
            grid = iter(rows := list(grid))
            _require_no_title(rows, path)
            titles = [columns.title(position) for position in range(max(map(len, rows), default=0))]
        names = columns.names(tuple(titles))
        number += columns.header
        for cells in grid:
            if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
                raise ValueError(
                    f"it has {len(cells)} cells and the header has {len(names)}. Put quotes around a cell that "
                    "holds the separator"
                )
            number += 1
            if cells != titles and any(map(str.strip, cells)):  # files joined end to end repeat their header
                records.append({name: cell for name, cell in zip(names, cells) if cell})  # noqa: B905
                numbers.append(number)
    except csv.Error as error:
        raise EvalkitError(
            f'{path}, row {number + 1}: a quote is out of place ({error}). Write a cell with quotes as "a ""b"" c".'
        ) from None
    except ValueError as error:
        raise EvalkitError(f"{path}, row {number + 1}: {error}.") from None
    table = Table(str(path), records, "row", numbers)
    _require_no_footer(table)
    return table


def _require_no_footer(table: Table) -> None:
    """Refuse what is left of a code fence, and a last row of sums. Either would become an item or a label."""
    for index, fields in enumerate(table.records):
        if len(fields) == 1 and "```" in fields.values():
            raise EvalkitError(f"{table.place(index)}: this is a code fence. Delete it, and any text around the table.")
    if len(table.records) > 1 and not {"id", "question"} <= table.records[-1].keys():
        first, *rest = [text for cell in table.records[-1].values() if (text := cell.strip())] or [""]
        if _TOTAL.fullmatch(first) and rest and all(map(_AMOUNT.fullmatch, rest)):
            raise EvalkitError(
                f"{table.place(-1)}: this looks like a row of totals. Delete it, or move it up if it is data."
            )


def _require_no_title(rows: list[list[str]], path: str | Path) -> None:
    """With no header to mark where a table starts, a title would become an item."""
    top = [(number, cells) for number, cells in enumerate(rows[:50], 1) if any(cells)]
    if len(top) < 2:
        return
    (number, first), (next_number, _), (_, last) = top[0], top[1], top[-1]
    is_narrow = not any(first[1:]) and any(last[1:])
    if is_narrow and (len(first) == 1 or next_number > number + 1):  # with no separator, or with a gap below it
        raise EvalkitError(
            f"{path}, row {number}: this looks like a title. With header=False, delete all but the data."
        )
