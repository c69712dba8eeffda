"""Figures of money: where it goes, and what each configuration gives for it."""

import math
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from .. import costs
from ..engine.analysis._summarize import stopped_remark
from ..engine.store._find_runs import Runs
from ..engine.utils import markup
from ..engine.utils.validate import require_between, require_type
from . import _theme as theme

MAX_CONFIGURATIONS = 18
# For each axis of the frontier: the columns of a point and of its interval, and what hovering over it says.
_PANELS = {
    "x": ("bill_dollars", "bill_low", "bill_high", "%{y:.1%}, %{x:$,.2f}"),
    "x2": ("median_latency_s", "latency_low", "latency_high", "%{y:.1%}, %{x:.2f} s"),
}
_PARTS = {
    "input": theme.BLUE,
    "cached_input": theme.SKY,
    "output": theme.ORANGE,
    "reasoning": theme.RED,
    "other": theme.GREY,
    "judge": theme.PURPLE,
}


def cost_breakdown(runs: Runs) -> go.Figure:
    """Draw a bar for each run: the dollars for 1,000 answers, by what they paid for."""
    table = costs.breakdown(runs)
    amounts = table[[*_PARTS, "total"]].div(table["answers"].clip(lower=1), axis=0) * 1000
    bars = [
        theme.bars(amounts[part], colour, name=part.replace("_", " "), width=0.6, hovertemplate="%{x:$,.4f}")
        for part, colour in _PARTS.items()
        if amounts[part].sum() > 0
    ]
    totals = theme.captions(
        x=amounts[list(_PARTS)].sum(axis=1),
        text=[theme.label(f"  {markup.dollars(total)}") for total in amounts["total"]],
    )
    return theme.by_row(
        "Where the money goes",
        [*bars, totals],
        table["run"],
        rest=190,
        barmode="stack",
        showlegend=True,
        legend={"traceorder": "normal"},
        margin={"r": 70, "t": 80},  # in a narrow window the legend reaches under the title
        xaxis={"title": "dollars per 1,000 answers", "rangemode": "tozero"},
    )


def frontier(result: costs.Frontier, *, floor: float | None = None, per_day: float | None = None) -> go.Figure:
    """Draw pass rate against cost and against latency, with 95% intervals and a ring around `result.choice`.

    A `floor` is drawn as a line, and each bar then goes down to `at_least`.
    """
    require_type(result, costs.Frontier, "Pass the result of costs.frontier(runs)")
    require_between(0, 1, floor=floor or 0)
    table = result.table.join(result.bill(per_day).add_prefix("bill_")).replace(math.inf, math.nan)
    if floor is not None:
        table["low"] = table["at_least"]
    matters = 2 * table.index.isin([result.baseline, result.choice]) + table["on_frontier"]
    table = table[table.index.isin(matters.nlargest(MAX_CONFIGURATIONS).index)]
    traces = [_best_for_the_money(table)]
    for name, (colour, symbol) in zip(table.index, theme.looks(), strict=False):
        row = table.loc[[name]]
        said = theme.label(name, 36) + (" (cost unknown)" if row["bill_dollars"].hasnans else "")
        said += stopped_remark(row.iloc[0].get("stopped_after")).replace(", ", ",<br>", 1)
        traces += (
            _points(
                row,
                axis,
                name=said,
                legendgroup=said,
                showlegend=axis == "x2",
                marker={"size": 10, "color": colour, "symbol": symbol},
                error_x=theme.error_bars(row[middle], row[low], row[high], colour),
                error_y=theme.error_bars(row["pass_rate"], row["low"], row["high"], colour),
                hovertemplate=hover,
            )
            for axis, (middle, low, high, hover) in _PANELS.items()
        )
    ring = {"size": 24, "symbol": "circle-open", "color": theme.GREY, "line_width": 2}
    chosen = table[table.index == result.choice]
    for axis in _PANELS:
        traces.append(_points(chosen, axis, name="the choice", marker=ring, hoverinfo="skip", showlegend=axis == "x"))
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": floor, "y1": floor}
    cut = theme.cut_remark(table, result.table, "{} of {:,} configurations")
    money = "dollars per<br>1,000 answers" if per_day is None else "dollars<br>a month"
    return theme.figure(
        f"Quality against cost and latency{cut}",
        traces,
        height=max(400, 120 + 24 * len(table) + 32 * table.filter(["stopped_after"]).count().sum()),
        legend={"orientation": "v", "x": 1.02, "xanchor": "left", "y": 1, "yanchor": "top", "tracegroupgap": 0},
        shapes=[] if floor is None else [line | {"line": {"color": theme.RED, "dash": "dash", "width": 1.5}}],
        xaxis={"title": money, "domain": [0, 0.55], "rangemode": "tozero"},
        xaxis2={
            "title": "median latency,<br>seconds",
            "domain": [0.62, 1],
            "rangemode": "tozero",
            "anchor": "y",
        },
        yaxis={"title": "pass rate", "tickformat": ".0%"},
    )


def _points(rows: pd.DataFrame, axis: str, **look: Any) -> dict[str, Any]:
    return {"x": list(rows[_PANELS[axis][0]]), "y": list(rows["pass_rate"]), "xaxis": axis, "mode": "markers", **look}


def _best_for_the_money(table: pd.DataFrame) -> dict[str, Any]:
    """Draw the staircase of the highest pass rate that each budget buys."""
    steps = table.dropna(subset="bill_dollars").sort_values("bill_dollars")
    line = {"shape": "hv", "color": theme.GREY, "width": 1, "dash": "dot"}
    steps = steps.assign(pass_rate=steps["pass_rate"].cummax())
    return _points(steps, "x", mode="lines", line=line, name="best for the money", hoverinfo="skip")
