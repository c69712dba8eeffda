"""`frontier`: quality, cost and latency side by side, and the cheapest configuration shown to keep the quality."""

import bisect
import math
from typing import Any

import numpy as np
import pandas as pd

from .. import stats
from ..engine.analysis._decision import ALPHA
from ..engine.analysis._pairs import pair, with_matching_ids
from ..engine.analysis._summarize import cost_column, latency_quantiles, run_warnings, unanswered
from ..engine.frame._run import Run
from ..engine.store._find_runs import Runs
from ..engine.utils.markup import percent
from ..engine.utils.validate import require_between
from ..errors import EvalkitError, join_limited, plural
from ._cache_savings import is_prompt_cached
from ._frontier_result import Frontier
from ._inputs import named_runs, same_checks
from ._usage import per_answer

_NO_CHANGE = {"difference": 0.0, "worst_case": 0.0, "best_case": 0.0, "items_needed": math.nan}
_MAX_ITEMS = 10**7


def frontier(runs: Runs, *, baseline: str | None = None, margin: float = 0.02, tried: int | None = None) -> Frontier:
    """Find the cheapest run that keeps the quality of the baseline, which by default is the first run.

    Each run is compared with the baseline on the baseline's items. Its verdict is "within" if even its worst case loses
    less than `margin` of pass rate, "worse" if even its best case loses more, and "not shown" if the items are too few
    to tell. The ranges widen with the number of runs, so give `tried` if you tried more than you pass in.

    A run that `stop_early` stopped is compared on the items that it was asked, and is never chosen.
    """
    frames = named_runs(runs)
    baseline = next(iter(frames)) if baseline is None else baseline
    if not isinstance(baseline, str) or baseline not in frames:
        raise EvalkitError(f"baseline must be the name of one of the runs: {join_limited(map(repr, frames))}.")
    tried = len(frames) - 1 if tried is None else tried
    require_between(0, 1, margin=margin)
    require_between(len(frames) - 1, tried=tried)
    base = frames[baseline]
    if Run(base).ungraded.all():
        raise EvalkitError(f"Nothing graded the baseline {baseline!r}, so there is no quality to keep. Add checks.")
    rows, notes = {}, []
    for name, given in frames.items():
        frame = with_matching_ids(Run(given), Run(base)).frame
        items = paired_rates(base, frame)
        usable = frame[frame["id"].astype("str").isin(items.index[items["present"]])]
        if usable.empty:
            raise EvalkitError(f"{name!r} has no item in common with {baseline!r}. Run both on the same eval set.")
        row = _quality(items, margin, tried) | _cost_and_latency(usable, len(items)) | _saving(base, usable, tried)
        if name == baseline:
            row |= _NO_CHANGE | {"verdict": "baseline"}
        elif is_prompt_cached(frame, base):
            row |= _NO_CHANGE | {"verdict": "within"}
        elif not same_checks(frame, base):
            row |= {"verdict": "not shown", "at_least": math.nan, "items_needed": math.nan}
            notes.append(f"{name}: graded by other checks than the baseline, so it cannot be compared or chosen.")
        rows[name] = row | _allow_for_stopping(name, row, frames, baseline)
        notes += [f"{name}: {note}" for note in _notes(frame, items, rows[name])]
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("run")
    table["on_frontier"] = _unbeaten(table)
    return Frontier(table, baseline, margin, base["id"].nunique(), tried, notes)


def _allow_for_stopping(
    name: str, row: dict[str, Any], frames: dict[str, pd.DataFrame], baseline: str
) -> dict[str, Any]:
    """Blank the figures that stopping early would bias, since a run is stopped when it looks worst."""
    if Run(frames[name]).stopped_by:
        verdict = "baseline" if name == baseline else "stopped"
        stopped_after = frames[name]["stopped_after"].max()
        return {"verdict": verdict, "stopped_after": stopped_after, "at_least": math.nan, "items_needed": math.nan}
    if not Run(frames[baseline]).stopped_by:
        return {}
    winner = baseline
    for _ in frames:  # the run that beat the baseline may have been beaten in turn
        winner = (winner in frames and Run(frames[winner]).stopped_by) or winner
    if name == winner and same_checks(frames[name], frames[baseline]):
        return {"verdict": "within", "items_needed": math.nan}
    return {"verdict": "not shown", "items_needed": math.nan}


def paired_rates(base: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Return each baseline item's pass rate in both runs, with every missing verdict counted against the candidate.

    So the candidate fails where it has no verdict, and the baseline passes where it has none.
    """
    lenient = base.assign(ok=base["ok"] | (base["error"] != "") | Run(base).ungraded)
    table = pair(Run(lenient), Run(frame)).query("change != 'added'")
    present = ~table["change"].isin(["removed", "edited"])
    share_run = {side: table[f"samples_{side}"] / table[f"samples_{side}"].max() for side in ("before", "after")}
    columns = {
        "before": 1 - (1 - table["before"]) * share_run["before"],
        "after": (table["after"] * share_run["after"]).where(present, 0.0),
        "present": present,
        "unit": Run(base).units[table["row_before"]],
    }
    return pd.DataFrame(columns).set_index(table["id"].astype("str"))


def _quality(items: pd.DataFrame, margin: float, tried: int) -> dict[str, Any]:
    n, passed = len(items), float(items["after"].sum())
    differences, confidence = (items["after"] - items["before"]).to_numpy(), _confidence(tried)
    clusters = items["unit"].to_numpy()
    worth = stats.effective_count(np.bincount(clusters))  # in independent items
    worst, best = stats.paired(differences, confidence, clusters=clusters).interval
    verdict = "within" if worst > -margin else "worse" if best < -margin else "not shown"
    needed = math.nan
    if verdict == "not shown" and differences.mean() > -margin:
        sizes = np.geomspace(n, _MAX_ITEMS, 400).round()

        def worst_at(size: float) -> float:
            return stats.paired(differences, confidence, clusters=clusters, scale=size / n).interval[0]

        at = bisect.bisect(sizes, -margin, key=worst_at)
        needed = float(f"{sizes[at]:.2g}") if at < len(sizes) else math.nan
    return {
        "pass_rate": passed / n,
        **dict(zip(("low", "high"), stats.wilson(passed / n * worth, worth), strict=True)),
        "at_least": stats.wilson(passed / n * worth, worth, 1 - ALPHA / (tried + 1))[0],
        "difference": differences.mean(),
        "worst_case": worst,
        "best_case": best,
        "verdict": verdict,
        "items_needed": needed,
    }


def _cost_and_latency(frame: pd.DataFrame, n: int) -> dict[str, float]:
    cost, items = cost_column(frame, "cost"), frame["id"].nunique()
    mean, low, high = per_answer(frame, cost)
    missing = (n - items) * len(frame) // items
    seconds = latency_quantiles(frame, [0.5, *stats.wilson(n / 2, n), 0.95], missing)
    return {
        "cost": cost.sum(skipna=False),
        "cost_per_answer": mean,
        "cost_low": low,
        "cost_high": high,
        **dict(zip(("median_latency_s", "latency_low", "latency_high", "p95_latency_s"), seconds, strict=True)),
    }


def _saving(base: pd.DataFrame, frame: pd.DataFrame, tried: int) -> dict[str, float]:
    """Compare costs on the items that both answered, so that skipping the expensive ones saves nothing."""
    old, new = _item_costs(base).align(_item_costs(frame), join="inner")
    units = pd.factorize(pd.Series(Run(base).units).groupby(base["id"].astype("str")).first()[old.index])[0]
    share, _, at_most = stats.ratio(np.bincount(units, new), np.bincount(units, old), _confidence(tried))
    if cost_column(frame, "cost").hasnans or cost_column(base, "cost").hasnans:
        share = at_most = math.nan
    return {"saving": round(1 - share, 12), "least_saving": round(1 - at_most, 12)}


def _confidence(tried: int) -> float:
    return 1 - ALPHA / max(1, tried)


def _item_costs(frame: pd.DataFrame) -> "pd.Series[float]":
    answered = frame[~unanswered(frame)]
    return answered["cost"].groupby(answered["id"].astype("str"), sort=False).mean()


def _unbeaten(table: pd.DataFrame) -> list[bool]:
    """Mark the runs on the Pareto frontier of cost, latency and pass rate. An unknown value counts as the worst."""
    points = (
        table[["cost_per_answer", "median_latency_s"]].assign(fails=-table["pass_rate"]).fillna(math.inf).to_numpy()
    )
    return [not ((points <= point).all(axis=1) & (points < point).any(axis=1)).any() for point in points]


def _notes(frame: pd.DataFrame, items: pd.DataFrame, row: dict[str, Any]) -> list[str]:
    notes = []
    if gaps := int(((frame["error"] != "") | Run(frame).ungraded).sum()):
        counted = (
            "counted as passed when other runs are compared with it"
            if row["verdict"] == "baseline"
            else "counted as failed"
        )
        notes.append(f"{plural(gaps, 'row')} in error or ungraded, {counted}.")
    if absent := list(items.index[~items["present"]]):
        notes.append(f"{plural(len(absent), 'item')} missing or edited, counted as failed: {join_limited(absent, 5)}.")
    if (repeats := frame["id"].value_counts()).min() < repeats.max():
        notes.append(f"{plural(int((repeats < repeats.max()).sum()), 'item')} short of repeats, counted as error rows.")
    if extra := int((~frame["id"].astype("str").drop_duplicates().isin(items.index)).sum()):
        notes.append(f"{plural(extra, 'item')} left out, which the baseline lacks.")
    if unpriced := int(cost_column(frame, "cost").isna().sum()):
        notes.append(f"the cost of {plural(unpriced, 'row')} is unknown. Give a price with costs.reprice.")
    if row["verdict"] == "within" and row["saving"] > 0 and not row["least_saving"] > 0:
        notes.append(f"its saving of {percent(row['saving'])} could be chance.")
    if row["items_needed"] > 0 and row["saving"] > 0:
        notes.append(
            f"at these rates, it would take about {row['items_needed']:,.0f} items to show that it is within the "
            "margin."
        )
    notes += run_warnings(frame)
    if row["verdict"] == "stopped" and not row["saving"] <= 0:
        cheaper = f"it costs {percent(row['saving'])} less" if row["saving"] > 0 else "it may cost less"
        notes.append(f"{cheaper}, which may be worth a small loss. To find out, run it without stop_early.")
    elif "stopped_after" in row and row["verdict"] == "baseline":
        notes.append("the others are compared with it on those items only. For more, run it without stop_early.")
    return notes
