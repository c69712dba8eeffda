"""Read a cell that holds one amount, such as a cost, a time or a count of tokens."""

import functools
import re

from ...errors import EvalkitError
from ._fold import fold, join_spaced_thousands, plain
from ._numbers import find, value_of

_MAX_AMOUNT = 1e15
_FIGURES_ONLY = re.compile(r"[\d.,]+(e[-+]?\d{1,3})?")  # "5m" and "1/2" are numbers in prose, but not in a cell
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}(,\d{3}|\.(?!000)\d{3})")  # 1,200 or 1.200: a thousand and more, or 1.2


@functools.lru_cache(maxsize=65_536)
def read_amount(cell: str, whole: bool = False) -> float | None:
    """Return an amount of 0 or more, or None if the cell holds none or is ambiguous. `whole` says that it is a count."""
    text = plain(cell).strip(" $")
    if _EITHER_MARK.fullmatch(text):
        if whole:
            return int(re.sub(r"[,.]", "", text))
        return None if "," in text else float(text)
    if not text.replace(".", "", 1).isdecimal():  # the usual cell needs no more than float()
        text = fold(join_spaced_thousands(text) if "," not in text else text.replace(" ", ""))
        number = next(find(text), None)
        if not (number and number[0] == text and _FIGURES_ONLY.fullmatch(text)):
            return None
        try:
            text = str(float(value_of(number)))
        except (EvalkitError, ValueError, OverflowError):
            return None
    if (amount := float(text)) > _MAX_AMOUNT:
        return None
    return int(amount) if whole and amount.is_integer() else amount
