"""Figures for counting failure modes and auditing a judge."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..errors import EvalkitError, shorten
from ..judging._bias import Habit
from ..judging._calibrate import Calibration
from ..judging._failure_modes import NO_TAG
from . import _theme as theme


def failure_modes(table: pd.DataFrame, *, most: int = 20) -> go.Figure:
    """Draw a table from `judging.failure_modes`: the `most` commonest tags, each with its 95% interval."""
    if not isinstance(table, pd.DataFrame) or not {"answers", "of", "share", "low", "high", "among"} <= set(table):
        raise EvalkitError("Pass the table that judging.failure_modes(labels) returns.")
    shown = table.head(most)
    counts = zip(map(str, shown.index), shown["answers"], strict=True)
    names = [f"{shorten(tag, 30 if tag.isascii() else 16)} ({count:,})" for tag, count in counts]
    bars = theme.bars(
        shown["share"],
        [theme.GREY if tag == NO_TAG else theme.ORANGE for tag in shown.index],
        error_x=theme.error_bars(shown["share"], shown["low"], shown["high"], theme.INK),
        customdata=shown[["low", "high"]],
        hovertemplate="%{x:.1%} (%{customdata[0]:.1%} to %{customdata[1]:.1%})<extra></extra>",
    )
    title = f"Failure modes in {table['of'].iloc[0]:,} {table['among'].iloc[0]}" if names else "No failure is labelled"
    return theme.by_row(
        title + theme.cut_remark(shown, table),
        [bars],
        names,
        xaxis={
            "title": "share, with its 95% interval",
            "tickformat": ".0%",
            "rangemode": "tozero",
            "visible": bool(names),
        },
    )


def habits(*found: Habit) -> go.Figure:
    """Draw each bias with its interval, beside the mark of an ideal judge."""
    shares, low, high = np.array([(habit.share, *habit.interval) for habit in found]).reshape(-1, 3).T
    neutral = go.Scatter(
        x=[habit.neutral for habit in found],
        name="an ideal judge",
        mode="markers",
        marker={"symbol": "line-ns-open", "size": 26, "color": theme.GREY, "line_width": 3},
    )
    measured = theme.points(
        shares,
        low,
        high,
        theme.BLUE,
        name="this judge, 95% interval",
        mode="markers+text",
        texttemplate="%{x:.0%}",
        textposition="top center",
        cliponaxis=False,
    )
    return theme.by_row(
        "The judge's biases and consistency",
        [neutral, measured],
        [habit.name for habit in found],
        row_height=60,
        margin={"t": 80},  # the legend goes under the title
        xaxis={"tickformat": ".0%", "range": [0, 1.02]},
    )


def thresholds(calibration: Calibration, threshold: float = 0.5) -> go.Figure:
    """Draw the judge's scores for the answers that a person passed and failed, with the pass mark."""
    table = calibration.table
    if "score" not in table:
        raise EvalkitError("This needs the judge's scores. Pass the run itself to calibrate.")
    bars = [
        go.Histogram(
            x=table["score"][table["label"] == label] + 1e-9,
            name=name,
            xbins={"start": 0, "end": 1.05, "size": 0.05},
            marker={"color": colour, "pattern_shape": pattern},
        )
        for label, name, colour, pattern in (
            (True, "labelled pass", theme.BLUE, ""),
            (False, "labelled fail", theme.ORANGE, "/"),
        )
    ]
    figure = theme.figure(
        "Scores by label",
        bars,
        height=280,
        barmode="stack",
        bargap=0.08,
        margin={"r": 50},
        xaxis={"title": "the judge's score", "range": [0, 1.05]},
        yaxis={"title": "answers", "domain": [0, 0.88]},  # room above the bars for the mark's label
    )
    line = {"color": theme.GREY, "dash": "dash", "width": 2}
    figure.add_shape(type="line", x0=threshold, x1=threshold, y0=0, y1=1, yref="paper", line=line, opacity=1)
    figure.add_annotation(x=threshold, y=1, yref="paper", text=" passes →", showarrow=False, xanchor="left")
    return figure
