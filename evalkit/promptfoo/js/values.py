"""Read, print and compare values as JavaScript does."""

import json
import math
import re
from decimal import Decimal
from typing import Any, TypeGuard

from ...engine.utils.json_data import STRICT_JSON

UNDEFINED: Any = type("Undefined", (), {"__bool__": lambda _: False, "__repr__": lambda _: "undefined"})()
SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
_INDEX = re.compile("0|[1-9][0-9]{0,8}")


def parse(text: str, otherwise: Any = UNDEFINED) -> Any:
    """Parse as `JSON.parse` does, with a value for text that is not JSON."""
    try:
        return STRICT_JSON.decode(text)
    except (ValueError, RecursionError):
        return otherwise


def stringify(value: Any, indent: int = 0) -> str:
    """Write JSON as `JSON.stringify` does: its numbers, and integer keys first."""
    if isinstance(value, str):
        return _HALF_A_PAIR.sub(lambda half: f"\\u{ord(half[0]):04x}", json.dumps(value, ensure_ascii=False))
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: int(key) if _INDEX.fullmatch(str(key)) else math.inf)
        colon = ": " if indent else ":"
        entries, ends = [stringify(str(key)) + colon + stringify(value[key], indent) for key in keys], "{}"
    elif isinstance(value, list | tuple):
        entries, ends = [stringify(entry, indent) for entry in value], "[]"
    else:
        return as_string(value) if isinstance(value, bool) or is_number(value) else "null"
    if not indent or not entries:
        return ends[0] + ",".join(entries) + ends[1]
    return ends[0] + ("\n" + ",\n".join(entries)).replace("\n", "\n" + " " * indent) + "\n" + ends[1]


def as_string(value: Any) -> str:
    """Write a value as `String` does: 2.0 is "2", and a list is "a,b"."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return ",".join("" if entry is None else as_string(entry) for entry in value)
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "undefined" if value is UNDEFINED else json.dumps(value, default=lambda _: None)
    number = Decimal(json.dumps(float(Decimal(value)) + 0.0)).normalize()
    return format(number, "f" if not number.is_finite() or -7 < number.adjusted() < 21 else "e")


def as_text(value: Any) -> str:
    """Return text as it is, and anything else as compact JSON."""
    return value if isinstance(value, str) else stringify(value)


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and abs(value) < 1e308


def truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or bool(value and value == value)


def same(one: Any, other: Any) -> bool:
    """Compare deeply, with 1 like 1.0 and unlike true."""
    return _canonical(one) == _canonical(other)


def _canonical(value: Any) -> str:
    return json.dumps(json.loads(json.dumps(value, default=repr), parse_int=float), sort_keys=True)
