"""Check the values that users give: a number in a range, a yes or no, and a name that may be a typo."""

import difflib
import math
import numbers
from collections.abc import Iterable

from ...errors import EvalkitError, shorten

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


def as_flag(value: object, name: str) -> bool:
    """Read a yes or no, as people type it in a file."""
    word = str(value).strip().lower()
    if word not in YES + NO:
        raise EvalkitError(f"{name} must be true or false, not {shorten(repr(value), 60)}.")
    return word in YES


def closest_name(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """Find the known name that this one was probably meant to be."""
    return next(iter(difflib.get_close_matches(name, list(known), 1, likeness)), None)
