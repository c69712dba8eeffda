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
from ..quiz import NotYet, as_number, attempted
from ..shop import Shop

PRICES = {name: dataclasses.asdict(version.price) for name, version in VERSIONS.items()}


def larger_set(size: int = 880, language: str = "en") -> list[Item]:
    """Simulate an eval set: the shop's items in up to 20 wordings, each of which the practice bot takes as new."""
    shop = Shop(language)
    wordings = itertools.product(enumerate(itertools.product(*shop.facts["rewordings"].values())), shop.eval_set)
    items: list[Item] = [
        {**item, "id": f"{item['id']}.{number}", "question": f"{opening}{item['question']}{ending}"}
        for (number, (opening, ending)), item in wordings
    ]
    if not 1 <= size <= len(items):
        raise EvalkitError(f"The larger set has 1 to {len(items)} items, not {size}.")
    return items[:size]


def one_hour_of_questions(size: int = 400, language: str = "en") -> list[str]:
    """Simulate traffic in which a few wordings are common and most are rare."""
    dice, questions = random.Random(7), [item["question"] for item in larger_set(language=language)]
    dice.shuffle(questions)
    return dice.choices(questions, [rank**-0.5 for rank in range(1, len(questions) + 1)], k=size)


@functools.cache
def _recorded(version: str, language: str) -> pd.DataFrame:
    return run_eval(Shop(language).bot(version=version), larger_set(language=language), history=False, progress=False)


def busy_month(dollars: Any, shop: Shop) -> None:
    simulated = run_eval(shop.bot(), shop.eval_set, history=False)
    if abs(as_number(dollars) - costs.monthly(simulated, per_day=50_000)["monthly"][0]) > 1:
        raise NotYet("other cost")


def no_source(rule: Any, shop: Shop) -> None:
    with contextlib.suppress(KeyError):  # escalate explains why the item has no such key
        attempted(rule(as_answer(Reply("An answer.", tools=[], sources={})), {"question": "A question?"}))
    strong, small = (_recorded(version, shop.language) for version in ("practice-1", "practice-mini"))
    run = costs.escalate(small.assign(answer="An answer."), strong, rule)
    row = costs.frontier([strong, run]).table.iloc[1]
    if row["verdict"] != "within":
        raise NotYet("loses quality", share=row["pass_rate"])
    if row["saving"] < 0.5:
        raise NotYet("saves little", share=run["escalated"].mean())


def enough(attempt: Any, shop: Shop) -> None:
    size = as_number(attempt)
    if not 2 <= size <= 10_000 or not size.is_integer():
        raise NotYet("not a size")
    shown, shown_by_fewer = (stats.tango(0, 0, n)[0] > -0.05 for n in (int(size), int(size) - 1))
    if not shown or shown_by_fewer:
        raise NotYet("too many" if shown else "too few", size=size)
