"""Read a table's rows as the items of an eval set."""

import re
from pathlib import Path

from ...errors import EvalkitError
from ..data._as_check import Item
from ..data._images import paths_from_file
from ..data._item import CORE_KEYS, as_items
from ..utils.json_data import to_json
from ._cell_syntax import JSON_COLUMN, from_cells
from ._headers import is_reference
from ._json_files import parsed_or_text
from ._tables import Source, Table

ANSWER_WORD = re.compile("answer|response|output|reply|content|turns|回答", re.IGNORECASE)
QUESTION_KEYS = ("question", "input", "question" + JSON_COLUMN)
_OTHER_KEYS = ("answer", "repeat", "metadata", "tags", "cluster", "image")
ITEM_KEYS = (*CORE_KEYS, *_OTHER_KEYS, "expected_output", "expected_tools", "relevant", "retrieval_context")


def items_of(table: Table, source: Source) -> list[Item]:
    """Read a table's records as items. Rows that repeat an item, as a file of recorded answers has them, give one."""
    read_cells(table)
    kept = list(range(len(table.records)))
    if any(key == "id" or ANSWER_WORD.search(str(key)) for fields in table.records[:1] for key in fields):
        kept = list(dict.fromkeys(first_rows(table)))
    items = as_items([table.records[index] for index in kept], lambda index: table.place(kept[index]), copy=False)
    items = with_references(items)
    return paths_from_file(items, source) if isinstance(source, str | Path) else items


def with_references(items: list[Item]) -> list[Item]:
    """Fill `expected` from the one column with a usual name for it, unless the set already says what is right."""
    keys = set[str]().union(*items)
    usual = list(filter(is_reference, keys))
    if len(usual) != 1 or "must" in keys or "expected" in keys:
        return items
    filled = []
    for item in items:
        value = item.get(usual[0], "")
        expected = parsed_or_text(value) if isinstance(value, str) else value
        filled.append(item if expected in ("", []) else item | {"expected": expected})
    return filled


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
