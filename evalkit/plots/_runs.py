"""Figures of runs: pass rates, paired differences, ranks, confusion, and the trend over the history."""

from collections.abc import Iterable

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
_LABEL_CHARACTERS = 80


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
    traces = [
        theme.points(
            part["pass_rate"],
            part["low"],
            part["high"],
            theme.SERIES[number % len(theme.SERIES)],
            theme.SYMBOLS[number % len(theme.SYMBOLS)],
            y=shown.get_indexer(pd.Index(part[rows])) + 0.5 * ((number + 0.5) / len(parts) - 0.5),
            name=theme.label(name, _LABEL_CHARACTERS),
            marker_size=10,
            text=[f"{passed:,} of {n:,}" for passed, n in zip(part["passed"], part["n"], strict=True)],
            hovertemplate="%{x:.1%} (%{text})",
        )
        for number, (name, part) in enumerate(parts)
    ]
    return theme.figure(
        f"Pass rate by {rows}, with 95% intervals{theme.cut_remark(shown, order)}",
        traces,
        height=130 + (22 + 8 * len(parts)) * len(shown),
        showlegend=len(parts) > 1,
        xaxis={"tickformat": ".0%", "range": [-0.02, 1.02]},
        yaxis=_rows_axis(shown),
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
        colour = theme.VERDICTS.get(str(verdict), theme.GREY)
        symbol = {"better": "triangle-right", "worse": "triangle-left"}.get(str(verdict), "circle")
        change, low, high = 100 * part[["difference", "low", "high"]].to_numpy().T
        hover = "%{x:+.1f} points"
        traces.append(theme.points(change, low, high, colour, symbol, y=part.index, name=verdict, hovertemplate=hover))
    cut = theme.cut_remark(slices.head(MAX_ROWS), slices, "the worst {} of {:,}")
    return theme.figure(
        f"Change in pass rate{cut}",
        traces,
        height=140 + 28 * len(table),
        showlegend=True,
        xaxis={"title": "points, with 95% intervals", "rangemode": "tozero", "zerolinewidth": 2},
        yaxis=_rows_axis(table["name"]),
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
    return theme.figure(
        f"Rank by pass rate{theme.cut_remark(table, ranked)}",
        traces,
        height=140 + 30 * len(table),
        showlegend=True,
        xaxis={
            "title": "rank, with its 95% range",
            "tick0": 1,
            "dtick": 1 + len(ranked) // 20,
            "range": [0.5, len(ranked) + 0.5],
        },
        yaxis=_rows_axis(names),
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
        # The square root makes a rare mistake visible.
        z=np.where(mistakes, -np.sqrt(shares), shares),
        zmin=-1,
        zmax=1,
        colorscale=[[0, "rgba(224,89,27,0.6)"], [0.5, "rgba(128,128,128,0.06)"], [1, "rgba(47,134,201,0.45)"]],
        showscale=False,
        xgap=2,
        ygap=2,
        text=table.map("{:,}".format).where(table > 0, "").to_numpy(),
        texttemplate="%{text}",
        textfont={"color": theme.INK, "weight": 700},
        hovertext=[
            [f"{expected}, answered {answered}: {share:.0%}" for answered, share in zip(columns, row, strict=True)]
            for expected, row in zip(columns, shares, strict=False)  # the classes come first, in the rows' order
        ],
        hoverinfo="text",
    )
    axis = theme.NO_LINES | {"ticklabeloverflow": "allow"}  # or plotly may hide the last names
    return theme.figure(
        f"Answers by class{cut}",
        [cells],
        height=220 + 28 * len(table),
        xaxis=axis | {"title": "answered", "tickvals": list(range(len(columns))), "ticktext": columns},
        yaxis=_rows_axis(table.index) | {"title": "expected"},
    )


def trend(history: pd.DataFrame | None = None) -> go.Figure:
    """Plot the pass rate of each finished run in order. `history` is `list_runs()`, or the rows of it that you pick."""
    runs = list_runs() if history is None else history
    runs = runs[runs["finished"]].reset_index(drop=True)
    if runs.empty:
        raise EvalkitError("The history has no finished run. Give a run a name=, or call a model or function.")
    names = [theme.label(name, 24) for name in runs["name"]]
    line = go.Scatter(
        x=runs.index,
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


def _rows_axis(names: Iterable[object]) -> dict[str, object]:
    return theme.rows_axis([theme.label(name, _LABEL_CHARACTERS) for name in names])
