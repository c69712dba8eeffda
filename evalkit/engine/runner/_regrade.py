"""Grade a baseline's answers again where the checks have changed, so that its items stay comparable."""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...errors import plural
from ..analysis._evidence import answers_hash, belongs_to, run_checks
from ..analysis._pairs import cells_differ, pair
from ..data._as_check import LAYERS, Check, Item, Outcome, failed_checks
from ..data._frame import Cells, as_run, fields_read
from ..data._item import GRADING_KEYS, item_hash
from ..utils.concurrency import call_sync_or_async
from ..utils.json_data import to_json
from ..utils.markup import dollars
from ._jobs import Job, Suite
from ._model_calls import current_row
from ._options import Options
from ._runner import Runner

_GRADES = ("ok", "failed", "missing", "reason", "error", *LAYERS)
_OldRows = dict[tuple[str, int], Any]  # the baseline's rows, by id and repeat


def regrade(baseline: pd.DataFrame, checks: list[Check], runner: Runner) -> list[str]:
    """Keep the new grades in the `baseline_grades` cell of each item's first row, and return a note on what was done."""
    candidate = runner.jobs[-1]
    baseline, layout = as_run(baseline), as_run(candidate.frame())
    old_checks = run_checks(baseline)
    same_checks = [name for name, settings in run_checks(layout).items() if old_checks.get(name) == settings]
    old, edited = _stale_rows(baseline, layout, checks_changed=len(same_checks) < len(checks))
    if not old["item_hash"].any():  # there is nothing to do, or the frame was made by hand
        return []

    index_of = {str(item["id"]): index for index, item in enumerate(candidate.suite.items)}
    items = [candidate.suite.items[index_of[key]] for key in old["id"].unique()]
    rows = {(row["id"], row["repeat"]): row for row in old.to_dict("records")}
    changed = _with_changed_fields(old, layout)
    reusable = {place: row for place, row in rows.items() if row["id"] not in changed}
    checks = [
        _reusing(check, reusable) if check.layer == "quality" and check.name in same_checks else check
        for check in checks
        if not check.applies or any(map(check.applies, items))
    ]
    options = Options(**vars(runner.options) | {"repeats": 1, "history": False, "resume": False})
    runner.fill_aside(job := Job(None, old, Suite(items, checks, options), options))

    for key, cells in _new_grades(job, old, rows, edited):
        candidate.marks[index_of[key] * candidate.repeats] = cells
    cost = f" Judging them cost {dollars(job.spent)}." if job.spent else ""
    return [f"The checks changed, so the baseline's answers to {plural(len(items), 'item')} were graded again.{cost}"]


def _stale_rows(baseline: pd.DataFrame, layout: pd.DataFrame, *, checks_changed: bool) -> tuple[pd.DataFrame, set[str]]:
    """Find the baseline's rows that need grading again, and the ids of the items that were edited."""
    table = pair(baseline, layout)
    table = table[~table["change"].isin(["added", "removed"]) & ~table["reworded"]]
    edited = set(table["id"][table["change"] == "edited"].astype("str"))
    stale = set(table["id"].astype("str")) if checks_changed else edited
    keys = baseline["id"].astype("str")
    return baseline.assign(id=keys, repeat=keys.groupby(keys).cumcount())[keys.isin(stale)], edited


def _new_grades(job: Job, old: pd.DataFrame, rows: _OldRows, edited: set[str]) -> Iterator[tuple[str, Cells]]:
    """Yield each regraded item's id, with the cells that record its new grades and their cost."""
    graded = job.frame()
    names = [name for name in graded if name in _GRADES or str(name).startswith("score_")]
    grades = json.loads(graded[names].to_json(orient="records", double_precision=15))
    for number, (key, count) in enumerate(old["id"].value_counts(sort=False).items()):
        before, after = (
            [rows[str(key), repeat] for repeat in range(count)],
            [grades[at] for at in job.positions(number)],
        )
        spent = sum((job.rows[at] or {}).get("spent", 0) for at in job.positions(number))
        cells: Cells = {"spent": spent} if spent else {}
        # If the edit fails every answer that used to pass, the right answer has changed, and the item counts as new.
        if key not in edited or any(row["ok"] for row in after) or not any(row["ok"] for row in before):
            answers = answers_hash(row["answer"] for row in before)
            cells["baseline_grades"] = to_json({"answers": answers, "grades": after[:count]})
        yield str(key), cells


def _with_changed_fields(old: pd.DataFrame, layout: pd.DataFrame) -> set[str]:
    """Find the ids of the items whose `expected`, or another field that a check reads, has changed."""
    fields = layout.filter(["expected", *fields_read(layout)]).set_index(layout["id"].astype("str"))
    was, now = old.reindex(columns=fields.columns), fields[~fields.index.duplicated()].loc[old["id"]]
    differ = cells_differ(*(side.astype(object).fillna("").to_numpy().ravel() for side in (was, now)))
    return set(old["id"][differ.reshape(was.shape).any(axis=1)])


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
        scored = [
            name.removeprefix("score_") for name, cell in row.items() if name.startswith("score_") and pd.notna(cell)
        ]
        if judge.name not in scored or not _reads_the_same(judge, item, row["item_hash"]):
            return await call_sync_or_async(judge.function, answer, item)
        parts = [name for name in scored if name != judge.name and belongs_to(name, [judge.name])]
        outcomes = {name.removeprefix(f"{judge.name}_"): old_outcome(row, name) for name in parts}
        return dataclasses.replace(old_outcome(row, judge.name), parts=outcomes or None)

    return dataclasses.replace(judge, function=grade)
