"""Line up two runs item by item, pairing only items that are the same."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ...errors import join_limited, shorten
from ..data._as_check import digest
from ..files._headers import is_reference
from ..frame._baseline_grades import with_new_grades
from ..frame._run import Mask, Run

CHANGES = ("regressed", "errored", "removed", "edited", "added", "improved", "ungraded", "unchanged")
PAIRED = ("regressed", "errored", "improved", "unchanged")
_MADE_UP_ID = re.compile(r"q-[0-9a-f]{12}(-\d+)?")


def lined_up(baseline: Run, run: Run, *, as_stored: bool = False) -> Run:
    """Apply to the baseline what `challenge` stored in the run: its new grades, and which items were left out."""
    baseline = with_new_grades(with_matching_ids(baseline, run), run, as_stored=as_stored)
    if run.left_out:
        asked = baseline.keys.isin(run.keys)
        if ids_hash(baseline.keys[~asked]) == run.left_out:
            return baseline.where(asked)
    return baseline


def ids_hash(ids: Iterable[Any]) -> str:
    return digest("\0".join(sorted(set(map(str, ids)))))


def pair(baseline: Run, candidate: Run) -> pd.DataFrame:
    """Return a row for each item of either run, regressions first. `row_before` and `row_after` point to example rows.

    An error in the baseline is no evidence, so `difference` leaves it out, and is NaN if there is nothing else.
    An item that fell only because of the candidate's errors is "errored", not "regressed".
    """
    old, new = _on_the_same_items(baseline, candidate)
    old_rate, new_rate = (side["passed"] / (side["samples"] - side["errors"]) for side in (old, new))
    delta = (new["rate"] - old_rate).to_numpy()
    # The examples show the change: a good answer before and a bad one after, or the other way round.
    rows_before = np.nan_to_num(np.where(delta < 0, old["best"], old["worst"]), nan=-1).astype(int)
    rows_after = np.nan_to_num(np.where(delta > 0, new["best"], new["worst"]), nan=-1).astype(int)

    def either(name: str) -> Any:
        cells = candidate.cells(name, rows_after)
        cells[rows_after < 0] = baseline.cells(name, rows_before[rows_after < 0])
        return cells

    reworded, edited = _edits(baseline, rows_before, candidate, rows_after)
    no_verdict = (old["ungraded"].eq(True) | new["ungraded"].eq(True)).to_numpy()
    tests = {"removed": rows_after < 0, "added": rows_before < 0, "edited": edited, "ungraded": no_verdict}
    tests |= {"regressed": (new_rate < old_rate).to_numpy(), "errored": delta < 0, "improved": delta > 0}
    rank = np.select(list(tests.values()), [CHANGES.index(name) for name in tests], CHANGES.index("unchanged"))
    columns = {
        "id": either("id"),
        "change": np.array(CHANGES, dtype=object)[rank],
        "before": old["rate"].to_numpy(),
        "after": new["rate"].to_numpy(),
        "difference": delta,
        "question": either("question"),
        "expected": either("expected"),
        "answer_before": baseline.cells("answer", rows_before),
        "answer_after": candidate.cells("answer", rows_after),
        "missing": candidate.cells("missing", rows_after),
        "reason": candidate.cells("reason", rows_after),
    }
    for side, items in (("before", old), ("after", new)):
        columns |= {f"{name}_{side}": items[name].fillna(0).to_numpy(int) for name in ("samples", "passed", "errors")}
    columns |= {"reworded": reworded, "row_before": rows_before, "row_after": rows_after}

    same_text = no_verdict & (columns["answer_before"] == columns["answer_after"])
    order = np.lexsort((same_text, -np.abs(np.nan_to_num(delta)), rank))
    ordered = {name: pd.Series(cells[order], dtype=cells.dtype) for name, cells in columns.items()}
    return pd.DataFrame(ordered | {"id": ordered["id"].infer_objects()}, copy=False)


def _on_the_same_items(baseline: Run, candidate: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Count both runs' items, in one order. A run that was stopped early is paired on the items that it was asked."""
    old, new = per_item(baseline), per_item(candidate)
    if np.array_equal(old.index, new.index):
        return old, new
    keys = new.index.append(old.index[new.index.get_indexer(old.index) < 0])
    for run, items in ((baseline, old), (candidate, new)):
        if run.stopped_by:
            keys = keys[keys.isin(items.index)]
    return old.reindex(keys), new.reindex(keys)


def per_item(run: Run) -> pd.DataFrame:
    """Return a row for each item, indexed by its id as text. `worst` and `best` are positions of its rows in the run."""
    codes, keys = pd.factorize(run.keys.to_numpy())
    samples, passed = np.bincount(codes), np.bincount(codes, run.ok)
    order = np.lexsort((~run.has_error, run.ok, codes))
    ends = np.cumsum(samples)
    columns: dict[str, Any] = {
        "samples": samples,
        "passed": passed,
        "rate": passed / samples,
        "errors": np.bincount(codes, run.has_error),
        "ungraded": np.bincount(codes, run.ungraded) > 0,
        "worst": order[ends - samples],
        "best": order[ends - 1],
    }
    return pd.DataFrame(columns, index=pd.Index(keys, dtype=object))


def _edits(baseline: Run, rows_before: Any, candidate: Run, rows_after: Any) -> tuple[Mask, Mask]:
    """Mark the items that are asked in other words, and those that differ in anything that is asked or checked."""

    def both(name: str) -> tuple[Any, Any]:
        return baseline.cells(name, rows_before), candidate.cells(name, rows_after)

    reworded = _known_to_differ(*both("question")) | _known_to_differ(*both("image_hash"))
    used_before, used_after = both("variables")
    for at in np.flatnonzero(_known_to_differ(used_before, used_after)):
        was, now = json.loads(used_before[at]), json.loads(used_after[at])
        reworded[at] |= any(str(was[name]) != str(now[name]) for name in was.keys() & now.keys())
    edited = _known_to_differ(*both("item_hash"))
    # A baseline from before such a column filled `expected` has other hashes for the same items.
    for name in filter(is_reference, map(str, () if "expected" in baseline.frame else baseline.frame.columns)):
        edited &= (both("expected")[1] == "") | cells_differ(*both(name))
    edited |= reworded
    for name in {*baseline.fields_read, *candidate.fields_read}:
        edited |= cells_differ(*both(name))
    return reworded, edited


def _known_to_differ(before: Any, after: Any) -> Any:
    differs = before != after
    differs[differs] = (before[differs] != "") & (after[differs] != "")
    return differs


def cells_differ(before: Any, after: Any) -> Any:
    """Mark the cells that differ, ignoring how file formats spell values: 5 equals "5.0", and True equals "true"."""
    differs = before != after
    for at in np.flatnonzero(differs):
        was, now = (str(cell).removesuffix(".0") for cell in (before[at], after[at]))
        differs[at] = was != now and {was.lower(), now.lower()} not in ({"true"}, {"false"})
    return differs


def with_matching_ids(baseline: Run, candidate: Run) -> Run:
    """Rename the baseline's generated ids to match the candidate's. A duplicate question's id depends on row order."""
    if np.array_equal(baseline.item_hashes, candidate.item_hashes) and baseline.keys.equals(candidate.keys):
        return baseline

    def made_ids(run: Run) -> dict[str, str]:
        items = zip(run.keys, run.item_hashes, strict=True)
        return {key: content for key, content in items if content and key.startswith("q-")}

    old, new = made_ids(baseline), made_ids(candidate)
    unmatched: dict[str, list[str]] = {}
    for key, content in reversed(new.items()):
        if old.get(key) != content:
            unmatched.setdefault(content, []).append(key)
    renamed = {key: unmatched[was].pop() for key, was in old.items() if new.get(key) != was and unmatched.get(was)}
    if not renamed:
        return baseline
    taken = set(renamed.values())
    displaced, freed = [key for key in old if key in taken and key not in renamed], sorted(renamed.keys() - taken)
    renamed |= dict(zip(displaced, freed, strict=False))
    return Run(baseline.frame.assign(id=[renamed.get(key, key) for key in baseline.ids]))


def as_table(values: Any, items: Any, size: int) -> Any:
    """Lay out numbers with a row for each of `size` items, and NaN where there is none. `items` gives each value's row."""
    columns = pd.Series(items).groupby(items).cumcount().to_numpy()
    table = np.full((size, columns.max(initial=0) + 1), np.nan)
    table[items, columns] = np.where(np.isfinite(values), values, np.nan)
    return table


def item_name(key: object, question: str) -> str:
    """Name an item by its id or, where the kit made that up, by its question. A chat is too long for that."""
    if _MADE_UP_ID.fullmatch(str(key)) and question and not question.startswith('[{"'):
        return f"“{shorten(' '.join(question.split()), 60)}”"
    return str(key)


def listed(rows: pd.DataFrame, most: int = 10) -> str:
    """Name the first few items among these rows of a run or of `pair`'s table, and count the rest."""
    rows = rows.drop_duplicates("id")
    return join_limited([*map(item_name, rows["id"][:most], rows["question"]), *rows["id"][most:]], most)
