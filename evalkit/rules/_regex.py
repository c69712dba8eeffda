"""Search with users' regular expressions, within limits of size and time."""

import functools
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..errors import EvalkitError, shorten
from ._rule import make_rule, quoted, rule

Result = TypeVar("Result")
MAX_SIZE = 100_000  # parts, with each counted repeat written out, as the engine does when it compiles
SPARE_S = 1.0
_SPARE_SHARE = 0.1  # of the time that passes
_CANNOT_BACKTRACK = re.compile(r"(?:[^(*+?{]|\{\d\d?\}){0,60}")
_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|\{(\d{1,12})[\d,]*\}|.", re.DOTALL)
_spare_was_empty_at = float("-inf")


class TooSlow(EvalkitError):
    """A pattern ran out of time, so it neither matched nor failed to."""


def compiled(pattern: str) -> Any:
    import regex as engine

    if len(pattern) > MAX_SIZE or _size(pattern) > MAX_SIZE:
        raise EvalkitError(
            f"the pattern {shorten(pattern, 60)} has over {MAX_SIZE:,} parts with its repeats. Lower them."
        )
    try:
        return engine.compile(pattern)
    except (engine.error, RecursionError, ValueError, KeyError) as error:
        raise EvalkitError(f"{shorten(pattern, 60)} is not a valid regular expression ({error}).") from None


builtin_pattern = functools.cache(compiled)  # for the kit's own patterns that need Unicode properties


def _size(pattern: str) -> int:
    groups, last = [0], 0
    for part in _PART.finditer(pattern):
        if part[0] == "(":
            groups.append(0)
        elif part[1]:
            more = min(last * max(int(part[1]) - 1, 0), MAX_SIZE)
            groups[-1] += more
            last += more
        else:
            last = groups.pop() if part[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def in_time(search: Callable[..., Result], text: str) -> Result:
    """Run a method of a compiled pattern. It gets a millisecond, and a microsecond for each character.

    A slower search uses a one-second allowance that all patterns share and that refills slowly. With a separate
    allowance for each search, one slow pattern could take a second on each of thousands of rows.
    """
    global _spare_was_empty_at
    try:
        return search(text, concurrent=False, timeout=0.001 + len(text) * 1e-6)
    except TimeoutError:
        started = time.monotonic()
    spare = min(SPARE_S, (started - _spare_was_empty_at) * _SPARE_SHARE)
    try:
        return search(text, concurrent=False, timeout=max(spare, 1e-6))
    except TimeoutError:
        raise TooSlow(
            "the pattern is too slow on this answer. Take out repeats that overlap, as in (a|ab)+ or a leading .*"
        ) from None
    finally:
        now = time.monotonic()
        _spare_was_empty_at = now - max(spare - (now - started), 0) / _SPARE_SHARE


def all_matches(pattern: Any, text: str) -> list[Any]:
    return in_time(lambda text, **limits: list(pattern.finditer(text, **limits)), text)


@rule
def regex(pattern: str, *, absent: bool = False) -> Check:
    """Require the pattern anywhere in the answer, or with `absent`, nowhere."""
    search = compiled(pattern).search
    needs_no_clock = _CANNOT_BACKTRACK.fullmatch(pattern)  # reading the clock costs more than such a search
    lacking = Outcome(False, reason=f"nothing matches {shorten(pattern, 80)}")

    def grade(answer: str, item: Item) -> Outcome:
        match = search(answer, None, None, False) if needs_no_clock else in_time(search, answer)
        if match is None:
            return PASSED if absent else lacking
        return Outcome(False, reason=f"{quoted(match[0])} must not match {shorten(pattern, 80)}") if absent else PASSED

    return make_rule(grade, "format", takes_records=absent)
