"""Turn two runs into the arrays that `decide` takes."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..data._as_check import digest, failed_checks, missing_phrases
from ..data._frame import asked_again, fields_read, stack
from ._comparison import USAGE, Comparison
from ._decision import Evidence
from ._pairs import as_table, cluster_numbers, errored, pair, ungraded

_ANY_FAILURE = ""


def items_in(comparison: Comparison) -> pd.DataFrame:
    """Return the table of the candidate's items. `Evidence` and `Decision` number them in this order."""
    return comparison.table[comparison.table["change"] != "removed"].reset_index(drop=True)


def evidence_of(comparison: Comparison, old: pd.DataFrame, new: pd.DataFrame, allow_flips: bool) -> Evidence:
    """Lay out the samples of two runs. Unlike the comparison, `old` and `new` have the rows from asking again too."""
    items = items_in(comparison)
    keys, rows = pd.Index(items["id"].astype("str"), dtype=object), items["row_after"].to_numpy()
    baseline = _usable(_without_dropped_checks(old, new))
    old, new = _still_valid(baseline, items), _usable(new)
    before, after = _Rows(old, keys), _Rows(new, keys)
    recorded = bool(comparison.candidate["source"].isin(["recorded", ""]).all())
    passes = before.table("ok"), after.table("ok")

    over_items = allow_flips or (recorded and passes[1].shape[1] == 1)
    scores = {}
    for name, direction in comparison.directions.items():
        if direction and name not in USAGE and f"score_{name}" in old and f"score_{name}" in new:
            sign = 1 if direction == "higher" else -1
            tables = sign * before.table(f"score_{name}"), sign * after.table(f"score_{name}")
            is_the_pass_rate = np.array_equal(np.hstack(tables), np.hstack(passes), equal_nan=True)
            if not is_the_pass_rate and (not over_items or name in comparison.worse_scores):
                scores[name] = tables

    streak = np.where(after.total("ok"), 0, after.total())
    if recorded:
        streak[_only_the_judge_changed(before, after)] = 0
    clean = np.where(_has_new_fault(before, after, streak > 0), before.total(), before.total("ok"))
    clusters = cluster_numbers(comparison.candidate)
    every_old_item = passes[0][before.total() > 0]
    if len(before.run) < len(baseline):
        every_old_item = _Rows(baseline, pd.Index(baseline["id"].astype("str").unique(), dtype=object)).table("ok")
    return Evidence(
        *passes,
        every_old_item,
        streak,
        clean,
        before.total(),
        scores,
        None if clusters is None else clusters[rows],
        _class_numbers(items["expected"]) if allow_flips else None,
        recorded,
    )


def samples_of_baseline(baseline: pd.DataFrame, run: pd.DataFrame) -> Any:
    """Return `Evidence.before` for a run that has no answers yet, in the order of its items."""
    old = _still_valid(_usable(_without_dropped_checks(baseline, run)), pair(baseline, run))
    return _Rows(old, pd.Index(run["id"].astype("str").unique(), dtype=object)).table("ok")


def _still_valid(baseline: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Drop the baseline's rows of edited items. An item whose question was only reworded keeps its rows."""
    outdated = items["id"][(items["change"] == "edited") & ~items["reworded"]]
    return baseline[~baseline["id"].astype("str").isin(outdated.astype("str"))] if len(outdated) else baseline


def _usable(run: pd.DataFrame) -> pd.DataFrame:
    unusable = errored(run) | ungraded(run)
    return run[~unusable] if unusable.any() else run


class _Rows:
    """A run's rows of the items with these ids. `at` gives each row's item."""

    def __init__(self, run: pd.DataFrame, keys: "pd.Index[Any]") -> None:
        at = keys.get_indexer(pd.Index(run["id"].astype("str"), dtype=object))
        self.run, self.at, self.size = run if (at >= 0).all() else run[at >= 0], at[at >= 0], len(keys)
        self._complete = ~asked_again(self.run)

    def table(self, column: str) -> Any:
        return as_table(self.run[column][self._complete], self.at[self._complete], self.size)

    def total(self, column: str | None = None) -> Any:
        """Count each item's rows, or those that are true in a column."""
        return np.bincount(self.at[self.run[column].to_numpy()] if column else self.at, minlength=self.size)

    def faults(self, items: Any) -> dict[int, list[set[str]]]:
        """List what is wrong with each failing answer to the marked items: its failed checks and missing phrases."""
        rows, found = items[self.at] & ~self.run["ok"].to_numpy(), defaultdict[int, list[set[str]]](list)
        cells = (self.run[name][rows].tolist() for name in ("failed", "missing"))
        for item, failed, missing in zip(self.at[rows].tolist(), *cells, strict=True):
            found[item].append({_ANY_FAILURE, *failed_checks(failed), *missing_phrases(missing)})
        return found


def _has_new_fault(before: _Rows, after: _Rows, failing: Any) -> Any:
    """Mark the items on which every answer now fails a check or lacks a phrase that no baseline answer did."""
    marks, old_faults = np.zeros(len(failing), bool), before.faults(failing)
    for item, answers in after.faults(failing).items():
        had = {fault for faults in old_faults[item] for fault in faults}
        # A frame made by hand does not say how an item failed.
        marks[item] = had != {_ANY_FAILURE} and all(faults - had for faults in answers)
    return marks


def _only_the_judge_changed(before: _Rows, after: _Rows) -> list[int]:
    """List the items on which a judge now fails the very answer that it passed in the baseline."""
    if "quality" not in after.run or "quality" not in before.run:
        return []
    passed, failed = (before.run["quality"] == "pass").to_numpy(), (after.run["quality"] == "fail").to_numpy()
    good = set(zip(before.at[passed].tolist(), before.run["answer"][passed], strict=True))
    judged = zip(after.at[failed].tolist(), after.run["answer"][failed], strict=True)
    return [item for item, answer in judged if answer and (item, answer) in good]


def _class_numbers(expected: "pd.Series[Any]") -> Any:
    from ...rules._expected import normalize_label

    texts, distinct = pd.factorize(expected.astype("str"))
    return pd.factorize(np.array([normalize_label(text) for text in distinct], object))[0][texts]


def run_checks(run: pd.DataFrame) -> dict[str, str]:
    """Map the name of each check that the whole run was given to the hash of its settings."""
    entries = (entry.rpartition(":") for text in run["checks"].unique() for entry in failed_checks(text))
    return {name: settings for name, _, settings in entries}


def belongs_to(name: str, checks: Iterable[str]) -> bool:
    """Tell whether a name is that of one of these checks or of a part of it. `regex_2` is another check than `regex`."""
    return any(
        name == check or (name.startswith(f"{check}_") and not name[len(check) + 1 :].isdigit()) for check in checks
    )


def _without_dropped_checks(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Count as passed the old answers that failed only removed checks, since a lower baseline would hide a drop."""
    dropped = [name for name in run_checks(old) if f"score_{name}" not in new]
    if not dropped or not new["item_hash"].any():
        return old
    kept = [name.removeprefix("score_") for name in map(str, new.columns) if name.startswith("score_")]
    causes = [text for text in old["failed"].unique() if text and not set(failed_checks(text)).intersection(kept)]
    excused = old["failed"].isin(causes) & ~errored(old)
    never_judged: pd.Series[bool] = excused & (old["quality"] == "skipped") & (new["quality"] != "").any()
    return old.assign(ok=old["ok"] | excused)[~never_judged]


def answers_hash(answers: Iterable[str]) -> str:
    return digest("\0".join(answers))


def with_new_grades(baseline: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """Give the baseline the grades that `challenge` found with the run's own checks, and kept in `baseline_grades`."""
    if "baseline_grades" not in run:
        return baseline
    keys, answers = baseline["id"].astype("str"), baseline["answer"].to_numpy()
    complete = np.flatnonzero(~asked_again(baseline))
    rows_of = pd.Series(complete).groupby(keys.to_numpy()[complete]).indices
    old_rows, new_rows, grades = [], [], []
    for row, (key, cell) in enumerate(zip(run["id"].astype("str"), run["baseline_grades"].fillna(""), strict=True)):
        if cell and key in rows_of:
            found, rows = json.loads(cell), complete[rows_of[key]]
            if found["answers"] == answers_hash(answers[rows]):  # else the run was set against another baseline
                old_rows += rows.tolist()
                new_rows += [row] * len(rows)
                grades += found["grades"]
    if not grades:
        return baseline
    of_item = run.take(new_rows).filter(["item_hash", "checks", "expected", *fields_read(run)])
    graded = pd.DataFrame(grades)
    stale = [name for name in map(str, baseline.columns) if name.startswith(("score_", "why_"))]
    kept = baseline.take(old_rows).drop(columns=[*stale, *of_item, *graded], errors="ignore")
    regraded = pd.concat([part.reset_index(drop=True) for part in (kept, of_item, graded)], axis=1)
    return stack([baseline[~keys.isin(regraded["id"].astype("str"))], regraded])
