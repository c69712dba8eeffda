"""A verdict as test cases, which the JUnit report and the pytest plugin both show."""

from typing import NamedTuple

from ..engine.analysis._verdict import EXAMPLES, Cause, Verdict
from ..engine.data._as_check import digest
from ._comment import story_of
from ._record import Row, rows_of
from ._run_facts import items_of
from ._text import public

_TEXT_CHARACTERS = 10_000


class Case(NamedTuple):
    """`outcome` is JUnit's word: "" is a pass, and "skipped" a failure that the gate allows. The texts are masked."""

    outcome: str
    status: str = ""
    message: str = ""
    details: str = ""


def cases_of(verdict: Verdict) -> dict[str | None, Case]:
    """Return a case for each item, by its id as text, and under None one for the reasons that belong to no one item.

    Some case is red exactly when the verdict is not a pass.
    """
    blamed, items = verdict._blamed, rows_of(items_of(verdict.run, verdict.comparison))
    cases: dict[str | None, Case] = {str(item["id"]): _case(item, blamed.get(str(item["id"]))) for item in items}
    if reasons := [reason for _, reason, *ids in verdict._deciding if not ids]:
        fell = [case.details for case in cases.values() if case[:2] == ("skipped", "regressed")]
        cases[None] = Case("failure", "blocked", _text(reasons[0]), "\n\n".join([_text(verdict), *fell[:EXAMPLES]]))
    return cases


def _case(item: Row, cause: Cause | None) -> Case:
    if item["result"] == "passed" and not cause:
        return Case("", item["status"])
    message = _text(item["reason"] or item["status"])
    details = "\n".join(f"{label}: {_text(text)}" for label, text in story_of(item).items())
    if not cause:
        return Case("skipped", item["status"], message, details)
    outcome = "error" if cause is Cause.ERRORS else "failure"
    return Case(outcome, item["status"], message, f"{message}\n\n{details}\n\n{cause.advice}")


def _text(value: object) -> str:
    return public(value, _TEXT_CHARACTERS)


def case_name(value: object) -> str:
    """Mask a suite's or a case's name. CI servers merge cases of one name, so a masked one ends in a short hash."""
    masked = _text(value)
    return masked if masked == str(value) else f"{masked} {digest(str(value), 3)}"
