"""Lesson 5: check every change."""

from typing import Any

from ...core._run_eval import run_eval
from ..quiz import as_names
from ..shop import Shop


def best_of_both(prompt: Any) -> str:
    if not isinstance(prompt, str):
        return "Give the whole prompt, as text."
    shop = Shop()
    run = run_eval(shop.bot(prompt), shop.eval_set, history=False)
    if run["answer"].map(str.isascii).any():
        return "The emoji are gone. The prompt must still ask for a friendly tone."
    for row in run[~run["ok"]].to_dict("records"):
        vague = any(blur in row["answer"] for blur in shop.facts["says"]["vague"].values())
        advice = "Ask it to keep its numbers exact." if vague else "Asked to be brief, it drops the conditions."
        return f"It fails {row['id']} ({row['reason']}) with: {row['answer']} {advice}"
    return ""


def worst_topic(topic: Any) -> str:
    if len(names := as_names(topic)) != 1:
        return "Give the name of one topic."
    return "" if names == {"orders"} else "Another topic's pass rate fell further. Look for the most negative change."
