"""An eval set's mix against traffic, and what its size lets it show."""

import functools

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import stats
from . import _theme as theme


def coverage(table: pd.DataFrame, *, most: int = 25) -> go.Figure:
    """Draw a table from `sets.coverage`. Past `most` groups, those with the widest gaps are shown."""
    shown = table.loc[table["gap"].abs().nlargest(most).index].sort_values("traffic_share", ascending=False)
    bars = [
        theme.bars(
            shown[share],
            colour,
            name=name,
            customdata=list(shown[number]),
            hovertemplate="%{y}: %{customdata:,} (%{x:.1%})",
        )
        for name, share, number, colour in (
            ("traffic", "traffic_share", "asked", theme.ORANGE),
            ("eval set", "set_share", "items", theme.BLUE),
        )
    ]
    untested = table["traffic_share"][table["items"] == 0].sum()
    title = f"{untested:.1%} of traffic has no item" if untested else "Everything in the traffic has an item"
    notes = [
        {"x": share, "y": row, "text": "no item", "xanchor": "left", "showarrow": False, "font": {"color": theme.RED}}
        for row, (share, items) in enumerate(zip(shown["traffic_share"], shown["items"], strict=True))
        if not items
    ]
    return theme.by_row(
        title + theme.cut_remark(shown, table, "the {} widest gaps of {:,}"),
        bars,
        shown.index,
        row_height=24,
        annotations=notes,
        xaxis={"title": "share", "tickformat": ".0%"},
    )


_chance = functools.lru_cache(maxsize=4096)(stats.chance_to_see)  # a slider redraws the same curve


def set_size(n: int = 50, *, drop: float = 0.1, pass_rate: float = 0.9, noise: float = 0.05) -> go.Figure:
    """Draw the interval's width and the chance of seeing a real `drop`, by the number of items, with `n` marked."""
    sizes = sorted({n, *np.geomspace(min(10, max(n, 1)), max(2000, n), 30).round().astype(int).tolist()})
    widths = [high - low for low, high in (stats.wilson(pass_rate * size, size) for size in sizes)]
    chances = [_chance(drop, size, noise=noise) for size in sizes]
    traces = []
    for name, values, colour in (
        (f"chance of seeing a {drop * 100:g}-point drop", chances, theme.BLUE),
        (f"width of the interval around {pass_rate:.0%}", widths, theme.ORANGE),
    ):
        marks = {"size": [13 if size == n else 0 for size in sizes], "opacity": 1, "line": {"width": 0}}
        hover = "%{x:,} items: %{y:.0%}"
        traces.append(
            go.Scatter(
                name=name, x=sizes, y=values, mode="lines+markers", line_color=colour, marker=marks, hovertemplate=hover
            )
        )
    return theme.figure(
        f"What {n:,} items can show",
        traces,
        height=360,
        margin={"t": 76},  # in a narrow window the legend reaches under the title
        xaxis={"title": "items in the set", "type": "log", "tickvals": [10, 20, 50, 100, 200, 500, 1000, 2000, 10_000]},
        yaxis={"tickformat": ".0%", "range": [0, 1.04]},
    )
