"""The rule `any_of`: try several checks in turn, such as a free rule and then a paid judge."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..engine.data._as_check import LAYERS, Check, CheckFunction, Item, Outcome, as_check
from ..engine.data._outcome_of import call_here, call_on_a_thread, finish, first_pass
from ..engine.utils.concurrency import is_async
from ..errors import EvalkitError
from ._rule import Rule, from_data

Alternative = CheckFunction | str | Mapping[str, Any]


def any_of(*checks: Alternative | Iterable[Alternative]) -> Check:
    """Pass at the first of the checks that passes. A later one, such as a judge, runs only if it is needed.

    The reason, in a run's `why_any_of`, starts with the name of the check that decided.
    """
    given: list[Any] = []
    for entry in checks:
        given += entry if isinstance(entry, list | tuple) else [entry]
    members = _as_checks(given)

    def grade(answer: str, item: Item) -> Outcome:
        return finish(first_pass(members, answer, item, call_here, set()))

    async def grade_async(answer: str, item: Item) -> Outcome:
        return await first_pass(members, answer, item, call_on_a_thread, set())

    def applying(item: Item) -> list[Check]:
        return [member for member in members if not member.applies or member.applies(item)]

    def validate(item: Item) -> None:
        for member in applying(item):
            if member.validate:
                member.validate(item)

    def validate_text_only(item: Item) -> None:
        for member in applying(item):
            if member.validate_text_only:
                member.validate_text_only(item)

    function = grade_async if any(is_async(member.function) for member in members) else grade
    inline = all(member._inline for member in members)
    layer = max((member.layer for member in members), key=LAYERS.index)
    settings = ", ".join(member.settings or member.name for member in members)
    always_applies = not all(member.applies for member in members)
    reads = tuple(field for member in members for field in member.reads)
    models = tuple(model for member in members for model in member.models)
    despite_content = any(member.despite_content for member in members)
    return Rule(
        function,
        "any_of",
        layer,
        settings=f"any_of({settings})",
        applies=None if always_applies else lambda item: bool(applying(item)),
        validate=validate,
        validate_text_only=validate_text_only,
        reads=reads,
        despite_content=despite_content,
        _inline=inline,
        models=models,
        _alternatives=members,
        spec={"any_of": given},
    )


def _as_checks(given: list[Any]) -> tuple[Check, ...]:
    members = tuple(from_data(one) if isinstance(one, str | Mapping) else as_check(one) for one in given)
    if len(members) < 2:
        raise EvalkitError('Rule any_of: give it two or more checks, as in any_of("number", "short_answer").')
    if measures := [member.name for member in members if member.score_only]:
        raise EvalkitError(f"Rule any_of: {measures[0]} only gives a score, so it can never pass. Give it a limit.")
    return members
