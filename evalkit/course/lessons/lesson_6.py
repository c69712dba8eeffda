"""Lesson 6: watch production."""

from typing import Any

import pandas as pd

from ...engine.data._item import as_items, question_text
from ...engine.text._phrases import contains
from ..quiz import as_names, catches_the_fault
from ..shop import Shop


def edit_alerts(alerts: Any) -> str:
    if not isinstance(alerts, pd.DataFrame) or not {"metric", "day"} <= set(alerts):
        return "Give the table that ek.monitor.alerts returns."
    if set(alerts["metric"]) != {"answer_length"}:
        return "Which one column of `daily` does the instruction to be brief change most directly? Ask for that alone."
    if not alerts["day"].map(str).between("2027-03-03", "2027-03-06").any():
        return "That is the right column, but the alert for the edit of 3 March is not among your rows."
    return ""


def worst_topic(topic: Any) -> str:
    if as_names(topic) != {"gift wrapping"}:
        return "Pass by='topic' to ek.monitor.daily, average thumbs_down_rate for each topic, and name the highest."
    return ""


def order_items(items: Any) -> str:
    shop, items = Shop(), as_items(items)
    for item in items:
        if not any(contains(question_text(item), order) for order in shop.orders):
            return f"Name one of the orders in shop.orders in the question of {item['id']}."
    return catches_the_fault(
        items,
        shop.bot(version="practice-2"),
        shop.bot(),
        passes="The model that guesses passes {id} with: {answer} Require a fact that only a look-up gives.",
        fails="The model that looks orders up fails {id}: {reason}. It said: {answer}",
    )
