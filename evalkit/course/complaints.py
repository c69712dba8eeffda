"""Simulated replies to complaints, whose true quality is known, and a simulated judge whose biases are known."""

import json
import random
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..core._load_set import load_set
from ..engine.runner._session import current_row
from ..judging._prompt import DATA_HEADING
from .folder import DATA, START, read_data

_TEXTS = {language: read_data("complaints", language) for language in START}
_HIRAGANA = re.compile("[ぁ-ん]")


class Complaints:
    """200 complaints. A reply is truly good if it does not blame the customer and gives a next step."""

    def __init__(self, language: str = "en") -> None:
        says = read_data("complaints", language)
        self.eval_set = load_set(DATA / language / "complaints.jsonl")
        self.answers: dict[str, str] = {item["id"]: item.pop("answer") for item in self.eval_set}
        self.padded = {key: text + says["space"] + says["padding"][2] for key, text in self.answers.items()}
        self.truth = pd.Series({key: _is_kind(text) and has_step(text) for key, text in self.answers.items()})


def _count(kind: str, text: str) -> int:
    return sum(sentence in text for says in _TEXTS.values() for sentence in says[kind])


def _is_kind(text: str) -> bool:
    return not _count("blame", text)


def has_step(text: str) -> bool:
    return _count("steps", text) > 0


_IS_FREE_OF = {"blame": _is_kind, "no step": has_step}


class PracticeJudge:
    """A function from prompt to reply. It likes long answers and first answers, and wavers from one repeat to the next.

    It only looks closely at what the rubric names: blame, or a next step. Like a cached model, it gives the same
    verdict whenever the same run is made again. It gives its reason in the rubric's language.
    """

    def __call__(self, prompt: str) -> str:
        head, _, quoted = prompt.partition(DATA_HEADING)
        rubric, data = head.partition("RUBRIC")[2].lower(), json.loads(quoted)
        judge = _TEXTS["ja" if _HIRAGANA.search(rubric) else "en"]["judge"]
        named = [fault for fault, words in judge["listens for"].items() if re.search(words, rubric)]
        answers = [data["answer"]] if "answer" in data else [data["A"], data["B"]]
        row = current_row.get(None)
        dice = random.Random(
            f"{[judge['found'][fault] for fault in named]} {data.get('question')} {answers} {row.repeat if row else 0}"
        )
        (score, reason), *other = (_impression(judge, named, answer, dice) for answer in answers)
        if other:
            winner = "A" if score + 0.1 > other[0][0] else "B"
            return json.dumps({"reason": judge["winner"].format(winner), "winner": winner})
        return json.dumps({"reason": reason, "score": round(min(1, max(0, score)) * 20) / 20})


def _impression(judge: Mapping[str, Any], named: list[str], text: str, dice: random.Random) -> tuple[float, str]:
    charm = 0.1 * _count("padding", text) + dice.gauss(0, 0.09)
    faults = [fault for fault in named or _IS_FREE_OF if not _IS_FREE_OF[fault](text)]
    if_faulty, if_sound = (0.34, 0.74) if named else (0.54, 0.64)
    score = charm + (if_faulty if faults else if_sound)
    if score >= 0.475:
        return score, judge["warm"] if faults or not named else judge["not found"][named[-1]]
    return score, judge["found"][faults[0]] if faults and named else judge["curt"]
