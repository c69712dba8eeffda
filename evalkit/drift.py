"""What late detection costs: how many people a bad change reaches under each set of defences."""

import itertools
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .engine.utils.json_data import is_blank
from .errors import EvalkitError, join_limited
from .monitor._rehearse import rehearse

Changes = Iterable[Mapping[str, Any]] | pd.DataFrame
KINDS = ("edit", "model", "world")
_NUMBERS = ("start", "per_day", "complaint_day", "alert_day")
_DEFENCES = {"eval_set": "eval set", "monitoring": "monitoring", "pinned": "pinned version"}


def simulate(
    changes: Changes,
    *,
    eval_set: bool = False,
    monitoring: bool = False,
    pinned: bool = False,
    cost_per_person: float | None = None,
) -> pd.DataFrame:
    """Work out, for each change, its `found_by`, `found_day` (NaN if it never got out), `people` and `cost`.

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


def monte_carlo(
    changes: Changes,
    *,
    chats_per_day: int = 400,
    usual_rate: float = 0.03,
    signal: float = 0.5,
    cost_per_person: float | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Simulate each set of defences, for the mean `people` and `cost` and the range that holds 9 trials in 10.

    No `alert_day` is assumed: each trial runs the real alert rule on a watched rate that is `usual_rate` until the
    change. `signal` is the share of the people hit who then show in that rate, and is negative if they drop out of
    it. A change may have its own `usual_rate` and `signal`. Other options, such as `trials`, are `monitor.rehearse`'s.
    """
    rows = [{**change, "alert_day": change["complaint_day"]} for change in _valid(changes, _NUMBERS[:-1])]
    hit_before_alert = []
    for number, change in enumerate(rows):
        usual, shown = (
            default if is_blank(change.get(key)) else change[key]
            for key, default in (("usual_rate", usual_rate), ("signal", signal))
        )
        if not change["per_day"] <= chats_per_day > 0 or not -1 <= shown <= 1:
            raise EvalkitError(
                f"Change {number + 1} ({change['change']}) hits {change['per_day']:g} people a day out of {chats_per_day:g} "
                f"chats, with signal {shown:g}. Scale per_day to your traffic, and keep signal from -1 to 1."
            )
        changed = min(max(usual + shown * change["per_day"] / chats_per_day, 0), 1)
        days = int(change["complaint_day"] - change["start"] + 1)
        tried = rehearse(usual, changed, chats_per_day=chats_per_day, days=days, seed=seed + number, **options)
        hit_before_alert.append(tried["days_to_alert"].clip(upper=days + 1) * change["per_day"])
    outcomes = []
    for switches in sorted(itertools.product((True, False), repeat=3), key=sum):
        on = dict(zip(_DEFENCES, switches, strict=True))
        unwatched = simulate(rows, eval_set=on["eval_set"], pinned=on["pinned"])["people"].to_numpy()[:, None]
        people = (np.minimum(unwatched, hit_before_alert) if on["monitoring"] else unwatched).sum(axis=0)
        low, high = np.quantile(people, [0.05, 0.95], method="nearest")
        names = " + ".join(text for key, text in _DEFENCES.items() if on[key]) or "none"
        outcomes.append({"defences": names, **on, "people": people.mean(), "people_low": low, "people_high": high})
    table, each = pd.DataFrame(outcomes), float("nan") if cost_per_person is None else cost_per_person
    return table.assign(**{f"cost{end}": table[f"people{end}"] * each for end in ("", "_low", "_high")})


def _valid(changes: Changes, needed: tuple[str, ...] = _NUMBERS) -> list[Mapping[Any, Any]]:
    rows: list[Any] = changes.to_dict("records") if isinstance(changes, pd.DataFrame) else list(changes)
    if not rows or not all(isinstance(change, Mapping) for change in rows):
        raise EvalkitError(f"Give a list of changes, each a dict with change, kind, {join_limited(needed)}.")
    for number, change in enumerate(rows, 1):
        place = f"Change {number} ({change.get('change', 'unnamed')})"
        if lacking := [key for key in ("change", "kind", *needed) if is_blank(change.get(key))]:
            raise EvalkitError(f"{place} has no {join_limited(lacking)}.")
        if change["kind"] not in KINDS:
            raise EvalkitError(f"{place}: kind must be one of {join_limited(KINDS)}, not {change['kind']!r}.")
        if not all(isinstance(change[key], numbers.Real) and change[key] >= 0 for key in needed):
            raise EvalkitError(f"{place}: {join_limited(needed)} must be numbers from 0 up.")
        if min(change[key] for key in ("complaint_day", "alert_day") if key in needed) < change["start"]:
            raise EvalkitError(f"{place} cannot be noticed before it starts on day {change['start']}.")
    return rows
