"""Simulate the logs that `course.traffic` loads. Run this file to write them again after the shop or its bot changes."""

import datetime
import functools
import json
import lzma
import random
from collections import defaultdict
from typing import Any

import pandas as pd

from evalkit.course.bot import PracticeBot
from evalkit.course.folder import DATA, START
from evalkit.course.shop import Shop
from evalkit.engine.data._reply import Reply

MONTH = datetime.datetime(2027, 3, 1, tzinfo=datetime.UTC)
QUIET_DAYS, CHATS_PER_DAY = 28, 400
USUAL_THUMBS_DOWN, THUMBS_DOWN_WHEN_REFUSED, ERRORS = 0.03, 0.75, 0.005
_WEEK = (1.1, 1.05, 1.0, 1.0, 1.05, 0.9, 0.9)


def _question_pools(shop: Shop) -> dict[str, list[tuple[str, str]]]:
    """Group (topic, question) pairs: those hit by each of the three changes, then hand-offs, then the rest."""
    pools: dict[str, list[tuple[str, str]]] = defaultdict(list)
    [gift] = shop.gift_wrapping
    pools["gift"] = [(gift, question) for question in shop.facts["gift_questions"]]
    bot = PracticeBot(shop.facts, shop.prompt, shop.policy)
    for item in shop.eval_set:
        topic, question = item["topic"], item["question"]
        if not isinstance(question, str):
            continue
        tools = bot(item).tool_names
        if topic in shop.facts["conditional"]:  # a brief answer drops the second sentence of these policies
            pools["conditional"].append((topic, question))
        elif topic in shop.policy and not tools:
            pools["other"].append((topic, question))
        for tool in tools:
            pools[tool].append((topic, question))
    return pools


def logs(language: str = "en", *, seed: int = 4) -> pd.DataFrame:
    """Simulate a row per chat. Each change lasts until its complaint day, and hits as many people a day as in lesson 1."""
    shop, dice = Shop(language), random.Random(seed)
    edit, model, world = shop.changes

    @functools.cache
    def reply(question: str, brief: bool, version: str, informed: bool, wording: int) -> Reply:
        prompt = shop.prompt + shop.facts["brief"] if brief else shop.prompt
        policy = shop.policy | shop.gift_wrapping if informed else shop.policy
        return PracticeBot(shop.facts, prompt, policy, version=version, seed=wording)({"question": question})

    grouped = _question_pools(shop)
    pools = [grouped[name] for name in ("conditional", "look_up_order", "gift", "hand_off", "other")]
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
            refused, failed = topic in shop.gift_wrapping and day <= world["complaint_day"], dice.random() < ERRORS
            unhappy = dice.random() < (THUMBS_DOWN_WHEN_REFUSED if refused else USUAL_THUMBS_DOWN)
            row = {
                "id": f"chat-{len(rows) + 1}",
                "time": midnight + datetime.timedelta(seconds=second),
                "question": question,
                "answer": said.text,
                "served_model": said.served_model,
                "prompt_version": "v2" if brief else "v1",
                "tools": said.tool_names,
                "cost": said.cost,
                "latency_s": round((said.latency_s or 0) * dice.lognormvariate(0, 0.2), 3),
                "error": "",
                "feedback": "down" if unhappy else "",
                "topic": topic,
            }
            if failed:
                row |= {"answer": "", "tools": [], "cost": None, "error": "The provider timed out."}
            rows.append(row)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    for language in START:
        chats = logs(language).astype({"time": str, "cost": object})
        rows = chats.where(chats.notna(), None).to_dict("records")
        with lzma.open(DATA / language / "chats.jsonl.xz", "wt", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
