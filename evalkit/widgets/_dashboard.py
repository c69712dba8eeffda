"""A dashboard over the logs: each metric by day, its alerts, and the chats behind them."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import traitlets

from .. import monitor
from ..engine.data._as_check import Item
from ..engine.utils import markup
from ..engine.utils.validate import require_between
from ..errors import EvalkitError, plural, shorten
from ..monitor._alerts import new_words
from ..monitor._chats import Span, as_day, select
from ..monitor._cusum import AlertConfig
from ..monitor._draft_items import Evidence, weightiest_first, without_known
from ..monitor._logger import hidden
from ..monitor._logs import AnyLogs, Logs, as_logs, as_names
from ..monitor._series import slices_of
from ..plots import _monitor as plots
from ._app import App, assets, page_of

_PAGE, _MAX_CHATS, _MAX_DRAFTS, _MAX_SLICES = 10, 100_000, 20, 100
_SEARCHED = ("question", "answer", "tools", "error")
Alert = dict[Any, Any]


def dashboard(
    logs: AnyLogs,
    metrics: str | Sequence[str] | None = None,
    *,
    days: int = 90,
    against: Any = None,
    by: str | Sequence[str] | None = None,
    baseline_days: int = AlertConfig.baseline_days,
    false_alarms_per_year: float = AlertConfig.false_alarms_per_year,
    direction: str = AlertConfig.direction,
    **options: Any,
) -> "Dashboard":
    """Chart each metric's latest `days`. Click a day or an alert to read its chats, and draft items from them.

    Drafts leave out questions that the eval set `against` already has. With `by`, each slice has charts and alerts
    too. The other options are those of `monitor.alerts` and `monitor.Logs`.
    """
    require_between(1, integer=True, days=days)
    logs = as_logs(logs, **options)
    rule = AlertConfig(baseline_days, false_alarms_per_year, direction)
    return Dashboard(logs, metrics, days, against, as_names(by), rule)


class Dashboard(App):
    """`daily` and `alerts` hold the tables of all chats, and `drafts` the items that the button has drafted."""

    _esm, _css = assets("dashboard")
    overview = traitlets.Dict().tag(sync=True)
    charts: Any = traitlets.List().tag(sync=True)
    listing = traitlets.Dict().tag(sync=True)
    story = traitlets.Unicode().tag(sync=True)
    drafted = traitlets.Unicode().tag(sync=True)

    def __init__(self, logs: Logs, metrics: Any, days: int, against: Any, by: list[str], rule: AlertConfig) -> None:
        self._logs, self._against, self._rule = logs, against, rule
        self.drafts: list[Item] = []
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            self.daily = monitor.daily(logs)
            self._metrics = plots.metrics_of(self.daily, metrics)
            self.alerts = plots.alerts_so_far(self.daily, self._metrics, rule)
        notes = [str(note.message).splitlines() for note in caught if note.category is UserWarning]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # they would repeat those of the whole
            self._slices = [({}, self.daily), *_slices(logs, by)]
            alerts = [self.alerts, *(plots.alerts_so_far(days, self._metrics, rule) for _, days in self._slices[1:])]
        self._alerts = [table.to_dict("records") for table in alerts]
        self._days = self.daily["day"].tail(days)
        self._charts, self._explain = functools.cache(self._draw_charts), functools.cache(self._explain_alert)
        self._read = functools.lru_cache(1)(self._read_chats)
        names = [_name(where) for where, _ in self._slices]
        buttons = []
        for at, raised in enumerate(self._alerts):
            where = f" ({names[at]})" if at else ""
            for alert in raised:
                if _stands_on(alert, self._days.iloc[0]):
                    dates = {name: f"{alert[name]:%Y-%m-%d}" for name in ("day", "began")}
                    buttons.append({"slice": at, "metric": alert["metric"], "text": _story(alert)[0] + where, **dates})
        overview = {
            "days": list(self._days.dt.strftime("%Y-%m-%d")),
            "zone": str(logs.timezone),
            "slices": names,
            "alerts": buttons,
            "notes": "".join(markup.banner(headline, "warn", *details) for headline, *details in notes),
        }
        values = {"slice": 0, "metric": "n", "day": "", "behind": True, "search": "", "page": 0}
        super().__init__(overview=overview, charts=self._charts(0), values=values)

    def _draw_charts(self, at: int) -> list[dict[str, Any]]:
        bands = plots.bands_of(self._slices[at][1], self._metrics, self._rule)
        return [_chart(metric, band.set_index("day").reindex(self._days)) for metric, band in bands.items()]

    def _explain_alert(self, at: int, number: int) -> tuple[Evidence, str]:
        alert, where = self._alerts[at][number], self._slices[at][0]
        headline, *details = _story({**alert, "new_words": new_words(self._logs, [alert | where])[0]})
        before = Span(alert["began"], alert["day"], where).week_before()
        return Evidence(self._logs, alert["metric"], alert["direction"], before), markup.banner(
            headline, "bad", *details
        )

    def _subject(self, at: int, metric: str, day: str) -> tuple[Span, Evidence, str]:
        """Return the days that a click is about, what to look for, and the banner of the alert that covers it, if any."""
        when, where = as_day(day), self._slices[at][0]
        covering = [
            (alert["day"] == when, number, alert["began"])
            for number, alert in enumerate(self._alerts[at])
            if alert["metric"] == metric and alert["began"] <= when and _stands_on(alert, when)
        ]
        span = Span(when, when, where)
        if not covering:
            return span, Evidence(self._logs, "failures", "seen", span.week_before()), ""
        raised_then, number, began = max(covering)
        return Span(began, when, where) if raised_then else span, *self._explain(at, number)

    def _read_chats(self, at: int, metric: str, day: str, behind: bool) -> tuple[str, str, pd.DataFrame, list[str]]:
        """Read the chats once, so that paging and searching need not: a banner, a title, the chats and their texts."""
        span, evidence, story = self._subject(at, metric, day)
        days = " to ".join(dict.fromkeys(f"{end:%Y-%m-%d}" for end in (span.first, span.last)))
        if story and behind:
            title, chats = f"Chats behind the alert, {days}", evidence.chats(span, _MAX_CHATS)
        else:
            title, chats = f"Chats of {days}", select(self._logs, span, most=_MAX_CHATS, order=weightiest_first(metric))
        if len(chats) == _MAX_CHATS:
            title += f", the first {_MAX_CHATS:,}"
        parts = zip(*(chats[name].tolist() for name in _SEARCHED), strict=True)
        return story, f"{title}, masked", chats, [" ".join(texts).casefold() for texts in parts]

    def on_set(self, **changes: Any) -> None:
        """Choose a `slice`, `metric` and `day`, a `search`, a `page`, or whether to list only chats `behind` an alert."""
        values: dict[str, Any] = self.values | {"page": 0} | changes
        if values["day"]:
            self.story, title, chats, texts = self._read(*(values[key] for key in ("slice", "metric", "day", "behind")))
            wanted = values["search"].strip().casefold()
            found = [at for at, text in enumerate(texts) if wanted in text]
            values["page"], shown, paging = page_of(len(found), values["page"], _PAGE)
            rows = map(_chat_row, chats.iloc[found[shown]].to_dict("records"))
            table = markup.table(("time", "sign", "question", "answer", "tools", "latency"), rows, 200)
            self.listing = {"table": markup.tag("h4", title) + table, **paging}
        if changes.keys() & {"slice", "metric", "day"}:
            self.drafted = ""
        self.values, self.charts = values, self._charts(values["slice"])

    def on_draft(self) -> None:
        """Draft from the chats behind the alert that covers the day, or else from the day's failing chats."""
        span, evidence, _ = self._subject(self.values["slice"], self.values["metric"], self.values["day"])
        found = evidence.items(span)
        new = without_known(found, self._against)
        items, have = new[:_MAX_DRAFTS], {item["id"] for item in self.drafts}
        self.drafts += [item for item in items if item["id"] not in have]
        known = f"The eval set already has {len(found) - len(new):,} of the {plural(len(found), 'question')} here."
        if items:
            step = "Complete them with ek.widgets.edit_set(board.drafts, path=...), where board is this dashboard."
            banner = markup.banner(
                f"Drafted {plural(len(items), 'item')}.", "good", step, known if len(new) < len(found) else ""
            )
        elif found:
            banner = markup.banner(known, "flat", "So none is new. Run the set on the bot that gave these answers.")
        else:
            self.drafted = markup.banner("Nothing to draft.", "flat", "No chat here both failed and has a question.")
            return
        rows = ((item["chats"], item["question"], item["logged_answer"]) for item in items or found[:_MAX_DRAFTS])
        self.drafted = banner + markup.table(("chats", "question", "logged answer"), rows, 200)


def _slices(logs: Logs, by: list[str]) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    if not by:
        return []
    table = monitor.daily(logs, by=by)
    if (count := len(table[by].drop_duplicates())) > _MAX_SLICES:
        raise EvalkitError(f"by={by} makes {count:,} slices, over {_MAX_SLICES}. Use monitor.alerts for these.")
    return list(slices_of(table, by))


def _stands_on(alert: Alert, day: pd.Timestamp) -> bool:
    return bool(pd.isna(alert["ended"]) or day <= max(alert["ended"], alert["day"]))


def _name(where: Mapping[str, Any]) -> str:
    parts = (f"{column} = {'(none)' if pd.isna(value) else value}" for column, value in where.items())
    return shorten(markup.printable(", ".join(parts)), 80) or "All chats"


def _story(alert: Alert) -> tuple[str, ...]:
    """Tell an alert: its headline, then its details."""
    metric, moved = alert["metric"], "rose" if alert["direction"] == "rise" else "fell"
    levels = (plots.shown(metric, alert[level]) for level in ("usual", "value"))
    ended: str = "has not ended" if pd.isna(alert["ended"]) else f"lasted until {alert['ended']:%d %b}"
    changes = [
        f"{name.replace('_', ' ').capitalize()}: {shorten(alert[name])}"
        for name in ("new_served_model", "new_prompt_version", "new_words")
        if alert[name]
    ]
    headline = f"{alert['day']:%d %b}: {plots.TITLES.get(metric, metric)} {moved} from {' to '.join(levels)}"
    return headline, f"It probably began on {alert['began']:%d %b} and {ended}.", *changes


def _chart(metric: str, days: pd.DataFrame) -> dict[str, Any]:
    lines = {}
    for name in ("line", "low", "high"):
        lines[name] = [None if pd.isna(value) else float(f"{value:.4g}") for value in days[name]]
    labels = []
    for value, chats in zip(days["value"], days["n"], strict=True):
        lacking = "unknown" if chats > 0 else "no chats"
        labels.append(plots.shown(metric, value) if pd.notna(value) else lacking)
    return {"metric": metric, "title": plots.TITLES.get(metric, metric), "labels": labels, **lines}


def _chat_row(chat: Mapping[Any, Any]) -> tuple[str, ...]:
    signs = {"error": chat["failed"], "thumbs-down": chat["thumbs_down"], "failed a check": chat["ok"] is False}
    sign = next(filter(signs.get, signs), "")
    question, answer = hidden(chat["question"][:1000]), hidden((chat["answer"] or chat["error"])[:1000])
    tools = hidden(chat["tools"][:200]) if chat["used_tool"] else ""
    latency = "" if pd.isna(chat["latency_s"]) else f"{chat['latency_s']:,.2f}\u00a0s"
    return (f"{chat['time']:%d %b %H:%M}", sign, question, answer, tools, latency)
