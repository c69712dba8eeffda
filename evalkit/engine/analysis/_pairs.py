"""Line up two runs item by item, pairing only items that are the same."""

import json
from typing import Any

import numpy as np
import pandas as pd

from ...errors import EvalkitError, join_limited, plural
from ..data._as_check import LAYERS
from ..data._frame import fields_read
from ..store._find_runs import find_run

CHANGES = ("regressed", "removed", "edited", "added", "improved", "ungraded", "unchanged")
PAIRED = ("regressed", "improved", "unchanged")


def one_run(run: object, role: str, *, every_row: bool = False) -> pd.DataFrame:
    frame = find_run(run, role, every_row=every_row)
    if len(names := frame["run"].unique()) > 1:
        raise EvalkitError(
            f"The {role} holds several runs ({join_limited(names)}). Pick one: frame[frame.run == {names[0]!r}]."
        )
    return frame


def stopped_by(frame: pd.DataFrame) -> str:
    """Name the run that beat this one in `run_matrix(stop_early=True)`, or return "" if it was not stopped."""
    names = frame["stopped_by"].dropna().unique() if "stopped_by" in frame else ()
    return next((str(name) for name in names if name), "")


def stopped_note(frame: pd.DataFrame) -> str:
    """Say where and why a run was stopped early, or return "" if it was not."""
    if not (winner := stopped_by(frame)):
        return ""
    return f"Stopped after {plural(int(frame['stopped_after'].max()), 'item')}, clearly beaten by {winner!r}."


def stopped_remark(stopped_after: Any) -> str:
    """Word a cell of `stopped_after`, to follow a run's name or pass rate."""
    return "" if pd.isna(stopped_after) else f", stopped after {plural(int(stopped_after), 'item')}"


def ungraded(frame: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the rows with an answer that no check passed or failed."""
    layers = [np.asarray(frame[layer]) == "" for layer in LAYERS if layer in frame]
    return pd.Series(~errored(frame) & np.logical_and.reduce(layers or [False]), frame.index)


def errored(frame: pd.DataFrame) -> Any:
    return np.asarray(frame["error"]) != ""  # on text, NumPy compares several times as fast as pandas


def cluster_numbers(frame: pd.DataFrame) -> Any:
    """Number each row's cluster, or return None if there are no clusters. An item with none is its own cluster."""
    if "cluster" not in frame or (alone := (names := cells_at(frame, "cluster", np.arange(len(frame)))) == "").all():
        return None
    return pd.factorize(np.where(alone, -1 - pd.factorize(frame["id"])[0], pd.factorize(names)[0]))[0]


def units_of(frame: pd.DataFrame) -> Any:
    """Number the independent units behind the rows: the items, or their clusters."""
    clusters = cluster_numbers(frame)
    return pd.factorize(frame["id"])[0] if clusters is None else clusters


def per_item(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each item, indexed by its id as text. `worst` and `best` are positions of its rows in the run."""
    codes, keys = pd.factorize(np.asarray(frame["id"].astype("str")))
    ok, error = frame["ok"].to_numpy(), errored(frame)
    samples = np.bincount(codes)
    order = np.lexsort((~error, ok, codes))
    ends = np.cumsum(samples)
    columns: dict[str, Any] = {
        "samples": samples,
        "passed": np.bincount(codes, ok),
        "rate": np.bincount(codes, ok) / samples,
        "errors": np.bincount(codes, error),
        "ungraded": np.bincount(codes, ungraded(frame)) > 0,
        "worst": order[ends - samples],
        "best": order[ends - 1],
    }
    return pd.DataFrame(columns, index=pd.Index(keys, dtype=object))


def as_table(values: "pd.Series[Any]", items: Any, size: int) -> Any:
    """Lay out numbers with a row for each of `size` items, and NaN where there is none. `items` gives each value's row."""
    columns = pd.Series(items).groupby(items).cumcount().to_numpy()
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    table = np.full((size, columns.max(initial=0) + 1), np.nan)
    table[items, columns] = np.where(np.isfinite(numbers), numbers, np.nan)
    return table


def pair(baseline: pd.DataFrame, candidate: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each item of either run, regressions first. `row_before` and `row_after` point to example rows.

    An error in the baseline is no evidence, so `difference` leaves it out, and is NaN if there is nothing else.
    A run that was stopped early is paired on the items that it was asked.
    """
    old, new = per_item(baseline), per_item(candidate)
    if not np.array_equal(old.index, new.index):
        keys = new.index.append(old.index[new.index.get_indexer(old.index) < 0])
        for frame, items in ((baseline, old), (candidate, new)):
            if stopped_by(frame):
                keys = keys[keys.isin(items.index)]
        old, new = old.reindex(keys), new.reindex(keys)
    delta = (new["rate"] - old["passed"] / (old["samples"] - old["errors"])).to_numpy()
    rows_before = np.nan_to_num(np.where(delta < 0, old["best"], old["worst"]), nan=-1).astype(int)
    rows_after = np.nan_to_num(np.where(delta > 0, new["best"], new["worst"]), nan=-1).astype(int)

    def before(name: str) -> Any:
        return cells_at(baseline, name, rows_before)

    def after(name: str) -> Any:
        return cells_at(candidate, name, rows_after)

    def either(name: str) -> Any:
        cells = after(name)
        cells[rows_after < 0] = cells_at(baseline, name, rows_before[rows_after < 0])
        return cells

    reworded = _differ(before("question"), after("question")) | _differ(before("image_hash"), after("image_hash"))
    used_before, used_after = before("variables"), after("variables")
    for at in np.flatnonzero(_differ(used_before, used_after)):
        was, now = json.loads(used_before[at]), json.loads(used_after[at])
        reworded[at] |= any(str(was[name]) != str(now[name]) for name in was.keys() & now.keys())
    edited = reworded | _differ(before("item_hash"), after("item_hash"))
    for name in {*fields_read(baseline), *fields_read(candidate)}:
        edited |= cells_differ(before(name), after(name))
    no_verdict = (old["ungraded"].eq(True) | new["ungraded"].eq(True)).to_numpy()
    tests = {"removed": rows_after < 0, "added": rows_before < 0, "edited": edited, "ungraded": no_verdict}
    tests |= {"regressed": delta < 0, "improved": delta > 0}
    rank = np.select(list(tests.values()), [CHANGES.index(name) for name in tests], CHANGES.index("unchanged"))
    columns = {
        "id": either("id"),
        "change": np.array(CHANGES, dtype=object)[rank],
        "before": old["rate"].to_numpy(),
        "after": new["rate"].to_numpy(),
        "difference": delta,
        **{name: either(name) for name in ("question", "expected")},
        "answer_before": before("answer"),
        "answer_after": after("answer"),
        **{name: after(name) for name in ("missing", "reason")},
        **{f"{name}_before": old[name].fillna(0).to_numpy(int) for name in ("samples", "passed", "errors")},
        **{f"{name}_after": new[name].fillna(0).to_numpy(int) for name in ("samples", "passed", "errors")},
        "reworded": reworded,
        "row_before": rows_before,
        "row_after": rows_after,
    }
    same_text = no_verdict & (columns["answer_before"] == columns["answer_after"])
    order = np.lexsort((same_text, -np.abs(np.nan_to_num(delta)), rank))
    table = pd.DataFrame(
        {name: pd.Series(cells[order], dtype=cells.dtype) for name, cells in columns.items()}, copy=False
    )
    return table.assign(id=table["id"].infer_objects())


def with_matching_ids(baseline: pd.DataFrame, candidate: pd.DataFrame) -> pd.DataFrame:
    """Rename the baseline's generated ids to match the candidate's. A duplicate question's id depends on row order."""
    if np.array_equal(baseline["item_hash"], candidate["item_hash"]) and np.array_equal(
        baseline["id"], candidate["id"]
    ):
        return baseline

    def made_ids(frame: pd.DataFrame) -> dict[str, str]:
        items = zip(frame["id"].tolist(), frame["item_hash"].tolist(), strict=True)
        return {key: content for key, content in items if content and str(key).startswith("q-")}

    old, new = made_ids(baseline), made_ids(candidate)
    unmatched: dict[str, list[str]] = {}
    for key, content in reversed(new.items()):
        if old.get(key) != content:
            unmatched.setdefault(content, []).append(key)
    renamed = {key: unmatched[was].pop() for key, was in old.items() if new.get(key) != was and unmatched.get(was)}
    taken = set(renamed.values())
    displaced, freed = [key for key in old if key in taken and key not in renamed], sorted(renamed.keys() - taken)
    renamed |= dict(zip(displaced, freed, strict=False))
    return baseline.assign(id=[renamed.get(key, key) for key in baseline["id"].tolist()]) if renamed else baseline


def cells_at(frame: pd.DataFrame, name: str, rows: Any) -> Any:
    """Return a column at these positions, with "" at position −1 and where the run has no such column."""
    if name not in frame or frame.empty:
        return np.full(len(rows), "", dtype=object)
    cells = np.asarray(frame[name], dtype=object)[rows]
    cells[np.asarray(rows) < 0] = ""
    if pd.api.types.infer_dtype(cells, skipna=False) != "string":
        cells[pd.isna(cells)] = ""
    return cells


def cells_differ(before: Any, after: Any) -> Any:
    """Mark the cells that differ, ignoring how file formats spell values: 5 equals "5.0", and True equals "true"."""
    differs = before != after
    for at in np.flatnonzero(differs):
        was, now = (str(cell).removesuffix(".0") for cell in (before[at], after[at]))
        differs[at] = was != now and {was.lower(), now.lower()} not in ({"true"}, {"false"})
    return differs


def _differ(before: Any, after: Any) -> Any:
    differs = before != after
    differs[differs] = (before[differs] != "") & (after[differs] != "")
    return differs
