"""Figures of runs: pass rates, paired differences, ranks, confusion, and the trend over the history."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import metrics
from ..engine.analysis import _rank
from ..engine.analysis._comparison import Comparison
from ..engine.analysis._summarize import stopped_remark, summarize
from ..engine.store._find_runs import Runs
from ..engine.store._history import list_runs
from ..engine.utils.markup import percent
from ..errors import EvalkitError, shorten
from . import _theme as theme

MAX_ROWS = 40
MAX_CLASSES = 20
_CLEAR_CHANGES = {"better": (theme.GREEN, "triangle-right"), "worse": (theme.RED, "triangle-left")}


def pass_rates(run: Runs, by: str | None = None) -> go.Figure:
    """Plot each run's pass rate with its 95% interval; with `by`, for each slice, the lowest first."""
    rows = by or "run"
    table = summarize(run, by)
    if "run" in table and "stopped_after" in table:
        table["run"] += table["stopped_after"].astype(object).map(stopped_remark)
    order = table.groupby(rows, sort=False, dropna=False)["pass_rate"].min()
    order = order.sort_values(kind="stable") if by else order
    shown = order.index[:MAX_ROWS]
    table = table[table[rows].isin(shown)]
    parts = list(table.groupby("run", sort=False)) if by and "run" in table else [("", table)]
    looks = theme.looks()
    traces = [
        theme.points(
            part["pass_rate"],
            part["low"],
            part["high"],
            *next(looks),
            y=shown.get_indexer(pd.Index(part[rows])) + 0.5 * ((number + 0.5) / len(parts) - 0.5),
            name=theme.label(name, 80),
            marker_size=10,
            customdata=part[["passed", "n"]],
            hovertemplate="%{x:.1%} (%{customdata[0]:,} of %{customdata[1]:,})",
        )
        for number, (name, part) in enumerate(parts)
    ]
    return theme.by_row(
        f"Pass rate by {rows}, with 95% intervals{theme.cut_remark(shown, order)}",
        traces,
        shown,
        row_height=22 + 8 * len(parts),
        showlegend=len(parts) > 1,
        xaxis={"tickformat": ".0%", "range": [-0.02, 1.02]},
    )


def deltas(comparison: Comparison, by: str | None = None) -> go.Figure:
    """Plot the paired change in pass rate, overall and for each slice. Only a clear change has a colour."""
    rows = [(f"all items ({comparison.n:,})", comparison.difference, *comparison.interval, comparison.rate_verdict)]
    slices = comparison.by(by) if by else pd.DataFrame()
    for _, row in slices.head(MAX_ROWS).iterrows():
        rows.append((f"{row.iloc[0]} ({row['n']:,})", row["difference"], row["low"], row["high"], row["verdict"]))
    table = pd.DataFrame(rows, columns=["name", "difference", "low", "high", "verdict"])
    traces = []
    for verdict, part in table.groupby("verdict"):
        look = _CLEAR_CHANGES.get(str(verdict), (theme.GREY, "circle"))
        change, low, high = 100 * part[["difference", "low", "high"]].to_numpy().T
        traces.append(
            theme.points(change, low, high, *look, y=part.index, name=verdict, hovertemplate="%{x:+.1f} points")
        )
    cut = theme.cut_remark(table[1:], slices, "the worst {} of {:,}")
    return theme.by_row(
        f"Change in pass rate{cut}",
        traces,
        table["name"],
        showlegend=True,
        xaxis={"title": "points, with 95% intervals", "rangemode": "tozero", "zerolinewidth": 2},
    )


def rank(matrix: Runs) -> go.Figure:
    """Plot each run's rank by pass rate, with the range of ranks that the paired tests allow."""
    ranked = _rank.rank(matrix)
    ties = ranked.filter(["pass_rate", "stopped_after"])
    places = pd.Series(ranked.index + 1).groupby([ties[name] for name in ties], dropna=False).transform("min")
    table = ranked.assign(rank=places.clip(ranked["best_rank"], ranked["worst_rank"])).head(MAX_ROWS)
    could_win = table["best_rank"] == 1
    traces = [
        theme.points(
            part["rank"],
            part["best_rank"],
            part["worst_rank"],
            colour,
            symbol,
            y=part.index,
            name=name,
            customdata=part[["best_rank", "worst_rank"]],
            hovertemplate="rank %{customdata[0]} to %{customdata[1]}<extra></extra>",
        )
        for name, part, colour, symbol in (
            ("could be the best", table[could_win], theme.BLUE, "circle"),
            ("clearly beaten", table[~could_win], theme.GREY, "square"),
        )
    ]
    names = [
        f"{shorten(row['run'], 36)} ({percent(row['pass_rate'])}{stopped_remark(row.get('stopped_after'))})"
        for row in table.to_dict("records")
    ]
    return theme.by_row(
        f"Rank by pass rate{theme.cut_remark(table, ranked)}",
        traces,
        names,
        showlegend=True,
        xaxis={
            "title": "rank, with its 95% range",
            "tick0": 1,
            "dtick": 1 + len(ranked) // 20,
            "range": [0.5, len(ranked) + 0.5],
        },
    )


def confusion(run: pd.DataFrame) -> go.Figure:
    """Plot the answers by expected and answered class. Of many classes, it shows those in the most mistakes."""
    table = metrics.confusion(run)
    cut, size = "", len(table)
    if size > MAX_CLASSES:
        wrong = table.to_numpy() * (1 - np.eye(*table.shape, dtype=int))
        shown = np.sort(np.argsort(-wrong.sum(axis=1) - wrong.sum(axis=0)[:size], kind="stable")[:MAX_CLASSES])
        whole = table.iloc[shown]
        table = whole.iloc[:, [*shown, *range(size, table.shape[1])]].copy()
        table["(not shown)"] = whole.sum(axis=1) - table.sum(axis=1)
        cut = f" (the {MAX_CLASSES} most confused of {size:,})"
    counts = table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    columns = [theme.label(name, 28) for name in table.columns]
    mistakes = ~np.eye(*counts.shape, dtype=bool)
    cells = go.Heatmap(
        # The square root makes a rare mistake visible. An empty cell is left clear, and the others are pale on any page.
        z=np.where(counts, np.where(mistakes, -np.sqrt(shares), shares), np.nan),
        zmin=-1,
        zmax=1,
        colorscale=["#ec9b76", "#f0f0f0", "#a1c9e7"],
        showscale=False,
        xgap=2,
        ygap=2,
        text=table.map("{:,}".format).where(table > 0, "").to_numpy(),
        texttemplate="%{text}",
        textfont={"color": "#1f2328", "weight": 700},
        customdata=shares,
        hovertemplate="%{y}, answered %{x}: %{customdata:.0%}<extra></extra>",
    )
    axis = {"title": "answered", "tickvals": list(range(len(columns))), "ticktext": columns, **theme.NO_LINES}
    return theme.by_row(
        f"Answers by class{cut}",
        [cells],
        table.index,
        rest=220,
        xaxis=axis,
        xaxis_ticklabeloverflow="allow",  # or plotly may hide the last names
    ).update_yaxes(title="expected")


def trend(history: pd.DataFrame | None = None) -> go.Figure:
    """Plot the pass rate of each finished run in order. `history` is `list_runs()`, or the rows of it that you pick."""
    runs = list_runs() if history is None else history
    runs = runs[runs["finished"]].reset_index(drop=True)
    if runs.empty:
        raise EvalkitError("The history has no finished run. Give a run a name=, or call a model or function.")
    names = [theme.label(name, 24) for name in runs["name"]]
    line = go.Scatter(
        y=runs["pass_rate"],
        mode="lines+markers",
        marker={"size": 9, "color": theme.BLUE},
        error_y=theme.error_bars(runs["pass_rate"], runs["low"], runs["high"]),
        text=[f"{name}, {time:%Y-%m-%d %H:%M} UTC" for name, time in zip(names, runs["time"], strict=True)],
        hovertemplate="%{y:.1%}<br>%{text}<extra></extra>",
    )
    step = 1 + len(runs) // 15
    axis = {"tickvals": runs.index[::step], "ticktext": names[::step]} | theme.NO_LINES
    return theme.figure("Pass rate over the run history", [line], xaxis=axis, yaxis={"tickformat": ".0%"})
