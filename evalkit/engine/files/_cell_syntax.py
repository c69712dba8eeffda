"""Write an item's fields as spreadsheet cells, and read them back."""

import re
import warnings
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from ...errors import EvalkitError, shorten
from ..data._as_check import Item
from ..data._item import CORE_KEYS
from ..data._reply import COUNTS
from ..utils.json_data import to_json
from ._json_files import json_cell, parsed_or_text

JSON_COLUMN = " (json)"  # ends the header of a column in which every cell is JSON
EMPTY_QUESTION = "(empty)"
_SEPARATOR = re.compile("[|｜\n]")
_LOOKS_LIKE_A_LIST = re.compile(r"[\w.] ?(?:[;；、､]|(?<!\d)[,，]|[,，](?!\d))\s*\w")  # a; b or a, b, but not 1,000
_LIST = re.compile(r"""\s*\[[\s\[]*["'“‘\]]""")
_FRAGILE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_x[0-9A-Fa-f]{4}")  # files would change these


class Formatted(str):
    """A number as its cell in a workbook shows it, such as 15% or 1,500円."""

    stored: str


class Converted(str):
    """A cell that Excel turned into a date or a rounded number, so that what was typed is unknown."""


class Uncomputed(str):
    """A formula's error, or a formula whose value the file does not hold."""


def _parsed(cell: str) -> Any:
    try:
        return json_cell(cell) if (value := parsed_or_text(cell)) is cell else value
    except ValueError as error:
        raise EvalkitError(f"{shorten(cell, 60)} is not valid JSON ({error}).") from None


def _phrases(cell: str) -> Any:
    if "[" in cell and _LIST.match(cell):
        return _parsed(cell)
    return [phrase for part in _SEPARATOR.split(cell) if (phrase := part.strip())]


def _banned_phrases(cell: str) -> Any:
    """Warn of a list with commas or semicolons. As one long phrase it would never be found, and every answer would pass."""
    if _LOOKS_LIKE_A_LIST.search(cell) and not (_LIST.match(cell) or _SEPARATOR.search(cell)):
        note = "A 'must_not' cell with commas or semicolons is read as one phrase, which few answers will contain."
        warnings.warn(f'{note} Write a | b for several, or ["a, b"] for one.', stacklevel=2)
    return _phrases(cell)


def _checks(cell: str) -> Any:
    if cell.lstrip().startswith(("[", "{")):
        return _parsed(cell)
    if re.search(r"[^\w\s|｜,;]", cell):
        raise EvalkitError('write rule names, or JSON for rules with options: ["json", {"length": {"max_words": 50}}].')
    return re.findall(r"\w+", cell)


def _question(cell: str) -> Any:
    if cell.startswith("[") and "role" in cell:
        return chat if isinstance(chat := parsed_or_text(cell), list) and isinstance(chat[0], dict) else cell
    return "" if cell == EMPTY_QUESTION else cell


def _maybe_object(cell: str) -> Any:
    return parsed_or_text(cell) if cell.startswith("{") else _question(cell)


def list_or_object(cell: str) -> Any:
    """Read JSON, or entries between bars. A lone entry stays text."""
    if cell.lstrip().startswith(("[", "{")):
        return _parsed(cell)
    return _phrases(cell) if _SEPARATOR.search(cell) else str(cell)


_READERS: dict[str, Callable[[str], Any]] = {
    "id": str.strip,
    "question": _question,
    "must": _phrases,
    "must_not": _banned_phrases,
    "checks": _checks,
    "expected": parsed_or_text,
    "expected_output": parsed_or_text,
    "expected_tools": list_or_object,
    "relevant": list_or_object,
    "image": list_or_object,
    "input": _maybe_object,
    "metadata": _maybe_object,
}


def from_cells(cells: dict[str, Any]) -> Item:
    """Read a row's cells as an item's fields."""
    item = {}
    for key, cell in cells.items():
        try:
            if type(cell) is not str:
                cell = _from_workbook(key, cell)
            if not isinstance(cell, str):  # a dotted path gave it, or it has no value
                item[key] = cell
            elif key in _READERS:
                item[key] = _READERS[key](cell)
            elif key.endswith(JSON_COLUMN):
                item[key.removesuffix(JSON_COLUMN)] = _parsed(cell)
            else:
                item[key] = cell
        except EvalkitError as error:
            raise EvalkitError(f"in {key!r}, {error}") from None
    return item


def _from_workbook(key: str, cell: Any) -> Any:
    if isinstance(cell, Uncomputed):
        if key in _READERS or key in CORE_KEYS:
            raise EvalkitError(f"the cell holds {cell}. Open the file in Excel, mend any error there, and save it.")
        return None
    if isinstance(cell, Converted) and key in ("id", "must", "must_not"):
        raise EvalkitError(f"Excel holds {cell}, which may not be what was typed. Retype it in a Text cell.")
    if isinstance(cell, Formatted) and key in COUNTS:
        return cell.stored
    return str(cell) if isinstance(cell, str) else cell


def to_cell(key: str, value: Any) -> str | None:
    """Return the text that reads back as this value, or None if only a JSON column can hold it. A number becomes text."""
    if key in ("must", "must_not", "checks"):
        entries = [value] if isinstance(value, str) else value
        is_plain = all(isinstance(entry, str) for entry in entries)
        if key == "must_not" and is_plain:
            is_plain = not any(map(_LOOKS_LIKE_A_LIST.search, entries))
        if is_plain and _reads_as(key, text := " | ".join(entries), entries):
            return text
        return _json(entries) if key != "checks" or entries else None
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if key == "question" and value == "":
        return EMPTY_QUESTION
    text = value if isinstance(value, str) else _json(value)
    return text if _reads_as(key, text, value) else None


def _reads_as(key: str, text: str, value: Any) -> bool:
    try:
        return not _FRAGILE.search(text) and bool(_READERS.get(key, str)(text) == value)
    except EvalkitError:
        return False


def _json(value: object) -> str:
    return _FRAGILE.sub(lambda match: f"\\u{ord(match[0][0]):04x}{match[0][1:]}", to_json(value))


def to_rows(items: Sequence[Item]) -> list[Sequence[str]]:
    """Lay out a header and a row for each item."""
    columns = []
    for key in dict.fromkeys(chain(("id", "question"), *items)):
        cells = [to_cell(key, item[key]) if key in item else "" for item in items]
        if None in cells or key.endswith(JSON_COLUMN):
            columns.append([key + JSON_COLUMN, *(_json(item[key]) if key in item else "" for item in items)])
        else:
            columns.append([key, *map(str, cells)])
    return list(zip(*columns, strict=True))
