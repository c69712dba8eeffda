"""Turn two runs into the arrays that `decide` takes."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..frame._run import Mask, Run
from ._decision import Evidence
from ._pairs import as_table, pair

if TYPE_CHECKING:
    from ._comparison import Comparison

_ANY_FAILURE = ""


def evidence_of(comparison: "Comparison", allow_flips: bool) -> Evidence:
    """Lay out the samples of two runs, with a row for each of `comparison.items`."""
    items, new = comparison.items, comparison.new
    keys = pd.Index(items["id"].astype("str"), dtype=object)
    baseline = _usable(_without_dropped_checks(comparison.old.with_further, new))
    before, after = _Samples(_still_valid(baseline, items), keys), _Samples(_usable(new.with_further), keys)

    streak = np.where(after.passed, 0, after.count)
    if new.is_recorded:
        streak[_only_the_judge_changed(before, after)] = 0
    everything = before if len(before.run) == len(baseline) else _Samples(baseline, baseline.keys.unique())
    over_items = allow_flips or (new.is_recorded and after.passes.shape[1] == 1)
    return Evidence(
        before=before.passes,
        after=after.passes,
        baseline=everything.passes[everything.count > 0],
        streak=streak,
        clean=np.where(_has_new_fault(before, after, streak > 0), before.count, before.passed),
        samples=before.count,
        scores=_score_tables(comparison, before, after, over_items),
        clusters=None if new.clusters is None else new.clusters[items["row_after"]],
        classes=_class_numbers(items["expected"]) if allow_flips else None,
        recorded=new.is_recorded,
    )


def samples_of_baseline(baseline: Run, run: Run) -> Any:
    """Return `Evidence.before` for a run that has no answers yet, in the order of its items."""
    old = _still_valid(_usable(_without_dropped_checks(baseline, run)), pair(baseline, run))
    return _Samples(old, run.keys.unique()).passes


class _Samples:
    """A run's answers to the items with these ids. `at` gives each row's item."""

    def __init__(self, run: Run, keys: "pd.Index[Any]") -> None:
        at = keys.get_indexer(run.keys)
        self.run, self.at, self._size = run.where(at >= 0), at[at >= 0], len(keys)
        self.passes = self.table(self.run.ok)
        # These two count the answers from asking single items again too.
        self.count = np.bincount(self.at, minlength=len(keys))
        self.passed = np.bincount(self.at[self.run.ok], minlength=len(keys))

    def table(self, values: Any) -> Any:
        complete = ~self.run.is_further
        return as_table(values[complete], self.at[complete], self._size)

    def faults(self, items: Mask) -> dict[int, list[set[str]]]:
        """List what is wrong with each failing answer to the marked items: its failed checks and missing phrases."""
        rows, found = items[self.at] & ~self.run.ok, defaultdict[int, list[set[str]]](list)
        for item, failed, missing in zip(self.at[rows], self.run.failed(rows), self.run.missing(rows), strict=True):
            found[item].append({_ANY_FAILURE, *failed, *missing})
        return found

    def answers_judged(self, result: str) -> list[tuple[int, str]]:
        rows = self.run.cells("quality") == result
        return list(zip(self.at[rows].tolist(), self.run.answers[rows], strict=True))


def _usable(run: Run) -> Run:
    return run.where(~run.has_error & ~run.ungraded)


def _still_valid(baseline: Run, items: pd.DataFrame) -> Run:
    """Drop the baseline's rows of edited items. An item whose question was only reworded keeps its rows."""
    outdated = items["id"][(items["change"] == "edited") & ~items["reworded"]]
    return baseline.where(~baseline.keys.isin(outdated.astype("str")))


def _without_dropped_checks(old: Run, new: Run) -> Run:
    """Count as passed the old answers that failed only removed checks, since a lower baseline would hide a drop."""
    if old.shared_checks.keys() <= new.scores.keys() or not new.item_hashes.any():
        return old
    excused = ~old.has_error & [bool(names) and new.scores.keys().isdisjoint(names) for names in old.failed()]
    never_judged = excused & (old.layers["quality"] == "skipped") & new.checked_in("quality").any()
    return Run(old.frame.assign(ok=old.ok | excused)).where(~never_judged)


def _has_new_fault(before: _Samples, after: _Samples, failing: Mask) -> Mask:
    """Mark the items on which every answer now fails a check or lacks a phrase that no baseline answer did."""
    marks, old_faults = np.zeros(len(failing), bool), before.faults(failing)
    for item, answers in after.faults(failing).items():
        had = set[str]().union(*old_faults[item])
        # A frame made by hand does not say how an item failed.
        marks[item] = had != {_ANY_FAILURE} and all(faults - had for faults in answers)
    return marks


def _only_the_judge_changed(before: _Samples, after: _Samples) -> list[int]:
    """List the items on which a judge now fails the very answer that it passed in the baseline."""
    good = set(before.answers_judged("pass"))
    return [item for item, answer in after.answers_judged("fail") if answer and (item, answer) in good]


def _score_tables(
    comparison: "Comparison", before: _Samples, after: _Samples, over_items: bool
) -> dict[str, tuple[Any, Any]]:
    """Lay out each score that has a direction, so that higher is better. The pass rate has its own test."""
    scores, passes = {}, np.hstack([before.passes, after.passes])
    for name, direction in comparison.directions.items():
        if direction and name in before.run.scores and name in after.run.scores:
            sign = 1 if direction == "higher" else -1
            tables = sign * before.table(before.run.scores[name]), sign * after.table(after.run.scores[name])
            is_the_pass_rate = np.array_equal(np.hstack(tables), passes, equal_nan=True)
            if not is_the_pass_rate and (not over_items or name in comparison.worse_scores):
                scores[name] = tables
    return scores


def _class_numbers(expected: "pd.Series[Any]") -> Any:
    from ...rules._expected import normalize_label

    texts, distinct = pd.factorize(expected.astype("str"))
    return pd.factorize(np.array([normalize_label(text) for text in distinct], object))[0][texts]
