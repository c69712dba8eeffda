"""Lesson 3: grade with rules."""

from typing import Any

from ..folder import read_data
from ..quiz import NotYet, attempted, require_sorting
from ..shop import Shop


def ticket_rule(rule: Any, shop: Shop) -> None:
    text = read_data("lessons/3", shop.language)
    require_sorting(text["any item"], [rule], **text["ticket_rule"])


def no_discount(function: Any, shop: Shop) -> None:
    text = read_data("lessons/3", shop.language)
    item, (good, bad) = text["any item"], text["no_discount"].values()
    if callable(function) and None in [attempted(function(answer, item)) for answer in (*good, *bad)]:
        raise NotYet("returns None")
    require_sorting(item, [function], good=good, bad=bad)


def shipped_item(item: Any, shop: Shop) -> None:
    text = read_data("lessons/3", shop.language)["shipped_item"]
    good, dates = text["good"], text["wrong dates"]
    misdated = {answer.replace(text["date"], date): text["misdated"] for answer in good for date in dates}
    require_sorting(item, good=good, bad=text["bad"] | misdated)
