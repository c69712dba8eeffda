"""The errors that a user can cause, and the wording that they share."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

hide_secrets: Callable[[str], str] = str  # `secrets`, which this module cannot import, sets it once it knows one


class EvalkitError(Exception):
    """Something is wrong with the input or the set-up. The message says what, where and what to do."""


class RunStopped(EvalkitError):
    """Going on would fail every item (a bad key, an unknown model, an empty balance). `run` holds what was done."""

    run: "pd.DataFrame"


class GateBlocked(EvalkitError, AssertionError):
    """The gate did not pass. It is an AssertionError so that test runners count a failure and not a crash."""


def join_limited(names: Iterable[object], most: int = 10) -> str:
    """List the first few names and count the rest."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(number: float, digits: int = 3) -> str:
    """Write a score to so many significant digits, but with its whole part in full and no exponent."""
    return f"{number:,.0f}" if abs(number) >= 10**digits else f"{Decimal(f'{number:.{digits}g}'):,f}"


def shorten(text: str, most: int = 200) -> str:
    """Cut a text. A secret at the cut is hidden first, as what would be left of it may be too short to recognise."""
    if len(text) > most and hide_secrets(near_the_cut := text[max(most - 20, 0) : most + 20]) != near_the_cut:
        text = hide_secrets(text)
    return text if len(text) <= most else text[: most - 1] + "…"
