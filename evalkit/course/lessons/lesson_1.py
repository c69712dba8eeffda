"""Lesson 1: why evaluate."""

from typing import Any

from ... import drift
from ...core._run_eval import run_eval
from ...engine.data._item import as_items
from ...engine.text._phrases import contains
from ...sets._near_duplicates import asked, wording
from ..quiz import NotYet, as_names, as_number, require_catching
from ..shop import Shop


def improved(ids: Any, shop: Shop) -> None:
    brief = run_eval(shop.bot(shop.prompt + shop.facts["brief"]), shop.eval_set, history=False)
    if as_names(ids) != set(brief["id"][~brief["ok"]]):
        raise NotYet("other ids")


def two_defences(people: Any, shop: Shop) -> None:
    if as_number(people) != drift.simulate(shop.changes, eval_set=True, pinned=True)["people"].sum():
        raise NotYet("other count")


def new_items(items: Any, shop: Shop) -> None:
    items, [topic] = as_items(items), shop.gift_wrapping
    if len({wording(asked(item)) for item in items}) < 2:
        raise NotYet("one question")
    understood = shop.facts["topics"][topic]
    for question in map(asked, items):
        if not any(contains(question, words) for words in understood):
            raise NotYet("not understood", question=question, words=", ".join(understood).replace("*", ""))
    require_catching(items, shop.bot(), shop.bot(policy=shop.policy | shop.gift_wrapping))
