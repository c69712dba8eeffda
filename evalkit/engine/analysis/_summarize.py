"""`summarize`: pass rates with intervals, and every mean beside its count."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ... import stats
from ...errors import EvalkitError, join_limited, plural
from ..frame._columns import OWN_COLUMNS, SCORE
from ..frame._run import Run
from ..store._find_runs import Runs, find_matrix
from ..utils.markup import duration
from ._resample import Metrics, checked_metrics, metric_intervals


def summarize(run: Runs, by: str | Sequence[str] | None = None, *, metrics: Metrics | None = None) -> pd.DataFrame:
    """Return a row for each run in the frame, or for each value of the `by` columns within it.

    `low` and `high` are Wilson's 95% interval. An item's repeats count as one, and so do the items of a `cluster`.
    Each score and each of `metrics`, such as `{"f1": metrics.f1()}`, has its interval in `low_NAME` and `high_NAME`.
    `cost` is what the answers cost when first made, cached and resumed ones too. `spent` is what this run paid in all.
    """
    frame = find_matrix(run)
    if frame.empty:
        raise EvalkitError("The run has no rows.")
    chosen = [by] if isinstance(by, str) else list(by or ())
    require_columns(frame, chosen)
    groups = list(dict.fromkeys(["run", *chosen] if frame["run"].nunique() > 1 or not chosen else chosen))
    group, typed = frame.groupby(groups, sort=False, dropna=False).ngroup(), Run(frame)

    def total(values: "pd.Series[Any]") -> "pd.Series[Any]":
        return values.groupby(group).sum()

    table: pd.DataFrame = frame[groups].set_index(group)[~group.duplicated().to_numpy()]
    no_verdict = pd.Series(typed.ungraded)
    frame["ok"] &= ~no_verdict
    parts: list[Any] = [rows for _, rows in sorted(group.groupby(group).indices.items())]
    items, units, ok = pd.factorize(frame["id"])[0], typed.units, frame["ok"].to_numpy()
    rates = pd.DataFrame([_pass_rate(ok[rows], items[rows], units[rows]) for rows in parts])
    table["items"], table["n"] = rates["items"], group.value_counts()
    if typed.clusters is not None:
        table["clusters"] = rates["clusters"]
    table["passed"], errors = total(frame["ok"]), total(frame["error"] != "")
    table["failed"], table["errors"] = total(~frame["ok"] & ~no_verdict) - errors, errors
    if no_verdict.any():
        table["ungraded"] = total(no_verdict)
    table[["pass_rate", "low", "high"]] = rates[["pass_rate", "low", "high"]]
    table.loc[total(no_verdict) == table["n"], ["pass_rate", "low", "high"]] = np.nan
    for name, metric in checked_metrics(metrics, {*table, *typed.score_names, *OWN_COLUMNS}).items():
        table[[name, f"low_{name}", f"high_{name}"]] = metric_intervals(metric, frame, units, parts)
    for name in typed.score_names:
        _add_score(table, name, pd.Series(typed.scores[name]), group, parts, units)
    if "latency_s" in frame and frame["latency_s"].notna().any():
        timed = frame[["latency_s", "error", "answer"]]
        table["median_latency_s"] = [latency_quantiles(timed.take(rows), [0.5])[0] for rows in parts]
    for name, costs in cost_columns(frame).items():
        table[name] = costs.groupby(group).sum().mask(costs.isna().groupby(group).any())
    _add_run_notes(table, frame, group)
    return table.reset_index(drop=True)


def _add_score(table: pd.DataFrame, name: str, scores: Any, group: Any, parts: list[Any], units: Any) -> None:
    """Add a score's mean, interval and count to the table. `parts` holds the positions of each group's rows."""
    values, counts = scores.to_numpy(), scores.notna().groupby(group).sum()
    bounds = (0, 1) if scores.dropna().between(0, 1).all() else None
    scored = [rows[np.isfinite(values[rows])] for rows in parts]
    table[SCORE + name] = scores.groupby(group).mean()
    table[[f"low_{name}", f"high_{name}"]] = [
        stats.mean_interval(values[rows], bounds=bounds if len(rows) else None, clusters=units[rows]) for rows in scored
    ]
    table[f"scored_{name}"] = [f"{a:,} of {b:,} scored" for a, b in zip(counts, table["n"], strict=True)]


def _add_run_notes(table: pd.DataFrame, frame: pd.DataFrame, group: Any) -> None:
    """Add the columns `cached`, `stopped_after` and `note`, where the run has something to put in them."""
    if "cached" in frame:
        table["cached"] = frame["cached"].eq(True).groupby(group).sum()
    if "stopped_after" in frame:
        table["stopped_after"] = frame["stopped_after"].groupby(group).max().astype("Int64")
    if run_warnings(frame):
        table["note"] = pd.Series({number: " ".join(run_warnings(part)) for number, part in frame.groupby(group)})


def _pass_rate(ok: Any, items: Any, units: Any) -> dict[str, float]:
    _, first, item = np.unique(items, return_index=True, return_inverse=True)
    rate = float((np.bincount(item, ok) / np.bincount(item)).mean())
    sizes = np.unique(units[first], return_counts=True)[1]
    n = stats.effective_count(sizes)
    low, high = stats.wilson(rate * n, n)
    return {"items": len(first), "clusters": len(sizes), "pass_rate": rate, "low": low, "high": high}


def require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if unknown := [repr(name) for name in names if name not in frame]:
        raise EvalkitError(f"The run has no column {join_limited(unknown)}. It has {join_limited(frame.columns, 25)}.")


def cost_columns(frame: pd.DataFrame) -> "dict[str, pd.Series[float]]":
    """Return those of `cost`, `judge_cost` and `spent` that apply to the run."""
    names = ("cost", "judge_cost", "spent") if "judge_model" in frame else ("cost", "spent")
    return {name: cost_column(frame, name) for name in names if name in frame}


def cost_column(frame: pd.DataFrame, name: str) -> "pd.Series[float]":
    """Return a money column in which NaN means unknown: a row that failed before any answer came cost nothing."""
    return frame[name].mask(frame[name].isna() & unanswered(frame), 0.0)


def unanswered(frame: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the rows that failed before any answer came."""
    return pd.Series((np.asarray(frame["error"]) != "") & (np.asarray(frame["answer"]) == ""), frame.index)


def latency_quantiles(frame: pd.DataFrame, shares: Sequence[float], missing: int = 0) -> list[float]:
    """Return latency quantiles, with the unanswered rows and `missing` more ranked last, so that failing is not fast."""
    failed = unanswered(frame)
    seconds = frame["latency_s"][~failed].dropna().to_numpy(float)
    if not len(seconds):
        return [math.inf if failed.all() else math.nan] * len(shares)
    ranks = np.multiply(shares, len(seconds) + failed.sum() + missing - 1)
    return [float(value) for value in np.interp(ranks, np.arange(len(seconds)), np.sort(seconds), right=math.inf)]


def run_warnings(frame: pd.DataFrame) -> list[str]:
    """List what a reader should know before trusting this run's numbers."""
    notes = [note] if (note := Run(frame).stopped_note) else []
    for column, noun in (("cache_age_s", "answer"), ("judge_cache_age_s", "judge verdict")):
        if column in frame and (ages := frame[column].dropna()).size:
            notes.append(f"{plural(ages.size, noun)} came from the cache, up to {duration(ages.max())} old.")
    if "judge_model" in frame and "model" in frame:
        pairs = frame[["model", "judge_model"]].fillna("").drop_duplicates().itertuples(index=False)
        if any(
            _without_provider(model) in map(_without_provider, judges.split(", ")) for model, judges in pairs if model
        ):
            notes.append("The judge is the model under test, and models favour their own answers.")
    return notes


def _without_provider(model: str) -> str:
    return model.partition(":")[2]


def stopped_remark(stopped_after: Any) -> str:
    """Word a cell of a summary's `stopped_after`, to follow a run's name or pass rate."""
    return "" if pd.isna(stopped_after) else f", stopped after {plural(int(stopped_after), 'item')}"
