"""A baseline that is kept for months: it changes only where the app did, and remembers the best run accepted.

Where the best run differed from the baseline on an item, the column `best_accepted` has its passes and samples: "5/5".
"""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ... import stats
from ..data._reply import COUNTS
from ..frame._build_frame import stack
from ..frame._columns import SETUP_COLUMNS, WHY
from ..frame._run import Run
from ..utils import secrets
from ..utils.markup import percent
from ._pairs import PAIRED, listed

if TYPE_CHECKING:
    from ._comparison import Comparison

# The best of many runs was partly lucky, so a gap to it must be far less likely than the usual 5%.
_CLEARLY = 0.002
# What may differ in a row that is kept. No check reads these, but for latency, cost and tokens, which always vary.
_INCIDENTAL = (*COUNTS, "judge_cost", "spent", "cached", "reason", "git_commit", "git_changes")
_CACHE_AGES = ["cache_age_s", "judge_cache_age_s"]
_OF_THE_WHOLE_RUN = frozenset(("run", "repeat", "best_accepted", *SETUP_COLUMNS)) - {"price", "variables"}


def next_baseline(comparison: "Comparison") -> pd.DataFrame:
    """Return the baseline that replaces the comparison's own when its candidate is accepted."""
    old, run, table = comparison.old, comparison.new, comparison.table
    sides = old.frame, secrets.redact_frame(run.frame)
    baseline = _with_unchanged_rows(*(side.drop(columns=_CACHE_AGES, errors="ignore") for side in sides))
    items = table[table["change"].isin(PAIRED)]
    best = _best_counts(old, items)
    now = items[["passed_after", "samples_after"]].to_numpy().T
    if old.shared_checks != run.shared_checks:  # a stricter check is no loss, so only earlier losses carry over
        best = np.where(old.cells("best_accepted", items["row_before"]) == "", now, best)
    gaps = best[0] / best[1] - now[0] / now[1]
    if gaps.sum() < 1e-9:  # this run is the best
        return baseline
    differing = zip(items["id"][gaps != 0], *best[:, gaps != 0], strict=True)
    remembered = {str(key): f"{passed}/{samples}" for key, passed, samples in differing}
    return baseline.assign(best_accepted=[remembered.get(str(key), "") for key in baseline["id"]])


def below_the_best(comparison: "Comparison") -> list[str]:
    """Say so if the candidate is clearly below the best run that the baseline remembers.

    If the candidate is lower but has too few samples to be sure, the baseline's own samples are tested in its place.
    """
    baseline, table = comparison.old, comparison.table
    if "best_accepted" not in baseline.frame:
        return []
    items = table[table["change"].isin(PAIRED) & (table["errors_after"] == 0)]
    passed, samples = _best_counts(baseline, items)
    for side, subject in (("after", "The pass rate"), ("before", "The baseline's pass rate")):
        counts = stats.Samples(passed, samples, items[f"passed_{side}"].to_numpy(), items[f"samples_{side}"].to_numpy())
        if counts.differences.sum() > -1e-9:
            break
        if counts.p_of_drop() <= _CLEARLY:
            fell = items.assign(fall=counts.differences).query("fall < 0").sort_values("fall", kind="stable")
            return [
                f"{subject}, {percent(items[side].mean())}, is clearly below the {percent((passed / samples).mean())} "
                f"that was once accepted on the same items. These fell most: {listed(fell)}."
            ]
    return []


def _best_counts(baseline: Run, items: pd.DataFrame) -> Any:
    """Return the best run's passes and samples, as two rows, for these items of a comparison's table."""
    counts = items[["passed_before", "samples_before"]].to_numpy(int, copy=True).T
    remembered = baseline.cells("best_accepted", items["row_before"])
    for at in np.flatnonzero(remembered != ""):
        counts[:, at] = [int(count) for count in remembered[at].split("/")]
    return counts


def _with_unchanged_rows(old: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """Reuse each old row whose item, answer and grades are unchanged, so that the saved file's diff is small."""
    # The old order of the columns, since a saved row lists its cells in that order.
    columns = list(dict.fromkeys(map(str, [*old, *run])))
    incidental = [name for name in columns if name in _INCIDENTAL or name.startswith(WHY)]
    telling = [name for name in columns if name not in incidental and name not in _OF_THE_WHOLE_RUN]
    twins = _twins(old, run, telling)
    if not (is_kept := twins >= 0).any():
        return run
    either = stack([old.filter(incidental), run.filter(incidental)])
    chosen = either.take(np.where(is_kept, twins, len(old) + np.arange(len(run)))).reset_index(drop=True)
    places = np.where(is_kept, old["repeat"].to_numpy()[twins], np.nan)
    return _in_their_places(run.assign(**chosen).filter(columns), places)


def _twins(old: pd.DataFrame, run: pd.DataFrame, names: list[str]) -> Any:
    """Return for each row of the run the position of an old row with the same cells, or −1. Each is used once."""

    def contents(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
        return list(zip(*map(Run(frame).cells, names), strict=True))

    unused, repeats = defaultdict(list), run["repeat"].max() + 1
    for position, (content, repeat) in enumerate(zip(contents(old), old.get("repeat", ()), strict=False)):
        if repeat < repeats:
            unused[content].append(position)
    return np.array([unused[content].pop(0) if unused[content] else -1 for content in contents(run)])


def _in_their_places(run: pd.DataFrame, places: Any) -> pd.DataFrame:
    """Give each kept row its old repeat number, and the other rows of its item the numbers that are left."""
    repeats = run["repeat"].max() + 1
    numbers = places.reshape(-1, repeats)
    for item in numbers:
        item[np.isnan(item)] = sorted(set(range(repeats)) - set(item))
    order = (np.argsort(numbers) + repeats * np.arange(len(numbers))[:, None]).ravel()
    return run.take(order).assign(repeat=run["repeat"].to_numpy()).reset_index(drop=True)
