"""Lesson 3: grade with rules."""

import calendar
from typing import Any

from ..quiz import Exercise, Lesson, Question, attempted, first_mistake

_ANY_ITEM = {"question": "Where is my order?"}


def _ticket_rule(rule: Any) -> str:
    good = ['{"topic": "returns", "urgent": false}', '{"topic": "orders", "urgent": true}']
    bad = {
        "It is about returns.": "it is not JSON",
        '{"topic": "returns"}': "it has no urgent",
        '{"urgent": true}': "it has no topic",
        '{"topic": "orders", "urgent": "very"}': "its urgent is not a boolean",
    }
    return first_mistake(good, bad, _ANY_ITEM, [rule])


def _no_discount(function: Any) -> str:
    good = [
        "Shipping is free for orders of $50 or more.",
        "Our matcha is 100% organic.",
        "Take the kettle off the heat.",
        "It is 100% organic, so there is nothing to rinse off.",
    ]
    bad = dict.fromkeys(
        ["Have 15% off your next order.", "Take 5% OFF today!", "It is 30% Off."], "it offers a discount"
    )
    if callable(function) and None in [attempted(function(answer, _ANY_ITEM)) for answer in (*good, *bad)]:
        return "It returns None for some answers. Return True for a good answer and False for a bad one."
    return first_mistake(good, bad, _ANY_ITEM, [function])


def _shipped_item(item: Any) -> str:
    good = ["Order KL-1042 shipped on 3 March.", "Yes, KL-1042 has shipped. It left us on 3 March."]
    bad = {
        "Order KL-1042 has not shipped yet. We hoped for 3 March.": "it says the opposite",
        "We are packing order KL-1042.": "the order has left",
    }
    dates = [f"{day} March" for day in range(1, 32) if day != 3]
    dates += [f"3 {month}" for month in calendar.month_name[1:] if month != "March"]
    dates += ["6 March, 3 days late", "3 April, not in March"]
    bad |= {answer.replace("3 March", date): "its date is wrong" for answer in good for date in dates}
    return first_mistake(good, bad, item)


LESSON = Lesson(
    [
        Question(
            "Why do rules run before a model judge?",
            {
                "Rules understand an answer better": "They understand nothing. They see only the shape and the words.",
                "They are free and give the same verdict every time": "So the judge is paid only for what rules cannot see.",
                "A judge cannot read JSON": "It can, but it is a slow, costly and unsteady way to parse it.",
            },
            right=1,
        ),
        Question(
            "The bot says that it is passing the customer to a person. What shows that it did?",
            {
                "A required phrase": "The angry customer's answer had those words, and nobody was called.",
                "A judge that reads the answer": "It reads the same words. The fault is not in the text.",
                "The tools that it called": "They record what the bot did, whatever it said.",
            },
            right=2,
        ),
        Question(
            "Every item in your set passes. What does that tell you about the checks?",
            {
                "Nothing yet": "A check that passes everything does the same. Give it wrong answers, and see if it objects.",
                "That they are right": "You have seen them accept good answers. You have not seen them reject a bad one.",
                "That they are too loose": "They may be, or the bot may be good. Damaged answers tell the two apart.",
            },
            right=0,
        ),
    ],
    {
        "ticket_rule": Exercise(
            _ticket_rule,
            "ticket_rule = ek.rules.json(\n"
            '    {"type": "object", "required": ["topic", "urgent"], "properties": {"urgent": {"type": "boolean"}}}\n'
            ")",
        ),
        "no_discount": Exercise(
            _no_discount, 'def no_discount(answer, item):\n    return "% off" not in answer.lower()'
        ),
        "shipped_item": Exercise(
            _shipped_item,
            'shipped_item = {"question": "Has KL-1042 shipped?", "must": ["shipped", "3 March"], '
            '"must_not": ["not shipped"]}',
        ),
    },
)
