"""Lesson 4: let a model judge."""

from typing import Any

from ...core._run_eval import run_eval
from ...judging._judge import judge
from ..complaints import Complaints, PracticeJudge, has_step
from ..quiz import Exercise, Lesson, Question, as_number


def _criterion(sentence: Any) -> str:
    if not isinstance(sentence, str):
        return "Write one sentence, as text."
    complaints = Complaints()
    stepless = [item for item in complaints.eval_set if not has_step(complaints.answers[item["id"]])]
    run = run_eval(complaints.answers, stepless, checks=[judge(sentence, PracticeJudge())], history=False)
    if (let_through := run["ok"].mean()) > 0.5:
        return (
            f"That passes {let_through:.0%} of the replies with no next step. Use a word such as next, step or action."
        )
    return ""


def _by_hand(rate: Any) -> str:
    if as_number(rate) > 1:
        return "Give a share, such as 0.5 for 50%."
    if abs(as_number(rate) - (0.8 * 0.9 + 0.2 * 0.25)) > 0.005:
        return "Weight each group's true pass rate by its share of the answers, and add the two."
    return ""


LESSON = Lesson(
    [
        Question(
            "The judge replies in prose, with no score. What should the row count as?",
            {
                "A fail, with a score of 0": "Then an outage at the judge would look like a regression in your bot.",
                "A pass, as nothing bad was found": "Then a broken judge would wave everything through.",
                "An error, with no score": "It says nothing about the answer. It never passes, and it stays out of the mean.",
            },
            right=2,
        ),
        Question(
            "A judge prefers the new answer when it comes first, and the old one when that comes first. Who wins?",
            {
                "Nobody: it is a tie": "The judge chose a position, not an answer. A win needs both orders.",
                "The new answer": "Only because of where it stood.",
                "Ask a third time": "The third ask has an order too, and that would decide it.",
            },
            right=0,
        ),
        Question(
            "Which answers should you label to correct the judge's pass rate?",
            {
                "The ones that look suspicious": "They are not typical, so the correction would be too gloomy.",
                "A random sample, without seeing its verdicts": "Random makes them typical, and blind keeps you honest.",
                "Only the ones that it failed": "Then you never learn how many bad answers it lets through.",
            },
            right=1,
        ),
    ],
    {
        "criterion": Exercise(_criterion, 'criterion = "The reply tells the customer what will happen next."'),
        "by_hand": Exercise(_by_hand, "by_hand = 0.8 * 0.9 + 0.2 * 0.25"),
    },
)
