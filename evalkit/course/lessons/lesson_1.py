"""Lesson 1: why evaluate."""

from typing import Any

from ... import drift
from ...core._run_eval import run_eval
from ...engine.data._item import as_items
from ...engine.text._phrases import contains
from ...errors import join_limited
from ...sets._near_duplicates import asked, wording
from ..quiz import as_names, as_number, catches_the_fault
from ..shop import Shop


def improved(ids: Any) -> str:
    shop = Shop()
    brief = run_eval(shop.bot(shop.prompt + " Keep it brief."), shop.eval_set, history=False)
    if as_names(ids) != set(brief["id"][~brief["ok"]]):
        return "Keep the rows of `back` that failed with the brief prompt and pass now, then take their id column."
    return ""


def two_defences(people: Any) -> str:
    if as_number(people) != drift.simulate(Shop().changes, eval_set=True, pinned=True)["people"].sum():
        return "Pass eval_set=True and pinned=True to ek.drift.simulate, then add up the people column."
    return ""


def new_items(items: Any) -> str:
    shop, items = Shop(), as_items(items)
    if len({wording(asked(item)) for item in items}) < 2:
        return "Write at least two different questions, so that one lucky wording cannot decide."
    understood = shop.facts["topics"]["gift wrapping"]
    for question in map(asked, items):
        if not any(contains(question, words) for words in understood):
            wordings = join_limited(words.rstrip("*") for words in understood)
            return f'The simulated bot does not see that "{question}" is about gift wrapping. It knows: {wordings}.'
    return catches_the_fault(
        items,
        shop.bot(),
        shop.bot(policy=shop.policy | shop.gift_wrapping),
        passes='The old bot already passes "{question}", so require a fact. It said: {answer}',
        fails='The fixed bot fails "{question}": {reason}. It said: {answer}',
    )
