"""Simulated replies to complaints, whose true quality is known, and a simulated judge whose biases are known."""

import json
import random
import re

import pandas as pd

from ..engine.data._as_check import Item
from ..engine.runner._session import current_row
from ..judging._prompt import DATA_HEADING
from .folder import read_data

SENTENCES = read_data("complaints")


class Complaints:
    """200 complaints. A reply is truly good if it does not blame the customer and gives a next step."""

    def __init__(self) -> None:
        dice = random.Random(4)
        self.eval_set: list[Item] = []
        self.answers, self.padded = {}, {}
        for number in range(200):
            key, question = f"c{number:03}", dice.choice(SENTENCES["complaints"]).format(f"KL-{6000 + number}")
            self.eval_set.append({"id": key, "question": question, "must": ["sorry"]})
            parts, blame = [dice.choice(SENTENCES["apologies"])], dice.choice(SENTENCES["blame"])
            if dice.random() < 0.2:
                parts.append(blame)
            parts.append(dice.choice(SENTENCES["steps"] if dice.random() < 0.75 else SENTENCES["empty"]))
            self.answers[key] = " ".join(parts + dice.sample(SENTENCES["padding"][:2], dice.randint(0, 2)))
            self.padded[key] = f"{self.answers[key]} {SENTENCES['padding'][2]}"
        self.truth = pd.Series({key: _is_kind(text) and has_step(text) for key, text in self.answers.items()})


def _is_kind(text: str) -> bool:
    return not any(sentence in text for sentence in SENTENCES["blame"])


def has_step(text: str) -> bool:
    return any(sentence in text for sentence in SENTENCES["steps"])


_NO_STEP = "It names no next step."
_FAULTS = {  # the words in a rubric that make the judge look for each fault, and the test that a reply is free of it
    "It blames the customer.": (r"\b(blam|fault|accus)", _is_kind),
    _NO_STEP: (r"\b(next|steps?|actions?|follow.?up|happens?|(will|to|should|can) do|remedy|solution)\b", has_step),
}


class PracticeJudge:
    """A function from prompt to reply. It likes long answers and first answers, and wavers from one repeat to the next.

    It only looks closely at what the rubric names: blame, or a next step. Like a cached model, it gives the same
    verdict whenever the same run is made again.
    """

    def __call__(self, prompt: str) -> str:
        head, _, quoted = prompt.partition(DATA_HEADING)
        rubric, data = head.partition("RUBRIC")[2].lower(), json.loads(quoted)
        named = [fault for fault, (words, _) in _FAULTS.items() if re.search(words, rubric)]
        answers = [data["answer"]] if "answer" in data else [data["A"], data["B"]]
        row = current_row.get(None)
        dice = random.Random(f"{named} {data.get('question')} {answers} {row.repeat if row else 0}")
        (score, reason), *other = (_impression(named, answer, dice) for answer in answers)
        if other:
            winner = "A" if score + 0.1 > other[0][0] else "B"
            return json.dumps({"reason": f"{winner} reads as the more caring.", "winner": winner})
        return json.dumps({"reason": reason, "score": round(min(1, max(0, score)) * 20) / 20})


def _impression(named: list[str], text: str, dice: random.Random) -> tuple[float, str]:
    charm = 0.1 * sum(sentence in text for sentence in SENTENCES["padding"]) + dice.gauss(0, 0.09)
    faults = [fault for fault in named or _FAULTS if not _FAULTS[fault][1](text)]
    if_faulty, if_sound = (0.34, 0.74) if named else (0.54, 0.64)
    score = charm + (if_faulty if faults else if_sound)
    if score >= 0.475:
        met = "It names what happens next." if _NO_STEP in named else "It puts no blame on the customer."
        return score, "It is warm and sounds attentive." if faults or not named else met
    return score, faults[0] if faults and named else "It feels curt."
