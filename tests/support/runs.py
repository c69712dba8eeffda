"""Small eval sets, sources and runs, made to order."""

import collections
import itertools
import json
import random

import pandas as pd

import evalkit as ek

ANSWERS = {"p": "tea", "f": "coffee", "s": "tea, free", "q": "tea, rude", "e": None}


def items(n, **fields):
    return [{"id": f"i{k}", "question": f"q{k}", "must": f"q{k}", **fields} for k in range(n)]


def echo(item):
    return item["question"]


def eval_set(n):
    return [{"id": f"i{k}", "question": f"q{k}", "must": "tea", "must_not": "free", "half": k % 2} for k in range(n)]


def run_of(*repeats, live=False, checks=(), items=None):
    """One letter an item: pass, fail content, fail safety, fail quality, error. One string for each repeat."""
    items = items or eval_set(len(repeats[0]))
    answers = {item["id"]: [ANSWERS[letters[k]] for letters in repeats] for k, item in enumerate(items)}
    if not live and len(repeats) == 1:
        return ek.run_eval({key: texts[0] for key, texts in answers.items()}, items, checks=checks)
    return ek.run_eval(
        lambda item: answers[item["id"]].pop(), items, checks=checks, repeats=len(repeats), history=False
    )


def scripted(**scripts):
    """A bot that gives each scripted item's letters in turn, and passes the rest."""
    turns = {key: itertools.cycle(letters) for key, letters in scripts.items()}

    async def bot(item):
        bot.asked[item["id"]] += 1
        return ANSWERS[next(turns.get(item["id"], iter("p")))]

    bot.asked = collections.Counter()
    return bot


def flaky_bot(size, seed, *, broken=False, drop=0.0):
    """85% of the items always pass, and the rest pass with a chance from 0.5 to 0.95."""
    flaky = size * 15 // 100
    chances = {f"i{k}": 0.5 + 0.45 * k / (flaky - 1) for k in range(flaky)} | ({f"i{size - 1}": 0} if broken else {})
    usual = 1 - 0.15 * 0.275
    dice = random.Random(seed)

    async def bot(item):
        bot.calls += 1
        return "tea" if dice.random() < chances.get(item["id"], 1) * (1 - drop / usual) else "coffee"

    bot.calls = 0
    return bot


def further_answers(run):
    """The answers from asking single items again, a row for each."""
    cells = zip(run.id, run.get("further_answers", [""] * len(run)), strict=True)
    return pd.DataFrame([{"id": item, **answer} for item, cell in cells if cell for answer in json.loads(cell)])
