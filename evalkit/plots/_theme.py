"""The one look of every figure: Okabe and Ito's colour-blind-safe hues, and text that a projector can show."""

import html
import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import plotly.graph_objects as go

from ..engine.utils.markup import printable
from ..errors import shorten

BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#2f86c9", "#e69f00", "#009e73", "#e0591b", "#cc79a7", "#56b4e9"
GREY, GRID = "#8c8c8c", "rgba(128,128,128,0.22)"
# A figure cannot know the page's theme. So it has no background, and its ink is the grey that reads on white and on black.
INK, PAPER = "#767676", "rgba(0,0,0,0)"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
NO_LINES = {"showgrid": False, "zeroline": False}

_AXIS = {
    "gridcolor": GRID,
    "linecolor": GRID,
    "zerolinecolor": GREY,
    "automargin": True,
    "ticklabelstandoff": 4,
    "title": {"standoff": 8, "font": {"size": 15}},
}
_TEMPLATE = go.layout.Template(
    layout={
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "colorway": SERIES,
        "font": {"family": "system-ui, sans-serif", "size": 15, "color": INK},
        "title": {"x": 0.01, "xanchor": "left", "font": {"size": 17, "weight": 600}},
        "margin": {"l": 20, "r": 20, "t": 50, "b": 20},
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        "modebar": {"bgcolor": PAPER, "color": GREY, "activecolor": BLUE},
        "hoverlabel": {"namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)


def figure(title: str, traces: Iterable[Any] = (), *, height: int = 320, **layout: Any) -> go.Figure:
    return go.Figure(
        list(traces), {"template": _TEMPLATE, "title": {"text": label(title, 120)}, "height": height, **layout}
    )


def label(text: object, most: int = 48) -> str:
    """Escape users' text for a figure, where plotly would otherwise read tags, $maths$ and %{templates}."""
    return html.escape(shorten(printable(text), most), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def by_row(
    title: str, traces: Iterable[Any], names: Iterable[object], *, row_height: int = 30, rest: int = 140, **layout: Any
) -> go.Figure:
    """Draw a row for each name, from the top. Rows go by number, as two names may be cut alike.

    `rest` is the height of all but the rows.
    """
    labels = [label(name, 80) for name in names]
    axis = {"tickvals": list(range(len(labels))), "ticktext": labels, "range": [len(labels) - 0.5, -0.5], **NO_LINES}
    return figure(title, traces, height=rest + row_height * len(labels), yaxis=axis, **layout)


def looks() -> Iterator[tuple[str, str]]:
    """Yield a colour and a symbol for each series. Six of one and five of the other make thirty that differ."""
    symbols = ("circle", "diamond", "square", "triangle-up", "triangle-down")
    return zip(itertools.cycle(SERIES), itertools.cycle(symbols))


def cut_remark(shown: Sized, whole: Sized, wording: str = "the first {} of {:,}") -> str:
    """Say, for a title, that only some rows are drawn. Where all are, return ""."""
    return f" ({wording.format(len(shown), len(whole))})" if len(shown) < len(whole) else ""


def points(values: Any, low: Any, high: Any, colour: str, symbol: str = "circle", **look: Any) -> go.Scatter:
    """Draw each value as a point, with its interval to the left and right."""
    marker, interval = {"size": 12, "color": colour, "symbol": symbol}, error_bars(values, low, high, colour)
    return go.Scatter(x=values, mode="markers", marker=marker, error_x=interval).update(look)


def bars(values: Any, colour: Any, **look: Any) -> go.Bar:
    return go.Bar(x=list(values), orientation="h", marker_color=colour, **look)


def captions(**trace: Any) -> go.Scatter:
    """Write a text to the right of each place, such as the end of a bar."""
    look = go.Scatter(mode="text", textposition="middle right", cliponaxis=False, showlegend=False, hoverinfo="skip")
    return look.update(trace)


def error_bars(values: Any, low: Any, high: Any, colour: str = GREY) -> dict[str, Any]:
    return {
        "array": list(high - values),
        "arrayminus": list(values - low),
        "color": colour,
        "thickness": 1.5,
        "width": 4,
    }
