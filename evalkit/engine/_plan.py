"""Decide which checks an item gets, and run them on an answer."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..errors import EvalkitError
from .data import _as_check as outcomes
from .data._as_check import LAYERS, PASSED, SKIPPED, Check, CheckFunction, Item, Outcome
from .data._frame import metadata_columns_among
from .data._must import MUST, MUST_NOT
from .data._outcome_of import Caller, call_here, finish, outcome_of, rule_outcome
from .data._reply import without_history
from .text._templates import ItemCannotFill, variables_of
from .utils.concurrency import is_async
from .utils.json_data import to_json

Checks = Iterable[CheckFunction | str | Mapping[str, Any]] | CheckFunction
_SHARED_FAILURES = 1000


class Plan:
    """The checks of one item, cheapest layer first. Items with the same checks share a plan."""

    def __init__(self, checks: Iterable[Check]) -> None:
        self.checks = sorted(checks, key=lambda check: LAYERS.index(check.layer))
        self.has_verdict = any(not check.score_only for check in self.checks)
        self.is_async = any(check.layer == "quality" or is_async(check.function) for check in self.checks)
        self._only_rules = all(check._inline for check in self.checks)
        self._all_passed = outcomes.to_cells(self.checks, [PASSED] * len(self.checks))
        self._failed: dict[object, dict[str, Any]] = {}

    def validate_text_only(self, item: Item) -> None:
        """Refuse an item that cannot be graded when its source, such as a `Model`, reports no passages."""
        for check in self.checks:
            if check.validate_text_only:
                check.validate_text_only(item)

    def grade(self, answer: str, item: Item) -> dict[str, Any]:
        """Run checks that are all plain functions, and return the graded cells. These may be shared: do not change them."""
        if not self._only_rules or type(answer) is not str:
            return finish(self.grade_async(answer, item, call_here))
        return self._cells([rule_outcome(rule, answer, item) for rule in self.checks])  # a third quicker

    async def grade_async(self, answer: str, item: Item, call: Caller) -> dict[str, Any]:
        """Run the checks, and return the graded cells. `call` decides where and for how long users' code may run."""
        if type(answer) is not str:
            answer = without_history(answer, item.get("question"))
        results: list[Outcome] = []
        for check in self.checks:
            is_needless = check.layer == "quality" and self._is_needless(check, results)
            results.append(SKIPPED if is_needless else await outcome_of(check, answer, item, call))
        return self._cells(results)

    def _is_needless(self, judge: Check, results: list[Outcome]) -> bool:
        """Tell whether a cheaper layer has failed the answer already."""
        failed = {check.layer for check, outcome in zip(self.checks, results, strict=False) if not outcome}
        return bool(failed - {"quality", "content" if judge.despite_content else ""})

    def _cells(self, results: list[Outcome]) -> dict[str, Any]:
        """Let rows that pass or fail alike share their cells, which would otherwise be most of a large run's memory."""
        for outcome in results:
            if outcome is not PASSED:
                break
        else:
            return self._all_passed
        if len(self._failed) >= _SHARED_FAILURES or any(one.parts for one in results):
            return outcomes.to_cells(self.checks, results)
        key = tuple(
            one is PASSED or (one is SKIPPED, str(one.ok), one.score, str(one.reason), one.error, *one.missing)
            for one in results
        )
        return self._failed.get(key) or self._failed.setdefault(key, outcomes.to_cells(self.checks, results))


class Planner:
    """Combines the checks of a whole run with each item's own."""

    def __init__(self, checks: Checks) -> None:
        given = [checks] if callable(checks) or isinstance(checks, str | Mapping) else checks or ()
        self.checks = _unique_names([MUST, MUST_NOT, *map(_as_check, given)])[2:]
        self._selective = [check for check in self.checks if check.applies]
        self._plans: dict[object, tuple[Plan, list[Callable[[Item], None]]]] = {}

    @property
    def fingerprint(self) -> str:
        """Return each check's name with a hash of its settings, from which `compare` tells when two runs' checks differ."""
        return ", ".join(f"{check.name}:{outcomes.digest(check.layer + check.settings, 3)}" for check in self.checks)

    def constants(self, items: Sequence[Item]) -> dict[str, str]:
        """Describe the checks of items that have been planned, as the cells that all their rows share."""
        checks = [*self.checks, *(check for plan, _ in self._plans.values() for check in plan.checks)]
        cells = {"checks": self.fingerprint}
        read = {name for check in checks for name in check.reads}
        if "rubric" in read:  # an item's own rubric is a template too
            read |= {name for item in items for name in _variables_in(item.get("rubric", ""))}
        if columns := metadata_columns_among(read, items):
            cells["fields_read"] = to_json(columns)
        if any(check.better for check in checks):
            cells["directions"] = to_json({check.name: check.better for check in checks})
        return cells

    def plan(self, item: Item) -> Plan:
        try:
            unused = [c.name for c in self._selective if c.applies and not c.applies(item)] if self._selective else []
            key = ("must" in item, "must_not" in item, "checks" in item and to_json(item["checks"]), *unused)
            plan, validators = self._plans.get(key) or self._plans.setdefault(key, self._build(item, unused))
            for validate in validators:
                validate(item)
        except ItemCannotFill:
            raise
        except EvalkitError as error:
            raise EvalkitError(f"Item {item['id']!r}: {error}") from None
        return plan

    def _build(self, item: Item, unused: list[str]) -> tuple[Plan, list[Callable[[Item], None]]]:
        checks = [check for check in (MUST, MUST_NOT) if check.name in item] + self.checks
        if "checks" in item:
            checks = _unique_names(checks + [_as_check(spec) for spec in item["checks"]])
        checks = [check for check in checks if check.name not in unused]
        return Plan(checks), [check.validate for check in checks if check.validate]


def _variables_in(rubric: object) -> list[str]:
    return [name for text in (rubric if isinstance(rubric, list) else [rubric]) for name in variables_of(str(text))]


def _as_check(given: Any) -> Check:
    if not isinstance(given, str | Mapping):
        return outcomes.as_check(given)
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
