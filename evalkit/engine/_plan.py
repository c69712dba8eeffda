"""Decide which checks an item gets, and run them on an answer."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import EvalkitError
from .data._as_check import LAYERS, PASSED, SKIPPED, Check, CheckFunction, Item, Outcome, as_check, digest
from .data._must import MUST, MUST_NOT
from .data._outcome_of import Caller, call_here, finish, outcome_of, rule_outcome
from .data._reply import without_history
from .data._row import CheckRecord, Grades
from .text._templates import ItemCannotFill, variables_of
from .utils.concurrency import is_async
from .utils.json_data import to_json

Checks = Iterable[CheckFunction | str | Mapping[str, Any]] | CheckFunction
_MOST_SHARED = 1000


class Plan:
    """The checks of one item, cheapest layer first. Items with the same checks share a plan."""

    def __init__(self, checks: Iterable[Check]) -> None:
        self.checks = sorted(checks, key=lambda check: LAYERS.index(check.layer))
        self.has_verdict = any(not check.score_only for check in self.checks)
        self.is_async = any(check.layer == "quality" or is_async(check.function) for check in self.checks)
        self.fields_read = {name for check in self.checks for name in check.reads}  # users' checks add theirs
        self._validators = [check.validate for check in self.checks if check.validate]
        self._only_rules = all(check._inline for check in self.checks)
        self._all_passed = Grades(self.checks, [PASSED] * len(self.checks))
        self._shared: dict[object, Grades] = {}

    def validate_text_only(self, item: Item) -> None:
        """Refuse an item that cannot be graded when its source, such as a `Model`, reports no passages."""
        for check in self.checks:
            if check.validate_text_only:
                check.validate_text_only(item)

    async def grade_async(self, answer: str, item: Item, call: Caller) -> Grades:
        """Run each check on the answer. `call` decides where, and for how long, users' code may run."""
        if type(answer) is not str:
            answer = without_history(answer, item.get("question"))
        outcomes: list[Outcome] = []
        for check in self.checks:
            if check.layer == "quality" and self._has_failed(outcomes, check):
                outcomes.append(SKIPPED)  # no judge is paid for an answer that cannot pass
            else:
                outcomes.append(await outcome_of(check, answer, item, call, self.fields_read))
        return self._grades(outcomes)

    def grade(self, answer: str, item: Item) -> Grades:
        """Do the same with no event loop, for a plan that is not `is_async`."""
        if self._only_rules and type(answer) is str:  # a third quicker
            return self._grades([rule_outcome(rule, answer, item) for rule in self.checks])
        return finish(self.grade_async(answer, item, call_here))

    def _has_failed(self, outcomes: list[Outcome], judge: Check) -> bool:
        failed = {check.layer for check, outcome in zip(self.checks, outcomes, strict=False) if not outcome}
        return bool(failed - {"quality", "content" if judge.despite_content else ""})

    def _grades(self, outcomes: list[Outcome]) -> Grades:
        """Let rows that pass or fail alike share their grades, which would otherwise fill a large run's memory."""
        for outcome in outcomes:
            if outcome is not PASSED:
                break
        else:
            return self._all_passed
        if len(self._shared) >= _MOST_SHARED or any(one.parts for one in outcomes):
            return Grades(self.checks, outcomes)
        key = tuple(
            one is PASSED or (one is SKIPPED, str(one.ok), one.score, str(one.reason), one.error, *one.missing)
            for one in outcomes
        )
        return self._shared.get(key) or self._shared.setdefault(key, Grades(self.checks, outcomes))


class Planner:
    """Combines the checks of a whole run with each item's own."""

    def __init__(self, checks: Checks) -> None:
        given = [checks] if callable(checks) or isinstance(checks, str | Mapping) else checks or ()
        self.checks = _unique_names([MUST, MUST_NOT, *map(_as_check, given)])[2:]
        self._selective = [check for check in self.checks if check.applies]
        self._plans: dict[object, Plan] = {}

    def plan(self, item: Item) -> Plan:
        """Return an item's plan, or refuse an item that one of its checks could not grade."""
        try:
            unused = self._unused_by(item) if self._selective else ()
            key = ("must" in item, "must_not" in item, "checks" in item and to_json(item["checks"]), unused)
            plan = self._plans.get(key) or self._plans.setdefault(key, self._build(item, unused))
            for validate in plan._validators:
                validate(item)
        except ItemCannotFill:
            raise
        except EvalkitError as error:
            raise EvalkitError(f"Item {item['id']!r}: {error}") from None
        return plan

    def _unused_by(self, item: Item) -> tuple[str, ...]:
        return tuple(check.name for check in self._selective if check.applies and not check.applies(item))

    def _build(self, item: Item, unused: tuple[str, ...]) -> Plan:
        checks = [check for check in (MUST, MUST_NOT) if check.name in item] + self.checks
        if "checks" in item:
            checks = _unique_names(checks + [_as_check(spec) for spec in item["checks"]])
        return Plan(check for check in checks if check.name not in unused)

    def records(self) -> dict[str, CheckRecord]:
        """Describe the checks of the whole run, and then those that the items planned so far have named."""
        records = {}
        for check in self.checks:
            settings = digest(check.layer + check.settings, 3)
            records[check.name] = CheckRecord(check.layer, settings, check.better, check.version)
        for plan in self._plans.values():
            for check in plan.checks:
                if check.name not in (*records, MUST.name, MUST_NOT.name):
                    records[check.name] = CheckRecord(check.layer, better=check.better)
        return records

    def fields_read(self, items: Sequence[Item]) -> set[str]:
        """Name the fields that the checks have read so far."""
        read = {name for plan in self._plans.values() for name in plan.fields_read if isinstance(name, str)}
        if "rubric" in read:  # an item's own rubric is a template too
            read.update(*(_variables_in(item.get("rubric", "")) for item in items))
        return read


def _variables_in(rubric: object) -> list[str]:
    texts = rubric if isinstance(rubric, list) else [rubric]
    return [name for text in texts for name in variables_of(str(text))]


def _as_check(given: Any) -> Check:
    if not isinstance(given, str | Mapping):
        return as_check(given)
    from ..rules import from_data

    return from_data(given)


def _unique_names(checks: list[Check]) -> list[Check]:
    named: dict[str, Check] = {}
    for check in checks:
        name, number = check.name, 1
        while name in named:
            number += 1
            name = f"{check.name}_{number}"
        named[name] = dataclasses.replace(check, name=name)
    return list(named.values())


def unchecked(ids: str) -> EvalkitError:
    return EvalkitError(
        f"Nothing would check {ids}. Add 'must', 'must_not' or 'checks' to the item, or pass checks=[...]. "
        "'expected' needs a rule such as rules.equals(), and 'rubric' needs a judge."
    )
