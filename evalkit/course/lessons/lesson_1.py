"""Lesson 1: why evaluate."""

from typing import Any

from ... import drift
from ...core._run_eval import run_eval
from ...engine.data._item import as_items
from ...engine.text._phrases import contains
from ...errors import join_limited
from ...sets._near_duplicates import asked, wording
from ..quiz import Exercise, Lesson, Question, as_names, as_number
from ..shop import Shop


def _improved(ids: Any) -> str:
    shop = Shop()
    brief = run_eval(shop.bot(shop.prompt + " Keep it brief."), shop.eval_set, history=False)
    if as_names(ids) != set(brief["id"][~brief["ok"]]):
        return "Keep the rows of `back` that failed with the brief prompt and pass now, then take their id column."
    return ""


def _two_defences(people: Any) -> str:
    if as_number(people) != drift.simulate(Shop().changes, eval_set=True, pinned=True)["people"].sum():
        return "Pass eval_set=True and pinned=True to ek.drift.simulate, then add up the people column."
    return ""


def _new_items(items: Any) -> str:
    shop, items = Shop(), as_items(items)
    if len({wording(asked(item)) for item in items}) < 2:
        return "Write at least two different questions, so that one lucky wording cannot decide."
    understood = shop.facts["topics"]["gift wrapping"]
    for question in map(asked, items):
        if not any(contains(question, words) for words in understood):
            wordings = join_limited(words.rstrip("*") for words in understood)
            return f'The simulated bot does not see that "{question}" is about gift wrapping. It knows: {wordings}.'
    before = run_eval(shop.bot(), items, history=False)
    if before["ok"].any():
        row = before[before["ok"]].iloc[0]
        return f'The old bot already passes "{row["question"]}", so require a fact. It said: {row["answer"]}'
    after = run_eval(shop.bot(policy=shop.policy | shop.gift_wrapping), items, history=False)
    if not after["ok"].all():
        row = after[~after["ok"]].iloc[0]
        return f'The fixed bot fails "{row["question"]}": {row["reason"]}. It said: {row["answer"]}'
    return ""


LESSON = Lesson(
    [
        Question(
            "The bot's wording varies from one answer to the next. What should a check look for?",
            {
                "The exact text of a good answer": "Every other good wording would fail, and you would stop trusting it.",
                "The facts that any good answer has": "They stay the same while the wording moves.",
                "Nothing: read each answer yourself": "That works once. It does not work for 44 items at every change.",
            },
            right=1,
        ),
        Question(
            "The shop starts a new service and nobody tells the bot. What finds that first?",
            {
                "The eval set": "It holds only the questions that you thought of, and nothing was released to set it off.",
                "A pinned model version": "Pinning keeps the model still. Here the world moved.",
                "Monitoring": "Only real traffic holds the new questions. Afterwards they become items.",
            },
            right=2,
        ),
        Question(
            "Why pin the model version?",
            {
                "So that an upgrade is a change you can test first": "Unpinned, it reaches customers with no release at all.",
                "Because older models are better": "Often they are not. The point is that you choose the day.",
                "So that you need no eval set": "A pinned version retires one day, and the eval set tests its successor.",
            },
            right=0,
        ),
    ],
    {
        "improved": Exercise(_improved, 'improved = back[~back.ok_brief & back.ok_restored]["id"]'),
        "two_defences": Exercise(
            _two_defences, 'two_defences = ek.drift.simulate(shop.changes, eval_set=True, pinned=True)["people"].sum()'
        ),
        "new_items": Exercise(
            _new_items,
            "new_items = [\n"
            '    {"id": "wrap-1", "question": "Do you offer gift wrapping?", "must": ["$3"]},\n'
            '    {"id": "wrap-2", "question": "Can you wrap it and add a card?", "must": ["message card"]},\n'
            "]",
        ),
    },
)
