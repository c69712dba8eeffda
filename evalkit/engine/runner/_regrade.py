"""Grade a baseline's answers again where the checks have changed, so that its items stay comparable."""

import dataclasses
import itertools
from typing import Any

import pandas as pd

from ...errors import plural
from ..analysis._pairs import cells_differ, pair
from ..data._as_check import Check, Item, Outcome
from ..data._item import GRADING_KEYS, item_hash
from ..data._row import Calls
from ..frame._baseline_grades import baseline_grades_cell
from ..frame._columns import failed_checks, owner_of, scores_of
from ..frame._run import Run
from ..utils.concurrency import call_sync_or_async
from ..utils.markup import dollars
from ._jobs import Job
from ._options import Options
from ._runner import Runner
from ._session import current_row
from ._suite import Suite

_OldRows = dict[tuple[str, int], Any]  # the baseline's rows, by id and repeat


def regrade(baseline: Run, layout: Run, runner: Runner) -> list[str]:
    """Keep the new grades with each item's first row, and return a note on what was done."""
    candidate = runner.jobs[-1]
    checks = candidate.suite.planner.checks
    same_checks = [name for name, now in layout.shared_checks.items() if baseline.shared_checks.get(name) == now]
    table = pair(baseline, layout)
    table = table[~table["change"].isin(["added", "removed"]) & ~table["reworded"]]
    edited = set(table["id"][table["change"] == "edited"].astype("str"))
    old = baseline.where(baseline.keys.isin(table["id"].astype("str") if len(same_checks) < len(checks) else edited))
    if not old.item_hashes.any():  # there is nothing to do, or the frame was made by hand
        return []

    frame = old.frame.assign(id=old.keys, repeat=old.frame.groupby(old.keys.to_numpy()).cumcount())
    index_of = {str(key): index for key, index in candidate.suite.index_of.items()}
    items = [candidate.suite.items[index_of[key]] for key in old.keys.unique()]
    changed = _with_changed_fields(old, layout)
    reusable = {(row["id"], row["repeat"]): row for row in frame.to_dict("records") if row["id"] not in changed}
    checks = [
        _reusing(check, reusable) if check.layer == "quality" and check.name in same_checks else check
        for check in checks
    ]
    options = Options(**vars(runner.options) | {"repeats": 1, "history": False, "resume": False})
    runner.fill_aside(job := Job(None, frame, Suite(items, checks, options), options))

    for number, key in enumerate(old.keys.unique()):
        before, first = old.rows_by_key[key], candidate.rows_of(index_of[key])[0]
        grades = [row.grades for row in job.rows_of(number)[: len(before)] if row.grades]
        if spent := sum(row.calls.spent for row in job.rows_of(number) if row.calls):
            first.calls = Calls(spent)
        # If the edit fails every answer that used to pass, the right answer has changed, and the item counts as new.
        if len(grades) == len(before) and (
            key not in edited or any(one.ok for one in grades) or not old.ok[before].any()
        ):
            first.baseline_grades = baseline_grades_cell(old.answers[before], grades)
    cost = f" Judging them cost {dollars(job.spent)}." if job.spent else ""
    return [f"The checks changed, so the baseline's answers to {plural(len(items), 'item')} were graded again.{cost}"]


def _with_changed_fields(old: Run, layout: Run) -> set[str]:
    """Find the ids of the items whose `expected`, or another field that a check reads, has changed."""
    rows = [layout.rows_by_key[key][0] for key in old.keys]
    changed: set[str] = set()
    for name in ("expected", *layout.fields_read):
        changed.update(old.keys[cells_differ(old.cells(name), layout.cells(name, rows))])
    return changed


def _reads_the_same(judge: Check, item: Item, old_hash: str) -> bool:
    """Tell whether the grading keys that the judge reads are as they were when the item had `old_hash`."""
    unread = [key for key in GRADING_KEYS if key not in judge.reads]
    # A run keeps only a hash of the grading keys, so try the item without each set of keys that may have been added.
    added = (keys for size in range(len(unread) + 1) for keys in itertools.combinations(unread, size))
    earlier = ({key: value for key, value in item.items() if key not in keys} for keys in added)
    return all(key in unread for key in GRADING_KEYS if key in item) or old_hash in map(item_hash, earlier)


def _reusing(judge: Check, rows: _OldRows) -> Check:
    """Make an unchanged judge repeat its old verdict, unless the item's edit touched something that it reads."""

    def old_outcome(row: Any, name: str) -> Outcome:
        ok = None if judge.name in failed_checks(row.get("measures", "")) else name not in failed_checks(row["failed"])
        return Outcome(ok, score=row[f"score_{name}"], reason=row.get(f"why_{name}", ""))

    async def grade(answer: str, item: Item) -> Any:
        row = rows.get((str(item["id"]), current_row.get().repeat), {})
        scored = [name for name, (score, _) in scores_of(row).items() if pd.notna(score)]
        if judge.name not in scored or not _reads_the_same(judge, item, row["item_hash"]):
            return await call_sync_or_async(judge.function, answer, item)
        parts = [name for name in scored if name != judge.name and owner_of(name, [judge.name]) == judge.name]
        outcomes = {name.removeprefix(f"{judge.name}_"): old_outcome(row, name) for name in parts}
        return dataclasses.replace(old_outcome(row, judge.name), parts=outcomes or None)

    return dataclasses.replace(judge, function=grade)
