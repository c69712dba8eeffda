"""Lesson 2: build and grow an eval set."""

import re
from typing import Any

from ... import stats
from ...core._load_set import load_set
from ...engine.data._item import as_items
from ...sets._edit import coverage
from ...sets._near_duplicates import asked
from ..folder import DATA, read_data
from ..quiz import as_names, as_number, first_mistake
from ..shop import Shop

_ABOUT_A_RETURN = re.compile(
    r"""\b(
        return | refund | money\ back | changed\ my\ mind
        | (send|sent|ship|post|mail|take|bring|give)\w* (\s+\w+){0,3} \s+back\b  # "send the teapot back"
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def over_tested(topics: Any) -> str:
    mix = coverage(Shop().eval_set, load_set(DATA / "en" / "question_log.csv"), by="topic")
    if as_names(topics) != set(mix.index[mix["set_share"] > 5 * mix["traffic_share"]]):
        return "Keep the rows of `mix` where set_share is more than 5 * traffic_share, then take their index."
    return ""


def enough(items: Any) -> str:
    if as_number(items) != stats.items_needed(0.05, noise=0.1):
        return "Call ek.stats.items_needed with the drop and the noise as shares: 5 points is 0.05."
    return ""


def buried(item: Any) -> str:
    [item] = as_items([item])
    if not _ABOUT_A_RETURN.search(asked(item), 1000):
        return "Let the question ramble for 1,000 characters. After that, ask to return something or send it back."
    return first_mistake(item, **read_data("lessons/2")["buried"])
