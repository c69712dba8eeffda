"""Agreement between two raters, beyond chance."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

from ..errors import EvalkitError


def kappa(first: Iterable[Hashable], second: Iterable[Hashable]) -> float:
    """Return Cohen's kappa for two ratings in any number of classes. It is NaN if every rating is the same."""
    import pandas as pd

    a, b = list(first), list(second)
    if len(a) != len(b) or pd.Series(list({*a, *b}), dtype=object).hasnans:
        raise EvalkitError("kappa needs both ratings of every item. Drop the items that lack one.")
    in_second = Counter(b)
    by_chance = sum(times * in_second[rating] for rating, times in Counter(a).items())
    agreed = len(a) * sum(bool(one == other) for one, other in zip(a, b, strict=True))
    return math.nan if by_chance == len(a) ** 2 else (agreed - by_chance) / (len(a) ** 2 - by_chance)
