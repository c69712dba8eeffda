"""Challenges, made through `challenge` itself, in which the set, the checks or the baseline differ from the plain case."""

import random

import evalkit as ek

QUIET = {"history": False, "progress": False, "concurrency": 1}


def app(chances, dice, errors=()):
    async def answer(item):
        if item["id"] in errors:
            raise ConnectionError("down")
        return "hot tea" if dice.random() < chances[item["id"]] else "hot coffee"

    return answer


def noisy_judge(dice):
    async def judged(answer, item):
        return dice.random() > 0.05

    return ek.as_check(judged, layer="quality")


def skewed_score(dice):
    async def closeness(answer, item):
        return ek.Outcome(True, score=0.95 if dice.random() < 0.05 else dice.gauss(0.6, 0.01))

    return closeness


def edited_challenge(before, after, edits, seed):
    """Record five samples of items with the pass chances `before`, make the named edits, and challenge with `after`."""
    dice = random.Random(seed)
    old = [{"id": k, "question": f"q{k}", "must": "tea"} for k in range(len(before))]
    some = set(dice.sample(range(len(old)), len(old) // 2))
    if "clusters" in edits:
        old = [item | {"cluster": item["id"] * 4 // len(old)} for item in old]
    checks = [
        make(dice) for name, make in (("a noisy judge", noisy_judge), ("a skewed score", skewed_score)) if name in edits
    ]
    new, old_checks = old, checks
    for name, change in (
        ("reworded items", lambda item: {"question": item["question"] + "?"}),
        ("a stricter set", lambda item: {"must_not": "free"}),
        ("other facts", lambda item: {"must": "hot tea"}),
    ):
        if name in edits:
            new = [item | change(item) if item["id"] in some or name == "a stricter set" else item for item in new]
    if "a dropped check" in edits:

        async def picky(answer, item):
            return dice.random() < 0.5

        old_checks = [*checks, picky]
    if "new items" in edits:
        old = [item for item in old if item["id"] not in some]
    errors = some if "errors in the baseline" in edits and "new items" not in edits else ()
    baseline = ek.run_eval(app(before, dice, errors), old, checks=old_checks, repeats=5, **QUIET)
    return baseline, ek.challenge(baseline, app(after, dice), new, checks=checks, **QUIET)
