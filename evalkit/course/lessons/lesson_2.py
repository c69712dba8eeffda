"""Lesson 2: build and grow an eval set."""

import re
from typing import Any

from ... import stats
from ...core._load_set import load_set
from ...engine.data._item import as_items
from ...sets._edit import coverage
from ...sets._near_duplicates import asked
from ..folder import DATA, read_data
from ..quiz import NotYet, as_names, as_number, require_sorting
from ..shop import Shop


def over_tested(topics: Any, shop: Shop) -> None:
    mix = coverage(shop.eval_set, load_set(DATA / shop.language / "question_log.csv"), by="topic")
    if as_names(topics) != set(mix.index[mix["set_share"] > 5 * mix["traffic_share"]]):
        raise NotYet("other topics")


def enough(items: Any, shop: Shop) -> None:
    if as_number(items) != stats.items_needed(0.05, noise=0.1):
        raise NotYet("other size")


def buried(item: Any, shop: Shop) -> None:
    [item], text = as_items([item]), read_data("lessons/2", shop.language)
    if not re.search(text["about a return"], asked(item)[1000:], re.IGNORECASE):
        raise NotYet("not buried")
    require_sorting(item, **text["buried"])
