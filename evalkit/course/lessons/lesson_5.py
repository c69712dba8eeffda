"""Lesson 5: check every change."""

from typing import Any

from ...core._run_eval import run_eval
from ..bot import EMOJI
from ..quiz import NotYet, as_names
from ..shop import Shop


def best_of_both(prompt: Any, shop: Shop) -> None:
    if not isinstance(prompt, str):
        raise NotYet("not text")
    run = run_eval(shop.bot(prompt), shop.eval_set, history=False)
    if run["answer"].map(set(EMOJI).isdisjoint).any():
        raise NotYet("no emoji")
    for row in run[~run["ok"]].to_dict("records"):
        vague = any(blur in row["answer"] for blur in shop.facts["says"]["vague"].values())
        raise NotYet("vague" if vague else "brief", row=row)


def worst_topic(topic: Any, shop: Shop) -> None:
    if len(names := as_names(topic)) != 1:
        raise NotYet("not one topic")
    if names != {shop.facts["order_topic"]}:
        raise NotYet("other topic")
