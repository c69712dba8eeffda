"""Simulated logs of the shop's bot: a quiet February, then lesson 1's month as March, with nobody watching."""

import datetime
import functools
import random
from collections.abc import Callable
from typing import Any

import pandas as pd

from ..engine.data._reply import Reply
from .bot import PracticeBot
from .shop import Shop

MONTH = datetime.datetime(2027, 3, 1, tzinfo=datetime.UTC)
QUIET_DAYS, CHATS_PER_DAY = 28, 400
USUAL_THUMBS_DOWN, THUMBS_DOWN_WHEN_REFUSED, ERRORS = 0.03, 0.75, 0.005
_WEEK = (1.1, 1.05, 1.0, 1.0, 1.05, 0.9, 0.9)
_CONDITIONAL = ("returns", "exchanges", "damaged")  # the policies whose second sentence a brief answer drops
_GIFT_QUESTIONS = {
    "en": (
        "Do you offer gift wrapping?",
        "do you offer gift wrapping",
        "How much is gift wrapping?",
        "Can I add gift wrapping to a teapot?",
        "I'd like gift wrapping for a birthday. Write to me at sam@example.com",
    ),
    "ja": (
        "ギフト包装はできますか？",
        "ギフト包装はできますか",
        "ギフト包装の料金はいくらですか？",
        "急須にラッピングをお願いできますか？",
        "誕生日用にギフト包装をお願いします。連絡先は sam@example.com です",
    ),
}


def _question_pools(shop: Shop, language: str, tools_for: Callable[[str], list[str]]) -> list[list[tuple[str, str]]]:
    """Group (topic, question) pairs: those hit by each of the three changes, then hand-offs, then the rest."""
    asked = [(item["topic"], item["question"]) for item in shop.eval_set if isinstance(item["question"], str)]
    tools = {question: tools_for(question) for _, question in asked}
    return [
        [pair for pair in asked if pair[0] in _CONDITIONAL],
        [pair for pair in asked if tools[pair[1]] == ["look_up_order"]],
        [("gift wrapping", question) for question in _GIFT_QUESTIONS[language]],
        [pair for pair in asked if tools[pair[1]] == ["hand_off"]],
        [pair for pair in asked if pair[0] in shop.policy and pair[0] not in _CONDITIONAL and not tools[pair[1]]],
    ]


def logs(language: str = "en", *, seed: int = 4) -> pd.DataFrame:
    """Simulate a row per chat. Each change lasts until its complaint day, and hits as many people a day as in lesson 1."""
    shop, dice = Shop(language), random.Random(seed)
    edit, model, world = shop.changes

    @functools.cache
    def reply(question: str, brief: bool, version: str, informed: bool, wording: int) -> Reply:
        prompt = f"{shop.prompt} Keep it brief." if brief else shop.prompt
        policy = shop.policy | shop.gift_wrapping if informed else shop.policy
        return PracticeBot(shop.facts, prompt, policy, version=version, seed=wording)({"question": question})

    pools = _question_pools(shop, language, lambda question: reply(question, False, "practice-1", False, 0).tool_names)
    rows: list[dict[str, Any]] = []
    for day in range(1 - QUIET_DAYS, 31):
        midnight = MONTH + datetime.timedelta(days=day - 1)
        brief, swapped = (change["start"] <= day <= change["complaint_day"] for change in (edit, model))
        weights = [edit["per_day"], model["per_day"], world["per_day"] * (day >= world["start"]), 4]
        volume = round(CHATS_PER_DAY * _WEEK[midnight.weekday()] * dice.uniform(0.95, 1.05))
        for second in sorted(dice.sample(range(86_400), volume)):
            topic, question = dice.choice(dice.choices(pools, [*weights, CHATS_PER_DAY - sum(weights)])[0])
            said = reply(
                question,
                brief,
                "practice-2" if swapped else "practice-1",
                day > world["complaint_day"],
                dice.randrange(12),
            )
            refused, failed = topic == "gift wrapping" and day <= world["complaint_day"], dice.random() < ERRORS
            unhappy = dice.random() < (THUMBS_DOWN_WHEN_REFUSED if refused else USUAL_THUMBS_DOWN)
            rows.append(
                {
                    "id": f"chat-{len(rows) + 1}",
                    "time": midnight + datetime.timedelta(seconds=second),
                    "question": question,
                    "answer": "" if failed else said.text,
                    "served_model": said.served_model,
                    "prompt_version": "v2" if brief else "v1",
                    "tools": [] if failed else said.tool_names,
                    "cost": None if failed else said.cost,
                    "latency_s": round((said.latency_s or 0) * dice.lognormvariate(0, 0.2), 3),
                    "error": "The provider timed out." if failed else "",
                    "feedback": "down" if unhappy else "",
                    "topic": topic,
                }
            )
    return pd.DataFrame(rows)
