"""Simulated reviewers of the replies to complaints, and a later week in which the bot gives a next step less often."""

import random

import pandas as pd

from ..complaints import SENTENCES, Complaints, _is_kind, has_step


def simulated_labels(complaints: Complaints) -> pd.DataFrame:
    """Label every reply as two reviewers might: they share 40, name one fault differently, and now and then miss it."""
    dice, ids, rows = random.Random(3), list(complaints.answers), []
    for reviewer, share, word in (("simulated-1", ids[:120], "blames"), ("simulated-2", ids[80:], "rude")):
        for item_id in share:
            answer = complaints.answers[item_id]
            tags = [word] if not _is_kind(answer) and dice.random() < 0.75 else []
            if not has_step(answer):
                tags.append("no next step")
            rows.append((item_id, "fail" if tags else "pass", reviewer, ", ".join(tags)))
    return pd.DataFrame(rows, columns=["id", "label", "reviewer", "tags"])


def later_week(complaints: Complaints) -> tuple[dict[str, str], float]:
    """Answer the same kinds of complaint again. Also give the true share of replies that have a next step."""
    dice, answers = random.Random(2), {}
    for item_id, answer in complaints.answers.items():
        for step in SENTENCES["steps"]:
            if dice.random() < 0.35:
                answer = answer.replace(step, dice.choice(SENTENCES["empty"]))
        answers[item_id] = answer
    return answers, sum(map(has_step, answers.values())) / len(answers)
