"""Lesson 5: check every change."""

from typing import Any

from ...core._run_eval import run_eval
from ..quiz import Exercise, Lesson, Question, as_names
from ..shop import Shop


def _best_of_both(prompt: Any) -> str:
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


def _worst_topic(topic: Any) -> str:
    if len(names := as_names(topic)) != 1:
        return "Give the name of one topic."
    return "" if names == {"orders"} else "Another topic's pass rate fell further. Look for the most negative change."


LESSON = Lesson(
    [
        Question(
            "One item that passed yesterday fails today, and nothing was changed. What is the best next step?",
            {
                "Block the release": "If any flip blocks, many good releases are blocked, and people stop looking.",
                "Ask again, and compare with the baseline's repeats": "A real break keeps happening. A flake does not.",
                "Ignore it, as nothing was changed": "The provider may have changed the model. One answer cannot tell you.",
            },
            right=1,
        ),
        Question(
            "A candidate passes 42 of 44 items, which clears a floor of 90%. Is it safe to release?",
            {
                "Yes, it is above the floor": "So was the bot that said it ships all over the world.",
                "That depends on the two that failed": "A total cannot tell two flakes from two breaks. Asking again can.",
                "No, every item must pass": "The unchanged bot seldom managed that, so most good releases would be blocked.",
            },
            right=1,
        ),
        Question(
            "The provider times out on 3 of 44 items, and the other 41 pass. What does the gate say?",
            {
                "Blocked": "An error never passes. Run it again: the cache has the 41, so only 3 calls are made.",
                "Passed, at 41 of 41": "The three unanswered items may be the very ones that broke.",
                "Passed, as 93% is above 90%": "Floors are for answers that were graded. These three were not.",
            },
            right=0,
        ),
    ],
    {
        "best_of_both": Exercise(_best_of_both, 'best_of_both = friendly_prompt + " Keep every number exact."'),
        "worst_topic": Exercise(_worst_topic, 'worst_topic = ek.compare(pinned, upgraded).by("topic")["topic"][0]'),
    },
)
