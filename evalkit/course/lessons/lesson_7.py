"""Lesson 7: cut cost and latency."""

import contextlib
import dataclasses
import functools
import itertools
import random
from typing import Any

import pandas as pd

from ... import costs, stats
from ...core._run_eval import run_eval
from ...engine.data._answer import as_answer
from ...engine.data._as_check import Item
from ...engine.data._reply import Reply
from ...errors import EvalkitError
from ..bot import VERSIONS
from ..quiz import as_number, attempted
from ..shop import Shop

PRICES = {name: dataclasses.asdict(version.price) for name, version in VERSIONS.items()}
_OPENINGS = ("", "Hello. ", "Hi there! ", "Good morning. ", "One thing: ")
_ENDINGS = ("", " Thanks.", " Thank you!", " Please let me know.")


def larger_set(size: int = 880) -> list[Item]:
    """Simulate an eval set: the shop's items in up to 20 wordings, each of which the practice bot takes as new."""
    wordings = itertools.product(enumerate(itertools.product(_OPENINGS, _ENDINGS)), Shop().eval_set)
    items: list[Item] = [
        {**item, "id": f"{item['id']}.{number}", "question": f"{opening}{item['question']}{ending}"}
        for (number, (opening, ending)), item in wordings
    ]
    if not 1 <= size <= len(items):
        raise EvalkitError(f"The larger set has 1 to {len(items)} items, not {size}.")
    return items[:size]


def one_hour_of_questions(size: int = 400) -> list[str]:
    """Simulate traffic in which a few wordings are common and most are rare."""
    dice, questions = random.Random(7), [item["question"] for item in larger_set()]
    dice.shuffle(questions)
    return dice.choices(questions, [rank**-0.5 for rank in range(1, len(questions) + 1)], k=size)


@functools.cache
def _recorded(version: str) -> pd.DataFrame:
    return run_eval(Shop().bot(version=version), larger_set(), history=False, progress=False)


def busy_month(dollars: Any) -> str:
    shop = Shop()
    simulated = run_eval(shop.bot(), shop.eval_set, history=False)
    if abs(as_number(dollars) - costs.monthly(simulated, per_day=50_000)["monthly"][0]) > 1:
        return "Call ek.costs.monthly on `simulated` with per_day=50_000, and take the number in its monthly column."
    return ""


def no_source(rule: Any) -> str:
    with contextlib.suppress(KeyError):  # escalate explains why the item has no such key
        attempted(rule(as_answer(Reply("An answer.", tools=[], sources=[])), {"question": "A question?"}))
    strong, wordless = _recorded("practice-1"), _recorded("practice-mini").assign(answer="An answer.")
    run = costs.escalate(wordless, strong, rule)
    row = costs.frontier([strong, run]).table.iloc[1]
    if row["verdict"] != "within":
        return f"With the words hidden, it passes only {row['pass_rate']:.0%}. Escalate when there are no sources."
    if row["saving"] < 0.5:
        return f"It keeps the quality, but escalates {run['escalated'].mean():.0%}. Keep the answers with a source."
    return ""


def enough(attempt: Any) -> str:
    size = as_number(attempt)
    if not 2 <= size <= 10_000 or not size.is_integer():
        return "Give the number of items, as an integer from 2 to 10,000."
    shown, shown_by_fewer = (stats.tango(0, 0, n)[0] > -0.05 for n in (int(size), int(size) - 1))
    if not shown:
        return f"{size:.0f} items do not show it. Try more."
    return f"{size:.0f} items show it, and so do fewer." if shown_by_fewer else ""
