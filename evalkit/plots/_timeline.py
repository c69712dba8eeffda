"""The timeline of bad changes: when each got out, and who noticed."""

import pandas as pd
import plotly.graph_objects as go

from . import _theme as theme

_COLOURS = {"complaints": theme.RED, "monitoring": theme.ORANGE, "eval set": theme.GREEN}


def timeline(outcome: pd.DataFrame, *, days: int = 30) -> go.Figure:
    """Draw a table from `drift.simulate`: one bar per change, from its start to the day it was found."""
    colours = [_COLOURS[who] for who in outcome["found_by"]]
    end = outcome["found_day"].fillna(outcome["start"] - 1)
    stopped = outcome["found_day"].isna()
    stories = [
        "   stopped by the eval set" if who == "eval set" else f" {who}, day {day:.0f}: {people:,.0f} hit"
        for who, day, people in zip(outcome["found_by"], end, outcome["people"], strict=True)
    ]
    bars = theme.bars(
        end - outcome["start"] + 1, colours, base=list(outcome["start"] - 0.5), width=0.5, hoverinfo="skip"
    )
    marks = theme.captions(
        x=list(end + 0.5 + stopped * 0.5),
        text=stories,
        mode="markers+text",
        marker={"symbol": "diamond", "size": list(15 * stopped), "color": colours, "opacity": 1},
    )
    return theme.by_row(
        f"{outcome['people'].sum():,.0f} customers got a wrong answer",
        [bars, marks],
        outcome["change"],
        row_height=50,
        showlegend=False,
        margin={"r": 200},
        xaxis={"title": "day", "range": [0.5, max(days, end.max()) + 0.5]},
    )
