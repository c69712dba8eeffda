"""Check the values that users give: a type, a choice, a size, a number in a range, a yes or no, and a name that may be a typo."""

import difflib
import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

from ...errors import EvalkitError, join_limited, shorten

YES = ("true", "yes", "y", "t", "1", "1.0")
NO = ("false", "no", "n", "f", "0", "0.0")
NOTHING = ("", "none", "null", "nan", "n/a", "na", "-")


def require_between(least: float, most: float = math.inf, *, integer: bool = False, **values: object) -> None:
    """Refuse each named value that is not a finite number from `least` to `most`."""
    kind = numbers.Integral if integer else numbers.Real
    for name, value in values.items():
        if isinstance(value, kind) and least <= float(value) <= most and math.isfinite(value):
            continue
        span = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
        hint = " (90% is 0.9)" if most == 1 and not integer else ""
        raise EvalkitError(f"{name} must be {'an integer' if integer else 'a number'} {span}{hint}, not {value!r}.")


def require_type(value: object, kind: Any, wanted: str) -> None:
    """Refuse a value of another type. `wanted` is a sentence that says what to give."""
    if not isinstance(value, kind):
        raise EvalkitError(f"{wanted}, not {type(value).__name__}.")


def require_one_of(choices: Collection[object], **values: object) -> None:
    for name, value in values.items():
        if value not in choices:
            raise EvalkitError(f"{name} must be one of {join_limited(map(repr, choices))}, not {value!r:.60}.")


def require_at_most(size: int, most: int, counted: str, advice: str = "") -> None:
    """Refuse input past a stated limit. `counted` names what there is too much of."""
    if size > most:
        raise EvalkitError(f"Too many {counted}: {size:,}, and the limit is {most:,}. {advice}".strip())


def as_flag(value: object, name: str) -> bool:
    """Read a yes or no, as people type it in a file."""
    word = str(value).strip().lower()
    if word not in YES + NO:
        raise EvalkitError(f"{name} must be true or false, not {shorten(repr(value), 60)}.")
    return word in YES


def closest_name(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """Find the known name that this one was probably meant to be."""
    return next(iter(difflib.get_close_matches(name, list(known), 1, likeness)), None)
