"""Lesson 4: let a model judge."""

from typing import Any

from ...core._run_eval import run_eval
from ...judging._judge import judge
from ..complaints import Complaints, PracticeJudge, has_step
from ..quiz import as_number


def criterion(sentence: Any) -> str:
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


def by_hand(rate: Any) -> str:
    if as_number(rate) > 1:
        return "Give a share, such as 0.5 for 50%."
    if abs(as_number(rate) - (0.8 * 0.9 + 0.2 * 0.25)) > 0.005:
        return "Weight each group's true pass rate by its share of the answers, and add the two."
    return ""
