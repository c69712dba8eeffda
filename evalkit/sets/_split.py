"""`split`: hold part of a set out, so that what is tuned on one part is measured on another."""

import bisect
import itertools
import math
from collections.abc import Mapping

from ..engine.data._as_check import Item, digest
from ..engine.data._item import EvalSet, as_items
from ..engine.utils.validate import require_between, require_type
from ..errors import EvalkitError
from ._edit import NO_GROUP, groups_of


def split(
    items: EvalSet, shares: Mapping[str, float], *, by: str | None = None, seed: int = 0
) -> dict[str, list[Item]]:
    """Deal the items into parts of about these shares, such as {"dev": 0.5, "test": 0.5}.

    An item's side depends only on its id, so it stays as the set grows. Items with the same value of `by`, or else the
    same `cluster`, go to one side.
    """
    require_type(shares, Mapping, 'Give each part a name and a share, as in {"dev": 0.5, "test": 0.5}')
    require_between(0, 1, integer=False, **{f"The share of {name!r}": share for name, share in shares.items()})
    if not math.isclose(total := sum(shares.values()), 1, abs_tol=1e-6):
        raise EvalkitError(f"The shares must add up to 1, not {total:g}.")
    valid, names = as_items(items), sorted(shares, key=str)
    by = by or ("cluster" if any("cluster" in item for item in valid) else "id")
    bounds = list(itertools.accumulate(shares[name] for name in names))[:-1]
    parts: dict[str, list[Item]] = {name: [] for name in shares}
    for item, group in zip(valid, groups_of(valid, by, "set"), strict=True):
        draw = int(digest(f"split {seed} {item['id'] if group == NO_GROUP else group}"), 16) / 16**12
        parts[names[bisect.bisect(bounds, draw)]].append(item)
    for name, part in parts.items():
        if shares[name] and not part:
            raise EvalkitError(
                f"No item fell into {name!r}: {by!r} has too few values. Add items, or try another seed=."
            )
    return parts
