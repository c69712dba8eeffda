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
from ..errors import EvalkitError, join_limited, shorten
from .folder import read_data

_LESSONS = 7


class Question(TypedDict):
    """`choices` maps each choice to its explanation, and `right` is the position of the right one."""

    text: str
    choices: Mapping[str, str]
    right: int


@dataclass(frozen=True)
class Exercise:
    """`hint` returns what is still wrong with an attempt, or "". `solution` is code that sets the exercise's name."""

    hint: Callable[[Any], str]
    solution: str


class NotAttempted(Exception):
    """Raised by a hint on finding the blank still in place, as in a function that returns `...`."""


def attempted(value: Any) -> Any:
    if value is ...:
        raise NotAttempted
    return value


def as_number(attempt: Any) -> float:
    """Read one finite number, also from a table of one cell or from text such as "77%"."""
    with contextlib.suppress(ValueError):
        [text] = map(str, np.ravel(attempt))
        number = float(text.strip("$% ").replace(",", ""))
        if math.isfinite(number):
            return number / 100 if "%" in text else number
    raise EvalkitError(f"Give one number. Yours is {shorten(str(attempt), 60)}.")


def as_names(attempt: Any) -> set[str]:
    """Read one name, or a list, set, index or column of names."""
    names = np.ravel(list(attempt) if isinstance(attempt, Set) else attempt)
    if not all(isinstance(name, str) for name in names):
        raise EvalkitError("Give the names alone, with no numbers or other columns.")
    return {name.strip().lower() for name in names}


def catches_the_fault(items: Sequence[Item], faulty: Any, sound: Any, passes: str, fails: str) -> str:
    """Describe the first item that the faulty bot passes, or that the sound one fails. The texts are filled from its row."""
    for bot, should_pass, hint in ((faulty, False, passes), (sound, True, fails)):
        for row in run_eval(bot, items, history=False).to_dict("records"):
            if row["ok"] != should_pass:
                return hint.format_map(row)
    return ""


def first_mistake(item: Item, checks: Checks = (), *, good: Sequence[str], bad: Mapping[str, str]) -> str:
    """Describe the first answer that the checks get wrong. `bad` says what is wrong with each of its answers."""
    for answer in good:
        if not (graded := check(answer, item, checks))["ok"]:
            return f"This good answer fails: {answer} ({graded['reason']})"
    for answer, fault in bad.items():
        if check(answer, item, checks)["ok"]:
            return f"This answer passes, though {fault}: {answer}"
    return ""


@dataclass(frozen=True, repr=False)
class Feedback(markup.HtmlRepr):
    status: str  # "not attempted", "not yet" or "right"
    hint: str
    solution: str

    def __str__(self) -> str:
        return f"{self.status.capitalize()}. {self.hint}".strip()

    def html(self) -> str:
        tone = {"right": "good", "not yet": "warn"}.get(self.status, "flat")
        solution = tag("details", tag("summary", "Show a solution"), tag("pre", self.solution))
        return markup.banner(f"{self.status.capitalize()}.", tone, self.hint) + solution


@dataclass(frozen=True, repr=False)
class Quiz(markup.HtmlRepr):
    questions: Sequence[Question]

    def __str__(self) -> str:
        return "\n".join(f"{number}. {question['text']}" for number, question in enumerate(self.questions, 1))

    def html(self) -> str:
        parts = [markup.paragraph("Choose an answer, then click it.", "muted")]
        for number, question in enumerate(self.questions, 1):
            parts.append(tag("h4", f"{number}. {question['text']}"))
            for position, (choice, why) in enumerate(question["choices"].items()):
                said = ("Right.", "good") if position == question["right"] else ("Not this one.", "bad")
                parts.append(tag("details", tag("summary", choice), markup.banner(*said, why)))
        return "".join(parts)


@dataclass(frozen=True)
class Lesson:
    questions: Sequence[Question]
    exercises: Mapping[str, Exercise]

    def quiz(self) -> Quiz:
        return Quiz(self.questions)

    def check(self, name: str, attempt: Any) -> Feedback:
        """Say whether an attempt is right. It never raises, so a notebook with blanks in it still runs to the end."""
        if name not in self.exercises:
            raise EvalkitError(f"This lesson has no exercise {name!r}. It has {join_limited(self.exercises)}.")
        exercise = self.exercises[name]
        try:
            hint = exercise.hint(attempted(attempt))
        except NotAttempted:
            return Feedback("not attempted", "Replace the ... above, then run the cell again.", exercise.solution)
        except EvalkitError as error:
            hint = secrets.redact(str(error))
        except Exception as error:
            hint = f"Trying your answer gave: {secrets.safe_message(error)}"
        return Feedback("not yet" if hint else "right", hint, exercise.solution)


def lesson(number: int) -> Lesson:
    """Load the quiz and exercises of lesson 1 to 7."""
    if number not in range(1, _LESSONS + 1):
        raise EvalkitError(f"The lessons are numbered 1 to {_LESSONS}, not {number!r}.")
    text = read_data(f"lessons/{number:g}")
    hints = importlib.import_module(f"evalkit.course.lessons.lesson_{number:g}")
    exercises = {name: Exercise(getattr(hints, name), code) for name, code in text["solutions"].items()}
    return Lesson(text["questions"], exercises)
