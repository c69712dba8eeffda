"""Parse JSON and JSON Lines within limits, and without losing a repeated key."""

import ast
import contextlib
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ...errors import EvalkitError
from ..utils.json_data import to_json

MAX_DEPTH = 50
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"
_ENTRY_END = re.compile(r"""('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[}\]])(\s+(?=['"{[]))?""")
_SPACE = re.compile(r"[\s\ufeff]*")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is there twice; keep one")
    return fields


_decode = json.JSONDecoder(object_pairs_hook=unique_keys, strict=False).raw_decode


def require_shallow(value: object) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [entry for entry in level if isinstance(entry, dict | list)]
        if not nested:
            return
        level = []
        for entry in nested:
            level += entry.values() if isinstance(entry, dict) else entry
    raise ValueError(TOO_DEEP)


def _json_at(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if end - start > 2 * MAX_DEPTH and text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
        require_shallow(value)
    return value, end


def json_cell(text: str) -> Any:
    """The one JSON value in a text. Anything else is a ValueError."""
    text = text.strip()
    value, end = _json_at(text, 0)
    if end < len(text):
        raise ValueError("there is more text after the JSON")
    return value


def parsed_or_text(text: str) -> Any:
    """Read a list or an object that a cell holds as JSON, or as the Python form that DataFrame.to_csv writes."""
    if text.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return json_cell(text)
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if "'" in text and len(text) < 100_000:
                return json_cell(to_json(ast.literal_eval(_ENTRY_END.sub(_with_comma, text.strip()))))
    return text


def _with_comma(match: re.Match[str]) -> str:
    """NumPy prints an array with no commas, and Python would join its texts into one."""
    return f"{match[1]}, " if match[2] else match[0]


def json_values(text: str, path: str | Path) -> list[tuple[int, Any]]:
    """Each top-level value with its line: one in a JSON file, and many in JSON Lines."""
    values, line, start, end = [], 1, 0, 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = _json_at(text, start)
        except json.JSONDecodeError as error:
            raise EvalkitError(
                f"{path}, line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg}, in the value "
                f"that starts on line {line}). JSON has no comments, no comma before a closing bracket, "
                'and only plain "double quotes".'
            ) from None
        except ValueError as error:
            raise EvalkitError(f"{path}, line {line}: {error}.") from None
        values.append((line, value))
    return values
