"""Lesson 6: watch production."""

from typing import Any

import pandas as pd

from ...engine.data._item import as_items, question_text
from ...engine.text._phrases import contains
from ..quiz import NotYet, as_names, require_catching
from ..shop import Shop


def edit_alerts(alerts: Any, shop: Shop) -> None:
    if not isinstance(alerts, pd.DataFrame) or not {"metric", "day"} <= set(alerts):
        raise NotYet("not alerts")
    if set(alerts["metric"]) != {"answer_length"}:
        raise NotYet("other column")
    if not alerts["day"].map(str).between("2027-03-03", "2027-03-06").any():
        raise NotYet("other days")


def worst_topic(topic: Any, shop: Shop) -> None:
    if as_names(topic) != set(shop.gift_wrapping):
        raise NotYet("other topic")


def order_items(items: Any, shop: Shop) -> None:
    items = as_items(items)
    for item in items:
        if not any(contains(question_text(item), order) for order in shop.orders):
            raise NotYet("no order", id=item["id"])
    require_catching(items, shop.bot(version="practice-2"), shop.bot())
