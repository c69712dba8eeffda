"""Load and save eval sets."""

import json
import re
import warnings
from pathlib import Path

from .._utils.gc import relaxed_gc
from .._utils.json_data import to_json
from ..core._check import Item
from ..core._images import paths_for_file, paths_from_file
from ..core._item import CORE_KEYS, EvalSet, as_items, question_text
from ..errors import EvalkitError
from ._cell_syntax import JSON_COLUMN, from_cells, to_rows
from ._columns import ColumnMap, Columns
from ._delimited import delimited_bytes
from ._tables import SPREADSHEETS, Source, Table, format_of, read_table
from ._write import atomic_write, write_sealed
from ._xlsx import workbook_bytes

_ANSWER_WORD = re.compile("answer|response|output|reply|content|turns|回答", re.IGNORECASE)
QUESTION_KEYS = ("question", "input", "question" + JSON_COLUMN)
_OTHER_KEYS = ("answer", "repeat", "metadata", "tags", "cluster", "image")
ITEM_KEYS = (*CORE_KEYS, *_OTHER_KEYS, "expected_output", "expected_tools", "relevant", "retrieval_context")


@relaxed_gc()
def load_set(
    path: Source,
    *,
    columns: ColumnMap | None = None,
    header: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> list[Item]:
    """Load the items of a .csv, .tsv, .xlsx, .json, .jsonl, .yaml or .parquet file, a DataFrame, or any dicts.

    `columns` maps your headers or dotted paths to the kit's names, as in {"turns.0": "question"}. With `header=False`
    it maps positions, from 0. `sheet` is a workbook's sheet, or the dotted path to a list in JSON or YAML.
    """
    return items_of(read_table(path, Columns(QUESTION_KEYS, ITEM_KEYS, columns or {}, header), encoding, sheet), path)


def items_of(table: Table, source: Source) -> list[Item]:
    """Read a table's records as items. Rows that repeat an item, as a file of recorded answers has them, give one."""
    read_cells(table)
    kept = list(range(len(table.records)))
    if any(key == "id" or _ANSWER_WORD.search(str(key)) for fields in table.records[:1] for key in fields):
        kept = list(dict.fromkeys(first_rows(table)))
    items = as_items([table.records[index] for index in kept], lambda index: table.place(kept[index]), copy=False)
    return paths_from_file(items, source) if isinstance(source, str | Path) else items


def read_cells(table: Table) -> None:
    """Replace the text of a spreadsheet's cells with the values that it spells."""
    for index, cells in enumerate(table.records if table.unit == "row" else ()):
        try:
            table.records[index] = from_cells(cells)
        except EvalkitError as error:
            raise EvalkitError(f"{table.place(index)}: {error}") from None


def first_rows(table: Table) -> list[int]:
    """Return, for each row, the index of its item's first row. Rows share an item only when `repeat` numbers them."""
    if not table.records or not all(str(fields.get("repeat")).isdecimal() for fields in table.records):
        return list(range(len(table.records)))
    firsts: dict[tuple[str, int], int] = {}
    seen: dict[tuple[str, str], int] = {}
    found = []
    for index, fields in enumerate(table.records):
        item = to_json([fields.get(key) for key in (*CORE_KEYS, "input")])
        copy = seen[item, str(fields["repeat"])] = seen.get((item, str(fields["repeat"])), 0) + 1
        found.append(firsts.setdefault((item, copy), index))
    return found


def save_set(eval_set: EvalSet, path: str | Path) -> None:
    """Write the items in the format that the suffix names. The file is replaced atomically.

    A file that holds anything but an earlier version of this set, such as comments, other sheets, recorded answers or
    another set, is first copied to NAME.bak.SUFFIX.
    """
    suffix, items = format_of(path), paths_for_file(as_items(eval_set, copy=False), path)

    def is_earlier_version(file: Path) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                old = paths_for_file(load_set(file), file)
        except EvalkitError:
            return False
        return _carries_on(old, items) and (suffix == ".xlsx" or _content(old, suffix) == file.read_bytes())

    if suffix == ".xlsx":
        content = workbook_bytes(path, {"Sheet1": to_rows(json.loads(to_json(items)))})
        return write_sealed(path, content, "set", is_earlier_version)
    with atomic_write(path, is_own=is_earlier_version) as draft:
        draft.write_bytes(_content(items, suffix))


def _carries_on(old: list[Item], new: list[Item]) -> bool:
    """Tell whether the new items share a question with the old, and keep their answers and their own columns."""
    asked, keys = set(map(question_text, new)), set(CORE_KEYS).union(*new)
    shared = [item for item in old if question_text(item) in asked]
    answer_keys = list(filter(_ANSWER_WORD.search, keys.union(*old)))
    before, after = ({str(item[key]) for key in answer_keys for item in side if key in item} for side in (old, new))
    return (bool(shared) or not old) and before <= after and all(item.keys() <= keys for item in shared)


def _content(items: list[Item], suffix: str) -> bytes:
    if suffix == ".parquet":
        raise EvalkitError("Parquet files are only read. Save the set as .jsonl, .csv or .xlsx.")
    if suffix in SPREADSHEETS:
        return delimited_bytes(to_rows(json.loads(to_json(items))), suffix)  # JSON drops NumPy's and pandas' types
    if suffix in (".yaml", ".yml"):
        from ._yaml import yaml_text

        text = yaml_text(json.loads(to_json(items)))
    elif suffix == ".json":
        text = "[\n" + ",\n".join(map(to_json, items)) + "\n]\n"
    else:
        text = "".join(to_json(item) + "\n" for item in items)
    return text.encode("utf-8", "backslashreplace")
