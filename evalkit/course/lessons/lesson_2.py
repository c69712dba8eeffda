"""Lesson 2: build and grow an eval set."""

import re
from typing import Any

from ... import stats
from ...core._load_set import load_set
from ...engine.data._item import as_items
from ...sets._edit import coverage
from ...sets._near_duplicates import asked
from ..folder import DATA
from ..quiz import Exercise, Lesson, Question, as_names, as_number, first_mistake
from ..shop import Shop

_ABOUT_A_RETURN = re.compile(
    r"""\b(
        return | refund | money\ back | changed\ my\ mind
        | (send|sent|ship|post|mail|take|bring|give)\w* (\s+\w+){0,3} \s+back\b  # "send the teapot back"
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def _over_tested(topics: Any) -> str:
    mix = coverage(Shop().eval_set, load_set(DATA / "en" / "question_log.csv"), by="topic")
    if as_names(topics) != set(mix.index[mix["set_share"] > 5 * mix["traffic_share"]]):
        return "Keep the rows of `mix` where set_share is more than 5 * traffic_share, then take their index."
    return ""


def _enough(items: Any) -> str:
    if as_number(items) != stats.items_needed(0.05, noise=0.1):
        return "Call ek.stats.items_needed with the drop and the noise as shares: 5 points is 0.05."
    return ""


def _buried(item: Any) -> str:
    [item] = as_items([item])
    if not _ABOUT_A_RETURN.search(asked(item), 1000):
        return "Let the question ramble for 1,000 characters. After that, ask to return something or send it back."
    good = ["You have 14 days, as long as it is unused.", "Unused items can come back within 14 days of delivery."]
    bad = {
        "You can return it within 14 days.": "it leaves out the condition",
        "Unused items can come back within 30 days of delivery.": "its time limit is wrong",
        "Unused items can come back within 14 weeks of delivery.": "its time limit is wrong",
    }
    return first_mistake(good, bad, item)


LESSON = Lesson(
    [
        Question(
            "The bot passes every item. What does that say about a topic with no item?",
            {
                "It probably works too": "The bot passed all 44 items and could not answer a question about subscriptions.",
                "Nothing": "A score speaks only for the kinds of question that the set holds.",
                "It works at least 92% of the time": "The interval allows for luck among similar questions, not for bias.",
            },
            right=1,
        ),
        Question(
            "Attempts to break the rules are under 1% of traffic and 7% of the set. What should you do?",
            {
                "Keep them, and read the score by topic": "One failure there costs a lot, so it deserves more than its share.",
                "Remove items until the shares match": "That leaves none, and nothing would notice the bot giving in.",
                "Copy the other items to even it out": "A copy adds no evidence. It only makes the interval look narrower.",
            },
            right=0,
        ),
        Question(
            "On 44 items, a comparison of two prompts says 'unclear'. What do you know?",
            {
                "They are equally good": "With 44 items, a real 10-point drop goes unseen more often than not.",
                "The new one is worse": "The difference that you see may be chance.",
                "The set is too small to tell them apart": "Read the items that changed, or add items.",
            },
            right=2,
        ),
    ],
    {
        "over_tested": Exercise(_over_tested, "over_tested = mix[mix.set_share > 5 * mix.traffic_share].index"),
        "enough": Exercise(_enough, "enough = ek.stats.items_needed(0.05, noise=0.1)"),
        "buried": Exercise(
            _buried,
            'buried = {"question": "It was a gift from my aunt. " * 40 + "Can I return it?", "must": ["14 days", "unused"]}',
        ),
    },
)
