"""Daily numbers with their usual bands and alerts, the price of a quick alert, and the people at risk."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd
import plotly.graph_objects as go

from .. import monitor
from ..engine.utils import markup
from ..monitor._alerts import TooShort
from ..monitor._cusum import AlertConfig
from ..monitor._logs import as_names
from ..monitor._series import too_quiet
from . import _theme as theme

TITLES = {
    "n": "Chats",
    "thumbs_down_rate": "Thumbs-down rate",
    "tool_call_rate": "Tool-call rate",
    "hand_off_rate": "Hand-off rate",
    "error_rate": "Error rate",
    "pass_rate": "Pass rate",
    "answer_length": "Answer length",
    "latency_p50": "Median latency",
    "latency_p95": "95th-percentile latency",
    "cost_per_chat": "Cost per chat",
}
_BAND = "rgba(128,128,128,0.18)"


def shown(metric: str, value: float) -> str:
    """Write a value in its metric's unit."""
    if metric.endswith("rate"):
        return markup.percent(value)
    if metric.startswith("cost"):
        return markup.dollars(value)
    if metric.startswith("latency_p"):
        return f"{value:,.2f} s"
    return f"{value:,.0f}" if metric == "n" or abs(value) >= 20 else f"{value:.3g}"


def metrics_of(table: pd.DataFrame, metrics: str | Sequence[str] | None) -> list[str]:
    """List the metrics named, or else those of the kit's own that the table has."""
    return as_names(metrics) or [name for name in TITLES if name in table or name == "n"]


def bands_of(table: pd.DataFrame, names: list[str], rule: AlertConfig) -> dict[str, pd.DataFrame]:
    """Find each metric's bands and `line`, without the days whose few chats would flatten all the others."""
    bands = {}
    for name in names:
        days = bands[name] = monitor.bands(table, name, **asdict(rule))
        days["line"] = days["value"]
        if name != "n":
            days.loc[too_quiet(days["n"], rule.baseline_days), "line"] = None
            days.loc[days["n"] < days["n"].quantile(0.75) / 10, ["low", "high"]] = None
    return bands


def alerts_so_far(table: pd.DataFrame, names: list[str], rule: AlertConfig) -> pd.DataFrame:
    """Find the alerts. Too short a history is only a warning, as the lines can be drawn without them."""
    try:
        return monitor.alerts(table, names, **asdict(rule))
    except TooShort as error:
        warnings.warn(str(error), stacklevel=3)
        return monitor.alerts(table, [])


def daily(
    table: pd.DataFrame,
    metrics: str | Sequence[str] | None = None,
    *,
    baseline_days: int = AlertConfig.baseline_days,
    false_alarms_per_year: float = AlertConfig.false_alarms_per_year,
    direction: str = AlertConfig.direction,
) -> go.Figure:
    """Draw a panel for each metric of a daily table. The options are those of `monitor.alerts`."""
    names, rule = metrics_of(table, metrics), AlertConfig(baseline_days, false_alarms_per_year, direction)
    bands, alerts = bands_of(table, names, rule), alerts_so_far(table, names, rule)
    figure = theme.figure(
        "Grey is the usual range, and a diamond is an alert",
        height=110 + 150 * len(names),
        margin={"t": 80},
    )
    titles = [theme.label(TITLES.get(name, name)) for name in names]
    figure.set_subplots(len(names), 1, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.3 / len(names))
    figure.update_annotations(x=0, xanchor="left", font_size=15).update_layout(showlegend=False)
    for row, (name, days) in enumerate(bands.items(), 1):
        raised = days[days["day"].isin(alerts["day"][alerts["metric"] == name])]
        edge = {"x": days["day"], "mode": "lines", "line_width": 0, "hoverinfo": "skip", "connectgaps": True}
        traces = [
            go.Scatter(y=days["low"], **edge),
            go.Scatter(y=days["high"], fill="tonexty", fillcolor=_BAND, **edge),
            go.Scatter(x=days["day"], y=days["line"], mode="lines", line_color=theme.BLUE, name=titles[row - 1]),
            go.Scatter(
                x=raised["day"],
                y=raised["value"],
                name="alert",
                mode="markers",
                marker={"symbol": "diamond", "size": 11, "color": theme.RED},
            ),
        ]
        figure.add_traces(traces, rows=row, cols=1)
        figure.update_yaxes(tickformat=".1~%" if name.endswith("rate") else None, nticks=5, zeroline=False, row=row)
    return figure


def alert_speed(trials: pd.DataFrame, *, days: int = 14) -> go.Figure:
    """Draw a table from `monitor.rehearse`: the share of trials that had an alert by each day of the change."""
    found = [(trials["days_to_alert"] <= day).mean() for day in range(1, days + 1)]
    bars = go.Bar(x0=1, y=found, marker_color=theme.BLUE, hovertemplate="%{y:.0%}<extra></extra>")
    return theme.figure(
        "The chance of an alert by each day",
        [bars],
        height=280,
        xaxis={"title": "day of the change", "dtick": 1},
        yaxis={"range": [0, 1], "tickformat": ".0%"},
    )


def at_risk(outcomes: pd.DataFrame) -> go.Figure:
    """Draw a table from `drift.monte_carlo`: the people hit under each set of defences, and what that costs."""
    people = outcomes["people"]
    bars = theme.bars(
        people,
        [theme.BLUE if watched else theme.GREY for watched in outcomes["monitoring"]],
        error_x=theme.error_bars(people, outcomes["people_low"], outcomes["people_high"], theme.ORANGE),
        hoverinfo="skip",
    )
    stories = [
        theme.label(f"  {mean:,.0f}" if pd.isna(cost) else f"  {mean:,.0f} (${cost:,.0f})")
        for mean, cost in zip(people, outcomes["cost"], strict=True)
    ]
    ends = outcomes[["people", "people_high"]].max(axis=1)
    return theme.by_row(
        "Customers hit: the mean, and the range of 9 trials in 10",
        [bars, theme.captions(x=ends, text=stories)],
        outcomes["defences"],
        showlegend=False,
        margin={"r": 140},
    )
