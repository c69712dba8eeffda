"""What late detection costs: how many people a bad change reaches under each set of defences."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from .errors import EvalkitError, some
from .grading.replies import is_blank

Changes = Iterable[Mapping[str, Any]] | pd.DataFrame
KINDS = ("edit", "model", "world")
_NUMBERS = ("start", "per_day", "complaint_day", "alert_day")


def simulate(
    changes: Changes,
    *,
    eval_set: bool = False,
    monitoring: bool = False,
    pinned: bool = False,
    cost_per_person: float | None = None,
) -> pd.DataFrame:
    """One row per change, with `found_by`, `found_day` (NaN if it never got out), `people` and `cost`.

    An eval set stops an edit before release, and a model change too if the version is pinned. It never sees a change
    in the world. Monitoring finds what got out on its alert day, unless complaints come first.
    """
    rows = []
    for change in _valid(changes):
        found_by, day = "complaints", change["complaint_day"]
        if eval_set and (change["kind"] == "edit" or (change["kind"] == "model" and pinned)):
            found_by, day = "eval set", None
        elif monitoring and change["alert_day"] <= day:
            found_by, day = "monitoring", change["alert_day"]
        people = 0 if day is None else (day - change["start"] + 1) * change["per_day"]
        rows.append({**change, "found_by": found_by, "found_day": day, "people": people})
    table = pd.DataFrame(rows).astype({"found_day": float})
    return table.assign(cost=table["people"] * (float("nan") if cost_per_person is None else cost_per_person))


def _valid(changes: Changes) -> list[Mapping[Any, Any]]:
    rows: list[Any] = changes.to_dict("records") if isinstance(changes, pd.DataFrame) else list(changes)
    if not rows or not all(isinstance(change, Mapping) for change in rows):
        raise EvalkitError(f"Give a list of changes, each a dict with change, kind, {some(_NUMBERS)}.")
    for number, change in enumerate(rows, 1):
        place = f"Change {number} ({change.get('change', 'unnamed')})"
        if lacking := [key for key in ("change", "kind", *_NUMBERS) if is_blank(change.get(key))]:
            raise EvalkitError(f"{place} has no {some(lacking)}.")
        if change["kind"] not in KINDS:
            raise EvalkitError(f"{place}: kind must be one of {some(KINDS)}, not {change['kind']!r}.")
        if not all(isinstance(change[key], numbers.Real) and change[key] >= 0 for key in _NUMBERS):
            raise EvalkitError(f"{place}: {some(_NUMBERS)} must be numbers from 0 up.")
        if min(change["complaint_day"], change["alert_day"]) < change["start"]:
            raise EvalkitError(f"{place} cannot be noticed before it starts on day {change['start']}.")
    return rows
