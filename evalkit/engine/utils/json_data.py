"""Recognise Python objects, turn them into JSON data and text, and find JSON in prose."""

import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_PLAIN = (dict, list, str, type(None))
_BLANK_TYPES = ("NAType", "NaTType")


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


STRICT_JSON = json.JSONDecoder(parse_constant=_no_constant)  # Python's default accepts NaN and Infinity


def as_data(value: Any) -> Any:
    """Unwrap a Pydantic model, dataclass, mapping or array into a dict or a list. Anything else stays as it is."""
    if type(value) in _PLAIN or isinstance(value, type):
        return value
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, warnings=False)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def class_names(value: object, package: str) -> frozenset[str]:
    """Name the value's classes that a package defines. This recognises a framework's object without importing it."""
    kind: Any = type(value)
    return _class_names(kind, package)


@functools.lru_cache(maxsize=1024)
def _class_names(kind: type, package: str) -> frozenset[str]:
    return frozenset(base.__name__ for base in kind.__mro__ if f"{base.__module__}.".startswith(f"{package}."))


def text_or_json(value: object) -> str:
    return value if isinstance(value, str) else to_json(value)


def is_blank(value: object) -> bool:
    """Tell whether a value is None, or one of pandas' marks for an empty cell."""
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ in _BLANK_TYPES


def _encodable(value: object) -> object:
    data = as_data(value)
    return str(value) if data is value else data


_encode = json.JSONEncoder(ensure_ascii=False, default=_encodable).encode


def to_json(value: Any) -> str:
    """Write any value as JSON. A key or a value that JSON cannot hold becomes its text."""
    try:
        return _encode(value)
    except TypeError:
        return _encode(_with_text_keys(value))


def _with_text_keys(value: Any) -> Any:
    if isinstance(data := as_data(value), dict):
        return {str(key): _with_text_keys(entry) for key, entry in data.items()}
    return list(map(_with_text_keys, data)) if isinstance(data, list) else data


def texts_in(value: object) -> Iterator[str]:
    """Yield each key and value in nested data as text, with none of JSON's escapes."""
    if isinstance(value, Mapping | list | tuple):
        for entry in value.items() if isinstance(value, Mapping) else value:
            yield from texts_in(entry)
    else:
        yield text_or_json(value)


def first_of(record: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    """Get the value of the first key that is set, where each library has its own name for one thing."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def json_objects_in(
    text: str, decoder: json.JSONDecoder, repair: Callable[[int], tuple[Any, int] | None] | None = None
) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Find each outermost JSON object in prose, with its start and end.

    `repair` is given the place of each brace that opens no valid JSON, and may return a value and its end.
    """
    opening, at = re.compile(r"\{" if repair else r'\{\s*"'), 0
    while found := opening.search(text, at):
        start = found.start()
        try:
            value, at = decoder.raw_decode(text, start)
        except (RecursionError, ValueError):
            value, at = (repair and repair(start)) or (None, start + 1)
        if isinstance(value, dict):
            yield value, start, at
