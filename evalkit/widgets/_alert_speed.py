"""Sliders that trade an alert's speed against false alarms."""

import functools

import plotly.graph_objects as go

from .. import monitor, plots
from ..engine.utils import markup
from ..errors import plural
from ..monitor._cusum import AlertConfig
from ._live import Control, Live

_DAYS_TRIED, _TRIALS = 14, 400


def alert_speed(usual: float = 0.03, changed: float = 0.045, *, chats_per_day: int = 400) -> Live:
    """Show how soon an alert comes, with sliders for the false alarms to allow, the traffic and the size of the change."""

    @functools.cache
    def draw(false_alarms_per_year: float, chats_per_day: int, changed: float) -> tuple[str, go.Figure]:
        trials = monitor.rehearse(
            usual,
            changed,
            days=_DAYS_TRIED,
            trials=_TRIALS,
            false_alarms_per_year=false_alarms_per_year,
            chats_per_day=chats_per_day,
        )
        waits = trials["days_to_alert"].quantile([0.5, 0.9], interpolation="higher")
        typical, slow = (plural(int(day), "day") if day <= _DAYS_TRIED else f"over {_DAYS_TRIED} days" for day in waits)
        tiles = [
            ("typical wait", typical, f"for {usual:.1%} to {changed:.1%}", "flat"),
            ("unlucky wait", slow, "1 time in 10 it is longer", "flat"),
            ("a false alarm every", f"{365 / false_alarms_per_year:,.0f} days", "as set, for each metric", "flat"),
        ]
        return markup.tiles(tiles), plots.alert_speed(trials, days=_DAYS_TRIED)

    sizes = [round(usual + (changed - usual) * times, 6) for times in (1 / 3, 2 / 3, 2, 4)]
    sizes = [size for size in sizes if 0 <= size <= 1]
    bearable = AlertConfig.false_alarms_per_year
    controls = {
        "false_alarms_per_year": Control("False alarms a year", bearable, (0.1, 0.5, 4, 12, 24), "{:g}".format),
        "chats_per_day": Control("Chats a day", chats_per_day, (50, 100, 200, 400, 1000, 4000)),
        "changed": Control("New rate", changed, [changed, *sizes], markup.percent),
    }
    return Live(draw, controls)
