"""Quizzes and self-checking exercises. Both are plain HTML, so they work in a saved notebook with no kernel."""

import contextlib
import importlib
import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from ..core._check import check
from ..core._run_eval import run_eval
from ..engine._plan import Checks
from ..engine.data._as_check import Item
from ..engine.utils import markup, secrets
from ..engine.utils.markup import tag
from ..engine.utils.validate import require_one_of
from ..errors import EvalkitError, shorten
from .folder import read_data
from .shop import Shop

_LESSONS = 7


class Question(TypedDict):
    """`choices` maps each choice to its explanation, and `right` is the position of the right one."""

    text: str
    choices: Mapping[str, str]
    right: int


@dataclass(frozen=True)
class Exercise:
    """`examine` raises NotYet at a wrong attempt. `solution` is code that sets the exercise's name."""

    examine: Callable[[Any, Shop], None]
    solution: str


class NotAttempted(Exception):
    """Raised on finding the blank still in place, as in a function that returns `...`."""


class NotYet(Exception):
    """What is wrong with an attempt: the name of a hint in the course's data, and the values for its blanks."""

    def __init__(self, hint: str, /, **values: Any) -> None:
        self.hint, self.values = hint, values


def attempted(value: Any) -> Any:
    if value is ...:
        raise NotAttempted
    return value


def as_number(attempt: Any) -> float:
    """Read one finite number, also from a table of one cell or from text such as "77%"."""
    with contextlib.suppress(ValueError):
        [text] = map(str, np.ravel(attempt))
        number = float(text.strip("$%¥円人件日 ").replace(",", ""))
        if math.isfinite(number):
            return number / 100 if "%" in text else number
    raise NotYet("not a number", attempt=shorten(str(attempt), 60))


def as_names(attempt: Any) -> set[str]:
    """Read one name, or a list, set, index or column of names."""
    names = np.ravel(list(attempt) if isinstance(attempt, Set) else attempt)
    if not all(isinstance(name, str) for name in names):
        raise NotYet("not names")
    return {name.strip().lower() for name in names}


def require_catching(items: Sequence[Item], faulty: Any, sound: Any) -> None:
    """Object to the first item that the faulty bot passes, or that the sound one fails. The hint is filled from its row."""
    for bot, should_pass, hint in ((faulty, False, "faulty bot passes"), (sound, True, "sound bot fails")):
        for row in run_eval(bot, items, history=False).to_dict("records"):
            if row["ok"] != should_pass:
                raise NotYet(hint, row=row)


def require_sorting(item: Item, checks: Checks = (), *, good: Sequence[str], bad: Mapping[str, str]) -> None:
    """Object to the first answer that the checks get wrong. `bad` says what is wrong with each of its answers."""
    for answer in good:
        if not (graded := check(answer, item, checks))["ok"]:
            raise NotYet("good answer fails", answer=answer, reason=graded["reason"])
    for answer, fault in bad.items():
        if check(answer, item, checks)["ok"]:
            raise NotYet("bad answer passes", answer=answer, fault=fault)


@dataclass(frozen=True, repr=False)
class Feedback(markup.HtmlRepr):
    status: str  # "not attempted", "not yet" or "right", in every language
    hint: str
    solution: str
    says: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.says[self.status]} {self.hint}".strip()

    def html(self) -> str:
        tone = {"right": "good", "not yet": "warn"}.get(self.status, "flat")
        solution = tag("details", tag("summary", self.says["show a solution"]), tag("pre", self.solution))
        return markup.banner(self.says[self.status], tone, self.hint) + solution


@dataclass(frozen=True, repr=False)
class Quiz(markup.HtmlRepr):
    questions: Sequence[Question]
    says: Mapping[str, str]

    def __str__(self) -> str:
        return "\n".join(f"{number}. {question['text']}" for number, question in enumerate(self.questions, 1))

    def html(self) -> str:
        parts = [markup.paragraph(self.says["choose"], "muted")]
        for number, question in enumerate(self.questions, 1):
            parts.append(tag("h4", f"{number}. {question['text']}"))
            for position, (choice, why) in enumerate(question["choices"].items()):
                said, tone = ("right", "good") if position == question["right"] else ("wrong choice", "bad")
                parts.append(tag("details", tag("summary", choice), markup.banner(self.says[said], tone, why)))
        return "".join(parts)


@dataclass(frozen=True)
class Lesson:
    questions: Sequence[Question]
    exercises: Mapping[str, Exercise]
    says: Mapping[str, str]  # the hints and labels, by name
    language: str

    def quiz(self) -> Quiz:
        return Quiz(self.questions, self.says)

    def check(self, name: str, attempt: Any) -> Feedback:
        """Say whether an attempt is right. It never raises, so a notebook with blanks in it still runs to the end."""
        require_one_of(self.exercises, exercise=name)
        exercise, status = self.exercises[name], "not yet"
        try:
            exercise.examine(attempted(attempt), Shop(self.language))
            status, hint = "right", ""
        except NotAttempted:
            status, hint = "not attempted", self.says["fill the blank"]
        except NotYet as mistake:
            hint = self.says[mistake.hint].format_map(mistake.values)
        except EvalkitError as error:
            hint = self.says["refused"].format(error=error)
        except Exception as error:
            hint = self.says["crashed"].format(error=secrets.safe_message(error))
        return Feedback(status, secrets.redact(hint), exercise.solution, self.says)


def lesson(number: int, language: str = "en") -> Lesson:
    """Load the quiz and exercises of lesson 1 to 7, in "en" or "ja"."""
    require_one_of(range(1, _LESSONS + 1), lesson=number)
    text = read_data(f"lessons/{number:g}", language)
    examiners = importlib.import_module(f"evalkit.course.lessons.lesson_{number:g}")
    exercises = {name: Exercise(getattr(examiners, name), code) for name, code in text["solutions"].items()}
    return Lesson(text["questions"], exercises, read_data("lessons/common", language) | text["hints"], language)
