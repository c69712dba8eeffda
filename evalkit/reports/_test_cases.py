"""A verdict as test cases, which the JUnit report and the pytest plugin both show."""

from typing import Any, Literal, NamedTuple

from ..engine.analysis._verdict import Cause, Verdict
from ..engine.data._as_check import digest
from ._run_facts import items_of
from ._text import public

_MESSAGE_CHARACTERS, _TEXT_CHARACTERS = 1000, 10_000


class Case(NamedTuple):
    """`outcome` is JUnit's word: "" is a pass, and "skipped" a failure that the gate allows. The texts are masked."""

    outcome: Literal["", "skipped", "failure", "error"]
    status: str = ""
    message: str = ""
    details: str = ""


def cases_of(verdict: Verdict) -> dict[str | None, Case]:
    """Return a case for each item, by its id as text, and under None one for the reasons that belong to no one item.

    Some case is red exactly when the verdict is not a pass.
    """
    blamed: dict[str, Cause] = {}
    cases: dict[str | None, Case] = {}
    for cause, reason, *ids in reversed(verdict._deciding):  # so the first cause of each item stays
        blamed.update(dict.fromkeys(map(str, ids), cause))
        if not ids:
            cases[None] = Case("failure", "blocked", public(reason, _MESSAGE_CHARACTERS), _text(verdict))
    for item in items_of(verdict.run, verdict.comparison).itertuples():
        key = str(item.id)
        cases[key] = _case(item, blamed.get(key), is_compared=bool(verdict.comparison))
    return cases


def _case(item: Any, cause: Cause | None, *, is_compared: bool) -> Case:
    if item.result == "passed" and not cause:
        return Case("", item.status)
    message = public(item.reason or item.status, _MESSAGE_CHARACTERS)
    lines = [message, f"Question: {_text(item.question)}"]
    if is_compared and item.samples_before:
        lines.append(f"Before (passed {item.passed_before} of {item.samples_before}): {_text(item.answer_before)}")
    lines.append(f"Now (passed {item.passed_after} of {item.samples_after}): {_text(item.answer_after)}")
    if not cause:
        return Case("skipped", item.status, message, "\n".join(lines))
    lines.append(f"Not allowed: {cause.summary}. {cause.advice}")
    return Case("error" if cause is Cause.ERRORS else "failure", item.status, message, "\n".join(lines))


def _text(value: object) -> str:
    return public(value, _TEXT_CHARACTERS)


def case_name(value: object) -> str:
    """Mask a suite's or a case's name. CI servers merge cases of one name, so a masked one ends in a short hash."""
    masked = _text(value)
    return masked if masked == str(value) else f"{masked} {digest(str(value), 3)}"
