"""A dashboard over the logs, and sliders that trade an alert's speed against false alarms."""

import functools
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import ipywidgets
import pandas as pd
import plotly.graph_objects as go
import traitlets

from .. import markup, monitor
from ..errors import EvalkitError, count, shorten
from ..grading.outcomes import Item
from ..monitor.alerting import TooShort
from ..monitor.cusum import Rule
from ..monitor.logger import hidden
from ..monitor.logs import AnyLogs, as_logs
from ..plots import monitoring as plots
from .base import App, Live, asset

_CHATS_SHOWN, _DAYS_TRIED, _TRIALS = 30, 14, 400


def _story(alert: Mapping[Any, Any]) -> tuple[str, ...]:
    """An alert's headline, then its details."""
    metric, moved = alert["metric"], "rose" if alert["direction"] == "rise" else "fell"
    levels = (plots.shown(metric, alert[level]) for level in ("usual", "value"))
    ended = "" if pd.isna(alert["ended"]) else f" and lasted until {alert['ended']:%d %b}"
    changes = [
        f"{name.replace('_', ' ').capitalize()}: {shorten(alert[name])}"
        for name in ("new_served_model", "new_prompt_version", "new_words")
        if alert[name]
    ]
    headline = f"{alert['day']:%d %b}: {plots.TITLES.get(metric, metric)} {moved} from {' to '.join(levels)}"
    return headline, f"It probably began on {alert['began']:%d %b}{ended}.", *changes


class Dashboard(App):
    """`daily` and `alerts` hold the tables behind the charts, and `drafts` the items that the button has drafted."""

    _esm, _css = asset("monitoring.js"), markup.stylesheet() + asset("monitoring.css")
    overview = traitlets.Dict().tag(sync=True)
    chosen = traitlets.Dict().tag(sync=True)
    drafted = traitlets.Unicode().tag(sync=True)

    def __init__(self, logs: AnyLogs, metrics: Any, days: int, against: Any, rule: Mapping[str, Any]) -> None:
        self._logs, self._against, self._rule = as_logs(logs), against, rule
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the page shows it
            self.daily = monitor.daily(self._logs)
        self.drafts: list[Item] = []
        self._explained = functools.cache(lambda metric: monitor.alerts(self.daily, metric, logs=self._logs, **rule))
        recent = self.daily.tail(days).set_index("day")
        notes, charts, watched = [self.daily.attrs["unreadable"]], [], []
        for metric in plots.metrics_of(self.daily, metrics):
            if metric not in recent:
                raise EvalkitError(
                    f"These logs have no {metric}. They have {', '.join(plots.metrics_of(recent, None))}."
                )
            try:
                band = monitor.bands(self.daily, metric, **rule).set_index("day").reindex(recent.index)
                watched.append(metric)
            except TooShort as error:
                band = pd.DataFrame({"value": recent[metric], "low": math.nan, "high": math.nan})
                notes[1:] = notes[1:] or [str(error)]
            lines = {
                name: [None if pd.isna(value) else float(f"{value:.4g}") for value in band[name]]
                for name in ("value", "low", "high")
            }
            labels = [plots.shown(metric, value) if pd.notna(value) else "n/a" for value in band["value"]]
            charts.append({"metric": metric, "title": plots.TITLES.get(metric, metric), "labels": labels, **lines})
        self.alerts = monitor.alerts(self.daily, watched, **rule)
        marks = [
            {"metric": alert["metric"], "text": _story(alert)[0]}
            | {name: f"{alert[name]:%Y-%m-%d}" for name in ("day", "began")}
            for alert in self.alerts.to_dict("records")
            if alert["day"] in recent.index
        ]
        overview: dict[str, Any] = {"days": list(recent.index.astype(str)), "charts": charts, "alerts": marks}
        overview["notes"] = "".join(
            markup.banner(lines[0], "warn", *lines[1:]) for note in notes if (lines := note.splitlines())
        )
        super().__init__(overview=overview | {"zone": str(self._logs.timezone)})

    def on_choose(self, metric: str, day: str) -> None:
        """Show a day's chats, and the alert that covers the day, if this metric has one."""
        when = pd.Timestamp(day)
        self._alert: Mapping[Any, Any] = {"metric": "failures", "direction": "seen", "began": when, "day": when}
        banner = ""
        for alert in self._explained(metric).to_dict("records") if metric in set(self.alerts["metric"]) else ():
            if alert["began"] <= when <= (alert["day"] if pd.isna(alert["ended"]) else alert["ended"]):
                headline, *details = _story(alert)
                self._alert, banner = alert, markup.banner(headline, "bad", *details)
        chats = monitor.chats(self._logs, day, most=_CHATS_SHOWN)
        total = int(self.daily["n"][self.daily["day"] == when].sum())
        rows = [
            (
                f"{chat['time']:%H:%M}",
                "error" if chat["failed"] else "thumbs-down" * chat["thumbs_down"],
                *(hidden(text[:1000]) for text in (chat["question"], chat["answer"] or chat["error"])),
                hidden(chat["tools"][:200]) * chat["used_tool"],
            )
            for chat in chats.to_dict("records")
        ]
        self.drafted = ""
        self.chosen = {
            "metric": metric,
            "day": day,
            "banner": banner,
            "caption": f"{len(chats)} of {count(total, 'chat')}, masked, with errors and thumbs-down first",
            "table": markup.tag("h4", f"Chats of {day}")
            + markup.table(("time", "sign", "question", "answer", "tools"), rows, 200),
        }

    def on_draft(self) -> None:
        items = monitor.draft_items(self._logs, self._alert, against=self._against)
        known = {item["id"] for item in self.drafts}
        self.drafts += [item for item in items if item["id"] not in known]
        if not items:
            self.drafted = markup.banner("Nothing to draft.", "flat", "No failing chat here has a new question.")
            return
        step = "Complete them with ek.widgets.edit_set(board.drafts, path=...), where board is this dashboard."
        rows = ((item["chats"], item["question"], item["logged_answer"]) for item in items)
        self.drafted = markup.banner(f"Drafted {count(len(items), 'item')}.", "good", step) + markup.table(
            ("chats", "question", "logged answer"), rows, 200
        )


def dashboard(
    logs: AnyLogs, metrics: str | Sequence[str] | None = None, *, days: int = 90, against: Any = None, **rule: Any
) -> Dashboard:
    """A small chart of each metric's latest `days`. Click a day to read its chats, and draft items from them.

    Drafts leave out questions that the eval set `against` already has. `rule` holds the options of `monitor.alerts`.
    """
    return Dashboard(logs, metrics, days, against, rule)


def alert_speed(usual: float = 0.03, changed: float = 0.045, *, chats_per_day: int = 400) -> Live:
    """Move the false alarms that you can bear, the traffic and the size of a change, and see how soon the alert comes."""

    @functools.cache
    def draw(false_alarms_per_year: float, chats_per_day: int, changed: float) -> tuple[str, go.Figure]:
        setting: dict[str, Any] = {"false_alarms_per_year": false_alarms_per_year, "chats_per_day": chats_per_day}
        trials = monitor.rehearse(usual, changed, days=_DAYS_TRIED, trials=_TRIALS, **setting)
        typical, slow = (
            count(int(day), "day") if day <= _DAYS_TRIED else f"over {_DAYS_TRIED} days"
            for day in (trials["days_to_alert"].quantile(share, interpolation="higher") for share in (0.5, 0.9))
        )
        tiles = [
            ("typical wait", typical, f"for {usual:.1%} to {changed:.1%}", "flat"),
            ("unlucky wait", slow, "1 time in 10 it is longer", "flat"),
            ("a false alarm every", f"{365 / false_alarms_per_year:,.0f} days", "as set, for each metric", "flat"),
        ]
        return markup.tiles(tiles), plots.alert_speed(trials, _DAYS_TRIED)

    def slider(description: str, value: float, options: Sequence[float], form: str) -> Any:
        choices = [(format(option, form), option) for option in sorted({*options, value})]
        return ipywidgets.SelectionSlider(
            description=description, options=choices, value=value, continuous_update=False, layout={"width": "330px"}
        )

    sizes = [round(usual + (changed - usual) * times, 6) for times in (1 / 3, 2 / 3, 2, 4)]
    return Live(
        draw,
        {
            "false_alarms_per_year": slider(
                "False alarms a year", Rule.false_alarms_per_year, (0.1, 0.5, 4, 12, 24), "g"
            ),
            "chats_per_day": slider("Chats a day", chats_per_day, (50, 100, 200, 400, 1000, 4000), ","),
            "changed": slider("New rate", changed, [size for size in sizes if 0 <= size <= 1], ".1%"),
        },
    )
