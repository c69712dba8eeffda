"""Sliders for the size of an eval set against what it can show."""

import math

import plotly.graph_objects as go

from .. import plots, stats
from ..engine.utils import markup
from ._live import Control, Live

_SIZES = (10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000)
_DROPS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3)
_NOISES = (0.0, 0.02, 0.05, 0.1, 0.2)


def _points(share: float) -> str:
    return "1 point" if share == 0.01 else f"{share * 100:g} points"


def set_size(n: int = 50, *, drop: float = 0.1, pass_rate: float = 0.9, noise: float = 0.05) -> Live:
    """Show the chance that a set detects a drop, with sliders for its size, the drop, and the items that flip by
    chance.
    """

    def draw(n: int, drop: float, noise: float) -> tuple[str, go.Figure]:
        low, high = stats.wilson(pass_rate * n, n)
        chance, least = stats.chance_to_see(drop, n, noise=noise), stats.smallest_difference(n, noise=noise)
        # Both are rounded pessimistically, so that the tiles never contradict each other.
        seen = "none" if math.isnan(least) else _points(math.ceil(1000 * least) / 1000)
        tiles = [
            (f"a score of {pass_rate:.0%} means", f"{low:.0%} to {high:.0%}", "95% interval", "flat"),
            (
                "chance of seeing the drop",
                markup.percent(math.floor(1000 * chance) / 1000),
                f"with {n:,} items",
                "good" if chance >= 0.8 else "bad",
            ),
            ("items needed", f"{stats.items_needed(drop, noise=noise):,}", "to see it 4 times in 5", "flat"),
            ("smallest drop seen", seen, "4 times in 5", "flat"),
        ]
        return markup.tiles(tiles), plots.set_size(n, drop=drop, pass_rate=pass_rate, noise=noise)

    controls = {
        "n": Control("Items", n, _SIZES),
        "drop": Control("Real drop", drop, _DROPS, _points),
        "noise": Control("Noise", noise, _NOISES, lambda share: f"{share * 100:g}%"),
    }
    return Live(draw, controls)
