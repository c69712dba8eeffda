"""Lesson 3: grade with rules."""

import calendar
from typing import Any

from ..folder import read_data
from ..quiz import attempted, first_mistake

_TEXT = read_data("lessons/3")
_ANY_ITEM = {"question": "Where is my order?"}


def ticket_rule(rule: Any) -> str:
    return first_mistake(_ANY_ITEM, [rule], **_TEXT["ticket_rule"])


def no_discount(function: Any) -> str:
    good, bad = _TEXT["no_discount"].values()
    if callable(function) and None in [attempted(function(answer, _ANY_ITEM)) for answer in (*good, *bad)]:
        return "It returns None for some answers. Return True for a good answer and False for a bad one."
    return first_mistake(_ANY_ITEM, [function], good=good, bad=bad)


def shipped_item(item: Any) -> str:
    good, bad = _TEXT["shipped_item"].values()
    dates = [f"{day} March" for day in range(1, 32) if day != 3]
    dates += [f"3 {month}" for month in calendar.month_name[1:] if month != "March"]
    dates += ["6 March, 3 days late", "3 April, not in March"]
    misdated = {answer.replace("3 March", date): "its date is wrong" for answer in good for date in dates}
    return first_mistake(item, good=good, bad=bad | misdated)
