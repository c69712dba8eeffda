"""Lesson 4: let a model judge."""

from typing import Any

from ...core._run_eval import run_eval
from ...judging._judge import judge
from ..complaints import Complaints, PracticeJudge, has_step
from ..quiz import NotYet, as_number
from ..shop import Shop


def criterion(sentence: Any, shop: Shop) -> None:
    if not isinstance(sentence, str):
        raise NotYet("not text")
    complaints = Complaints(shop.language)
    stepless = [item for item in complaints.eval_set if not has_step(complaints.answers[item["id"]])]
    run = run_eval(complaints.answers, stepless, checks=[judge(sentence, PracticeJudge())], history=False)
    if (let_through := run["ok"].mean()) > 0.5:
        raise NotYet("too kind", share=let_through)


def by_hand(rate: Any, shop: Shop) -> None:
    if as_number(rate) > 1:
        raise NotYet("not a share")
    if abs(as_number(rate) - (0.8 * 0.9 + 0.2 * 0.25)) > 0.005:
        raise NotYet("other rate")
