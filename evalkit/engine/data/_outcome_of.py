"""Run one check on one answer. The same code serves plain and async grading, which differ only in their `Caller`."""

import dataclasses
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from ..utils import secrets
from ..utils.concurrency import call_sync_or_async, is_async, run_sync
from ._as_check import Check, CheckFunction, Item, Outcome, as_outcome
from ._reply import all_said, graded_answer, why_not_words
from ._watched_item import WatchedItem

T = TypeVar("T")
Caller = Callable[[Check, str, Item], Awaitable[Any]]  # decides where, and for how long, users' code may run


def rule_outcome(rule: Check, answer: str, item: Item) -> Outcome:
    """Run one of the kit's own rules, which needs no thread and no timeout. An exception becomes an error."""
    if type(answer) is not str:
        if rule._reads_words and (why := why_not_words(answer)):
            return Outcome(error=why)
        if rule.layer == "safety":
            answer = all_said(answer, unescaped=True)
    try:
        outcome: Outcome = rule.function(answer, item)
    except Exception as error:
        return Outcome(error=secrets.safe_message(error))
    return as_outcome(outcome) if outcome.error else outcome  # an error may quote a secret


async def outcome_of(check: Check, answer: str, item: Item, call: Caller, read: set[str]) -> Outcome:
    """Run any check. An exception, or a result that is no verdict, becomes an outcome with an error.

    The fields of the item that a user's check reads are added to `read`.
    """
    if check._inline:
        return rule_outcome(check, answer, item)
    if check.layer == "safety":
        answer = all_said(answer)
    if check._alternatives:
        return await first_pass(check._alternatives, answer, item, call, read)
    try:
        return as_outcome(await _await_own(call, check, answer, WatchedItem(item, read)))
    except (Exception, SystemExit) as error:
        return Outcome(error=secrets.safe_message(error))


async def first_pass(checks: Sequence[Check], answer: str, item: Item, call: Caller, read: set[str]) -> Outcome:
    """Run checks in turn until one passes. The reason starts with the name of the last that ran, which decided."""
    reasons: list[str] = []
    errors: list[str] = []
    for check in checks:
        if check.applies and not check.applies(item):
            continue
        outcome = await outcome_of(check, answer, item, call, read)
        if outcome.error or outcome.ok is None:
            errors.append(f"{check.name}: {outcome.error or 'gave no verdict'}")
        elif outcome.ok:
            return Outcome(True, reason=f"{check.name}: {outcome.reason or 'passed'}")
        else:
            reasons.insert(0, f"{check.name}: {outcome.reason or 'failed'}")
    if errors:  # the check that could not decide might have passed
        return Outcome(error="; ".join(errors))
    return Outcome(False, reason="; ".join(reasons))


async def call_here(check: Check, answer: str, item: Item) -> Any:
    """Call a check in this thread. This never gives way to an event loop, so `finish` can run it."""
    result = check.function(answer, item)
    is_pending = type(result) not in (bool, Outcome) and inspect.isawaitable(result)  # a lambda around an async call
    return run_sync(result) if is_pending else result


async def call_on_a_thread(check: Check, answer: str, item: Item) -> Any:
    return await call_sync_or_async(check.function, answer, item)


def finish(grading: Coroutine[Any, Any, T]) -> T:
    """Run grading that uses `call_here`. It never waits, so it needs no event loop."""
    try:
        grading.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise RuntimeError("Grading with call_here waited for an event loop.")


async def _await_own(call: Caller, check: Check, answer: str, item: Item) -> Any:
    if call is not call_here and not is_async(check.function):
        check = dataclasses.replace(check, function=functools.partial(_call_own, check.function))
    token = graded_answer.set(answer)
    try:
        return await call(check, answer, item)
    finally:
        graded_answer.reset(token)


def _call_own(function: CheckFunction, answer: str, item: Item) -> Any:
    """Call a user's check so that `reply_of` can refuse text that has lost its reply, also in another process."""
    token = graded_answer.set(answer)
    try:
        return function(answer, item)
    finally:
        graded_answer.reset(token)
