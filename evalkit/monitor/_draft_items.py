"""From an alert to draft eval items: the chats behind it, masked and with repeats merged."""

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..engine.data._as_check import Item
from ..engine.data._item import made_id, question_text
from ..engine.text._fold import plain
from ..engine.utils.validate import require_between
from ..errors import EvalkitError
from ..sets._near_duplicates import near_duplicates
from ._alerts import logs_behind
from ._chats import BAD, CHATS_READ, Span, as_question, select
from ._logger import hidden
from ._logs import AnyLogs, Logs
from ._new_words import overrepresented_words, words_of

_ACTIONS = {"tool_call_rate": "used_tool", "hand_off_rate": "hand_off"}  # a move either way may be a fault
_SIGNS = _ACTIONS | {"thumbs_down_rate": "thumbs_down", "error_rate": "failed", "pass_rate": "ok IS false"}
_SIZES = {"answer_length": "length(answer)", "latency_p50": "latency_s", "latency_p95": "latency_s"}
_SIZES |= {"cost": "cost", "cost_per_chat": "cost"}
_EXTREMES = 200


def draft_items(logs: AnyLogs, alert: Any, *, most: int = 20, against: Any = None) -> list[Item]:
    """Draft items from the chats behind one row of `alerts`, the most telling first. A person adds their checks.

    `chats` counts the chats that an item stands for. Questions like one in the eval set `against` are left out.
    """
    require_between(0, integer=True, most=most)
    table = alert if isinstance(alert, pd.DataFrame) else pd.DataFrame([getattr(alert, "_asdict", lambda: alert)()])
    if len(table) != 1 or not {"metric", "direction", "began", "day"} <= set(table):
        raise EvalkitError("Give one row of monitor.alerts, as in alerts.iloc[0].")
    (row,) = table.drop(columns="Index", errors="ignore").to_dict("records")
    logs, span = logs_behind(logs, row)
    evidence = Evidence(logs, row["metric"], row["direction"], span.week_before())
    return without_known(evidence.items(span), against)[:most]


def without_known(items: list[Item], against: Any) -> list[Item]:
    """Leave out the items whose question is like one in the eval set."""
    if against is None or not len(against) or not items:
        return items
    known = set(near_duplicates(list(map(question_text, items)), against=against)["id"])
    return [item for at, item in enumerate(items) if at not in known]


def weightiest_first(metric: str) -> str:
    """Write the SQL that orders chats by what they add to a metric, and then with the failing ones first."""
    return f"coalesce(({(_SIGNS | _SIZES).get(metric, BAD)})::DOUBLE, 0) DESC, {BAD} DESC"


@dataclass(frozen=True)
class Evidence:
    """Finds the chats that show a metric's move, against those of the days `before` it."""

    logs: Logs
    metric: str
    direction: str
    before: Span

    def chats(self, span: Span, most: int = CHATS_READ) -> pd.DataFrame:
        """Select the chats that show the move."""
        if self.metric in _SIZES:
            order = f"{_SIZES[self.metric]} {'DESC' if self.direction == 'rise' else 'ASC'}"
            return select(self.logs, span, most=_EXTREMES, only="NOT failed", order=order)
        if not self._is_skipping:
            return select(self.logs, span, most=most, only=_SIGNS.get(self.metric, BAD))
        chats = select(self.logs, span, most=most, only=f"{_ACTIONS[self.metric]} IS NOT true")
        if not (words := self._action_words):  # any of them may have needed it
            return chats
        folded = ((text, plain(text).casefold()) for text in set(chats["question"]))
        maybe = (text for text, letters in folded if any(word in letters for word in words))  # words_of is far slower
        return chats[chats["question"].isin({text for text in maybe if words_of(text) & words.keys()})]

    @property
    def _is_skipping(self) -> bool:
        return self.metric in _ACTIONS and self.direction != "rise"

    @functools.cached_property
    def _action_words(self) -> dict[str, float]:
        """Find the words in questions that used to lead to the tool. They point to chats in which it was skipped."""
        sides = (f"{_ACTIONS[self.metric]} {test}" for test in ("IS true", "IS NOT true"))
        with_it, without = (select(self.logs, self.before, only=only)["question"] for only in sides)
        return overrepresented_words(with_it, without, times=10)

    def _telling_words(self, questions: "pd.Series[str]") -> dict[str, float]:
        if self.metric in _SIZES:
            return {}
        if self._is_skipping:
            return self._action_words
        return overrepresented_words(questions, select(self.logs, self.before)["question"])

    def items(self, span: Span) -> list[Item]:
        """Draft an item for each question, the most telling first."""
        with self.logs.open() as opened:
            opened.require("question")
        chats = self.chats(span)
        telling = self._telling_words(chats["question"])
        chats = chats[chats["question"].str.strip() != ""]
        masked = {question: hidden(question) for question in set(chats["question"])}
        questions = [masked[question] for question in chats["question"]]
        times = Counter(questions)
        tells = {text: max((telling.get(word, 0) for word in words_of(text)), default=0) for text in times}

        def ranked() -> list[str]:
            return sorted(times, key=lambda text: (-tells[text], -times[text], text))

        for later, earlier in near_duplicates(ranked())[["question", "like_question"]].to_numpy()[::-1]:
            times[earlier] += times.pop(later)
        examples = dict(zip(reversed(questions), reversed(chats["answer"].tolist()), strict=True))
        found_by = f"{self.metric} {self.direction}, {span.last:%Y-%m-%d}"
        return [
            {"id": made_id({"question": text}), "question": as_question(text), "logged_answer": hidden(examples[text])}
            | {"chats": times[text], "found_by": found_by}
            for text in ranked()
        ]
