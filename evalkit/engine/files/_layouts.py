"""Find the records in a JSON or YAML document, however another tool laid them out."""

from collections.abc import Iterator
from typing import Any

from ...errors import EvalkitError, join_limited
from .. import replies
from ..data._item import GRADING_KEYS
from ._column_map import Columns

Records = list[Any]
_RECORD_KEYS = frozenset(("answer", "response", "output", "prediction", "expected", "reference", "ground_truth"))


def records_in(document: Any, file: str, columns: Columns, sheet: str | None, by_id: str | None) -> tuple[str, Records]:
    """Return the path to the records, and the records. `sheet` is a path that the user chose.

    `by_id` names the answers' column, which the document may give as one mapping from id to answer.
    """
    answer_key = by_id and by_id.split(".")[0]
    if sheet and (chosen := dict(_tables_in(document, "", columns, answer_key, search_all=True)).get(sheet)):
        return sheet, chosen
    tables = dict(_tables_in(document, "", columns, answer_key, search_all=False))
    fitting = [path for path, records in tables.items() if _fits(path, records[0], columns, answer_key)]
    if len(fitting) > 1 or any("*" in path for path in fitting):  # joining several lists is for the user to choose
        raise EvalkitError(f"{file} has such rows under {join_limited(fitting)}. Pass sheet={fitting[0]!r}.")
    if fitting:
        return fitting[0], tables[fitting[0]]
    if isinstance(document, list) or columns.score(list(document)):
        return "", document if isinstance(document, list) else [document]
    if by_id:
        return "", [_record_by_id(key, value, by_id, columns) for key, value in document.items()]
    paths = sorted((path for path in tables if "*" not in path), key=lambda path: (-len(tables[path]), len(path)))
    return (paths[0], tables[paths[0]]) if paths else ("", [document])  # the error will list the largest one's columns


def require_no_checks_beside(value: Any, path: str, records: Records, file: str, columns: Columns) -> None:
    """Refuse a `must_not` or the like that stands on the way to the items, or under a key such as `defaults`."""
    for holder in value if isinstance(value, list) else [value, *value.values()]:
        for key in holder if isinstance(holder, dict) and not columns.score(list(holder)) else ():
            is_check = columns.name(key) in GRADING_KEYS and holder[key] and holder[key] is not records
            if is_check and all(record.get(key) != holder[key] for record in records):  # YAML may repeat it by alias
                raise EvalkitError(
                    f"{file} has {key!r} outside its items, where it would check nothing. Move it into each item that "
                    "it is for, or rename it if it is a note."
                )
    for key, part in _parts_of(value).items():
        if path.startswith(f"{key}."):
            require_no_checks_beside(part, path.removeprefix(f"{key}."), records, file, columns)


def _tables_in(value: Any, path: str, columns: Columns, answer_key: str | None, search_all: bool) -> Iterator[Any]:
    """Yield each path that holds records, with them. Records that fit are not searched, unless `search_all` is on."""
    if records := _as_records(value, columns, answer_key, is_whole=not path):
        yield path, records
    if search_all or not (records and _fits(path, records[0], columns, answer_key)):
        for key, part in _parts_of(value).items():
            yield from _tables_in(part, f"{path}.{key}" if path else key, columns, answer_key, search_all)


def _fits(path: str, record: dict[str, Any], columns: Columns, answer_key: str | None) -> bool:
    goes_by_id = "." not in path or answer_key in record  # deep in a document, all sorts of things have an id
    return columns.score([key for key in record if key != "id" or goes_by_id]) > 0


def _parts_of(value: Any) -> dict[str, Any]:
    """Name the parts of a value that may hold records. `*.qas` joins the lists under `qas` of all entries of a list."""
    parts = value if isinstance(value, dict) else {}
    for record in value if isinstance(value, list) else ():
        for key, entry in record.items() if isinstance(record, dict) else ():
            if isinstance(entry, list):
                parts.setdefault(f"*.{key}", []).extend(entry)
    return {
        key: part for key, part in parts.items() if isinstance(part, dict | list) and not replies.is_known_format(part)
    }


def _as_records(value: Any, columns: Columns, answer_key: str | None, *, is_whole: bool) -> Records:
    """Read a list of records, pandas' "split" layout, a mapping of columns, one record, or a mapping of records."""
    if not isinstance(value, dict) or not value:
        return value if value and isinstance(value[0], dict) else []
    entries, names = list(value.values()), set(map(columns.name, value))
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _with_titles(value["columns"], value["data"])
    if _are_columns(entries) and (not answer_key or columns.score(list(value))):
        cells = (entry.values() if isinstance(entry, dict) else entry for entry in entries)
        return _with_titles(list(value), list(zip(*cells, strict=True)))
    if is_whole and (names - {"id"} if answer_key not in value else names).intersection(columns.expect):
        return [value]
    is_by_id = all(isinstance(entry, dict) and (not answer_key or answer_key in entry) for entry in entries)
    return [_with_id(key, entry, columns) for key, entry in value.items()] if is_by_id else []


def _with_titles(titles: list[Any], rows: list[Any]) -> Records:
    is_table = all(isinstance(row, list | tuple) and len(row) == len(titles) for row in rows)
    return [dict(zip(map(str, titles), row, strict=True)) for row in rows] if is_table else []


def _with_id(key: str, record: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Give a record its key as its id, unless it has its own. The key may then be a row number of pandas."""
    own = [value for name, value in record.items() if columns.name(name) == "id"]
    return record if own and own[0] not in (None, "") else record | {"id": key}


def _are_columns(entries: list[Any]) -> bool:
    """Tell whether these are lists of one length or, as pandas writes columns, mappings from the same row numbers."""
    if all(isinstance(entry, dict) for entry in entries):
        return len(set(map(tuple, entries))) == 1 and all(map(str.isdecimal, entries[0]))
    is_even = all(isinstance(entry, list) and entry for entry in entries) and len(set(map(len, entries))) == 1
    return is_even and any(isinstance(entry[0], str) for entry in entries)


def _record_by_id(key: str, value: Any, field: str, columns: Columns) -> dict[str, Any]:
    is_record = isinstance(value, dict) and (field.split(".")[0] in value or not _RECORD_KEYS.isdisjoint(value))
    return _with_id(key, value, columns) if is_record else {"id": key, field: value}
