"""Lesson 6: watch production."""

from typing import Any

import pandas as pd

from ...core._run_eval import run_eval
from ...engine.data._item import as_items, question_text
from ...engine.text._phrases import contains
from ...errors import join_limited
from ..quiz import Exercise, Lesson, Question, as_names
from ..shop import Shop


def _edit_alerts(alerts: Any) -> str:
    if not isinstance(alerts, pd.DataFrame) or not {"metric", "day"} <= set(alerts):
        return "Give the table that ek.monitor.alerts returns."
    if set(alerts["metric"]) != {"answer_length"}:
        return "Which one column of `daily` does the instruction to be brief change most directly? Ask for that alone."
    if not alerts["day"].map(str).between("2027-03-03", "2027-03-06").any():
        return "That is the right column, but the alert for the edit of 3 March is not among your rows."
    return ""


def _worst_topic(topic: Any) -> str:
    if as_names(topic) != {"gift wrapping"}:
        return "Pass by='topic' to ek.monitor.daily, average thumbs_down_rate for each topic, and name the highest."
    return ""


def _order_items(items: Any) -> str:
    shop, items = Shop(), as_items(items)
    if others := [
        item["id"] for item in items if not any(contains(question_text(item), order) for order in shop.orders)
    ]:
        return f"Name one of the orders in shop.orders in the question of {join_limited(others)}."
    guessing = run_eval(shop.bot(version="practice-2"), items, history=False)
    if guessing["ok"].any():
        row = guessing[guessing["ok"]].iloc[0]
        return (
            f"The model that guesses passes {row['id']} with: {row['answer']} Require a fact that only a look-up gives."
        )
    looking = run_eval(shop.bot(), items, history=False)
    if not looking["ok"].all():
        row = looking[~looking["ok"]].iloc[0]
        return f"The model that looks orders up fails {row['id']}: {row['reason']}. It said: {row['answer']}"
    return ""


LESSON = Lesson(
    [
        Question(
            "After the model changed, the bot was faster and cheaper, and thumbs-down did not move. What follows?",
            {
                "The new model is simply better": "It was guessing about orders. Customers could not know that yet.",
                "Watch what the bot does, as well as how people feel": "The tool-call rate showed it on the first day.",
                "Thumbs-down is useless": "It was what found the gift wrapping. Each metric sees some faults.",
            },
            right=1,
        ),
        Question(
            "You watch 10 metrics, each set to 1.5 false alarms a year. How many false alarms should you expect?",
            {
                "1.5 a year": "That is for each metric. Every one of them has its own unlucky days.",
                "None, if the bot is fine": "A false alarm is one that comes while the bot is fine.",
                "About 15 a year": "They add up. Watch few metrics, or set each to fewer false alarms.",
            },
            right=2,
        ),
        Question(
            "Why does a drafted item come with no required phrases?",
            {
                "The log holds the wrong answer, not the right one": "Only someone who knows the policy can say what is true.",
                "The logged answer serves as the check": "Then the eval set would demand the very failure that you found.",
                "A thumbs-down is check enough": "No customer is there to vote when the eval set runs.",
            },
            right=0,
        ),
    ],
    {
        "edit_alerts": Exercise(_edit_alerts, 'edit_alerts = ek.monitor.alerts(daily, "answer_length")'),
        "worst_topic": Exercise(
            _worst_topic,
            'by_topic = ek.monitor.daily(logs, by="topic")\n'
            'worst_topic = by_topic.groupby("topic")["thumbs_down_rate"].mean().idxmax()',
        ),
        "order_items": Exercise(
            _order_items, 'order_items = [{"question": "What happened to order KL-5521?", "must": ["cancelled"]}]'
        ),
    },
)
