"""Decide which checks an item gets, and run them on an answer."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import EvalkitError, join_limited
from .data._answer import why_an_error
from .data._as_check import LAYERS, PASSED, SKIPPED, Check, CheckFunction, Item, NeedsJudge, Outcome, as_check, digest
from .data._must import MUST, MUST_NOT
from .data._outcome_of import Caller, call_here, finish, outcome_of, rule_outcome
from .data._reply import without_history
from .data._row import CheckRecord, Grades
from .files._headers import is_reference
from .text._templates import ItemCannotFill, variables_of
from .utils.concurrency import is_async
from .utils.json_data import to_json

if TYPE_CHECKING:
    from ..judging._prompt import JudgeModel

Checks = Iterable[CheckFunction | str | Mapping[str, Any]] | CheckFunction
_MOST_SHARED = 1000
_GRADING_FIELDS = frozenset({"must", "must_not", "expected", "expected_tools", "rubric", "relevant", "hand_off"})
_RUBRIC_WITH_EXPECTED = "{{expected}}"  # stands among an item's fields when its own rubric quotes `expected`


class Plan:
    """The checks of one item, cheapest layer first. Items with the same checks share a plan."""

    def __init__(self, checks: Iterable[Check], fields: frozenset[str] = frozenset()) -> None:
        self.fields, self.lacks_judge = fields, False  # the grading fields that its items have
        self.checks = sorted(checks, key=lambda check: LAYERS.index(check.layer))
        self.has_verdict = any(not check.score_only for check in self.checks)
        self.can_pass = True  # if not, an answer that no check fails is ungraded
        self.is_async = any(check.layer == "quality" or is_async(check.function) for check in self.checks)
        self.fields_read = {name for check in self.checks for name in check.reads}  # users' checks add theirs
        self._validators = [check.validate for check in self.checks if check.validate]
        self._only_rules = all(check._inline for check in self.checks)
        self._all_passed = Grades(self.checks, [PASSED] * len(self.checks))
        self._shared: dict[object, Grades] = {}

    @functools.cached_property
    def without_judge(self) -> "Plan":
        """The plan for those of its items that need a judge and have none. It only measures."""
        plan = Plan(check for check in self.checks if check.score_only)
        plan.lacks_judge = True
        return plan

    def validate_text_only(self, item: Item) -> None:
        """Refuse an item that cannot be graded when its source, such as a `Model`, reports no passages."""
        for check in self.checks:
            if check.validate_text_only:
                check.validate_text_only(item)

    async def grade_async(self, answer: str, item: Item, call: Caller) -> Grades:
        """Run each check on the answer. `call` decides where, and for how long, users' code may run."""
        if type(answer) is not str:
            if why := why_an_error(answer, item):
                return Grades.without_answer(self.checks, why)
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
            outcomes = []
            for rule in self.checks:  # a comprehension would cost a call
                outcomes.append(rule_outcome(rule, answer, item))
            return self._grades(outcomes)
        return finish(self.grade_async(answer, item, call_here))

    def _has_failed(self, outcomes: list[Outcome], judge: Check) -> bool:
        failed = {check.layer for check, outcome in zip(self.checks, outcomes, strict=False) if not outcome}
        return bool(failed - {"quality", "content" if judge.despite_content else ""})

    def _grades(self, outcomes: list[Outcome]) -> Grades:
        """Let rows that pass or fail alike share their grades, which would otherwise fill a large run's memory."""
        if not self.can_pass:
            outcomes = [Outcome() if one and one.ok else one for one in outcomes]
        if outcomes == self._all_passed.outcomes:
            return self._all_passed
        if len(self._shared) >= _MOST_SHARED or any(one.parts for one in outcomes):
            return Grades(self.checks, outcomes)
        key = tuple(
            one is PASSED or (one is SKIPPED, str(one.ok), one.score, str(one.reason), one.error, *one.missing)
            for one in outcomes
        )
        return self._shared.get(key) or self._shared.setdefault(key, Grades(self.checks, outcomes))


class Planner:
    """Combines the checks of a whole run with each item's own, and adds one for each field that these would ignore.

    `judge` is the model for whatever needs one. `checks` holds only what was given.
    """

    def __init__(self, checks: Checks, judge: "JudgeModel | None" = None) -> None:
        self._judge, self._rubric_judge = judge, None
        if judge is not None:
            from ..judging._judge import judge as make_judge

            self._rubric_judge = make_judge(None, judge)
        given = [checks] if callable(checks) or isinstance(checks, str | Mapping) else checks or ()
        self.checks = _unique_names([MUST, MUST_NOT, *map(self._as_check, given)])[2:]
        self.defaults: dict[str, Check] = {}  # those that some item has been given
        self._selective = [check for check in self.checks if check.applies]
        self._plans: dict[object, Plan] = {}

    def plan(self, item: Item) -> Plan:
        """Return an item's plan, or refuse an item that one of its checks could not grade.

        The plan of a sentence that has no judge gives no verdict, since the other checks could pass a wrong answer.
        """
        try:
            fields = _fields_of(item)
            unused = self._unused_by(item) if self._selective else ()
            key = (fields, "checks" in item and to_json(item["checks"]), unused)
            plan = self._plans.get(key) or self._plans.setdefault(key, self._build(item, fields, unused))
            for validate in plan._validators:
                validate(item)
        except NeedsJudge:
            return plan.without_judge
        except ItemCannotFill:
            raise
        except EvalkitError as error:
            raise EvalkitError(f"Item {item['id']!r}: {error}") from None
        return plan

    def _unused_by(self, item: Item) -> tuple[str, ...]:
        return tuple(check.name for check in self._selective if check.applies and not check.applies(item))

    def _build(self, item: Item, fields: frozenset[str], unused: tuple[str, ...]) -> Plan:
        checks = [check for check in (MUST, MUST_NOT) if check.name in item] + self.checks
        checks = _unique_names([*checks, *map(self._as_check, item.get("checks", ()))])
        used = [check for check in checks if check.name not in unused]
        defaults = _unique_names(checks + self._defaults_for(fields, used))[len(checks) :]
        self.defaults |= {check.name: check for check in defaults}
        return Plan(used + defaults, fields)

    def _defaults_for(self, fields: frozenset[str], checks: list[Check]) -> list[Check]:
        """Make the checks for those of an item's fields that `checks` would leave ungraded."""
        checks = list(_with_alternatives(checks))
        unread = fields.difference(*(check.reads for check in checks))
        defaults = [self._rubric_judge] if self._rubric_judge and "rubric" in unread else []
        # A user's own check may read anything, unless its layer says that it is not about what the answer says.
        has_own = any(check.is_users and check.layer in ("content", "quality") for check in checks)
        wants_judging = self._judge and "rubric" not in fields  # nothing else would use the judge that was named
        rubric_reads_it = _RUBRIC_WITH_EXPECTED in fields and (defaults or "rubric" not in unread)
        if "expected" in unread and "must" not in fields and not rubric_reads_it and (wants_judging or not has_own):
            defaults.insert(0, self._as_check("reference"))
        if "expected_tools" in unread and not has_own and not any(check.is_about_tools for check in checks):
            defaults.append(self._as_check("tool_calls"))
        return defaults

    def _as_check(self, given: Any) -> Check:
        from .. import rules

        check = rules.from_data(given) if isinstance(given, str | Mapping) else as_check(given)
        if self._judge is not None and getattr(check, "spec", None) == {"reference": {}}:
            return as_check(rules.reference(self._judge), name=check.name)
        return check

    def checks_used(self) -> dict[str, Check]:
        """Collect the checks of the items planned so far."""
        return {check.name: check for plan in self._plans.values() for check in plan.checks}

    def records(self) -> dict[str, CheckRecord]:
        """Describe the checks of the whole run, the defaults, and then those that the items have named."""
        records = {}
        for check in (*self.checks, *self.defaults.values()):
            settings = digest(check.layer + check.settings, 3)
            records[check.name] = CheckRecord(check.layer, settings, check.better, check.version)
        for name, check in self.checks_used().items():
            if name not in (*records, MUST.name, MUST_NOT.name):
                records[name] = CheckRecord(check.layer, better=check.better)
        return records

    def fields_read(self, items: Sequence[Item]) -> set[str]:
        """Name the fields that the checks have read so far."""
        read = {name for plan in self._plans.values() for name in plan.fields_read if isinstance(name, str)}
        if "rubric" in read:  # an item's own rubric is a template too
            read.update(*(_variables_in(item.get("rubric", "")) for item in items))
        return read

    def fields_unread(self) -> list[str]:
        """Name the grading fields that some item has, and that none of its checks has read so far."""
        unread: set[str] = set()
        for plan in self._plans.values():
            fields = plan.fields - plan.fields_read - {"must", "must_not"}
            in_rubric = _RUBRIC_WITH_EXPECTED in fields and "rubric" not in fields
            if in_rubric or any(is_reference(str(name)) for name in plan.fields_read):  # or under its column's own name
                fields -= {"expected"}
            unread |= fields
        return sorted(unread & _GRADING_FIELDS)


def _variables_in(rubric: object) -> list[str]:
    texts = rubric if isinstance(rubric, list) else [rubric]
    return [name for text in texts for name in variables_of(str(text))]


def _fields_of(item: Item) -> frozenset[str]:
    """Name the item's fields that say what a right answer is."""
    fields = _GRADING_FIELDS.intersection(item)
    if "expected_tools" in fields and item["expected_tools"] == "":  # an empty cell
        fields -= {"expected_tools"}
    if "rubric" in fields and "expected" in _variables_in(item["rubric"]):
        fields |= {_RUBRIC_WITH_EXPECTED}
    return fields


def _with_alternatives(checks: Iterable[Check]) -> Iterator[Check]:
    for check in checks:
        yield check
        yield from _with_alternatives(check._alternatives)


def _unique_names(checks: list[Check]) -> list[Check]:
    named: dict[str, Check] = {}
    for check in checks:
        name, number = check.name, 1
        while name in named:
            number += 1
            name = f"{check.name}_{number}"
        named[name] = dataclasses.replace(check, name=name)
    return list(named.values())


def require_verdicts(items: Sequence[Item], plans: Sequence[Plan]) -> None:
    """Refuse items that nothing could pass, and say what they lack. Refuse a check that would look at nothing."""
    used = _with_alternatives(check for plan in set(plans) for check in plan.checks)
    for validate_set in filter(None, {check.validate_set for check in used}):
        validate_set(items)
    if all(plan.has_verdict for plan in set(plans)):
        return
    if ids := [repr(item["id"]) for item, plan in zip(items, plans, strict=True) if plan.lacks_judge]:
        raise EvalkitError(
            f"The 'expected' of item {join_limited(ids, 3)} is a sentence, which only a judge can grade. Add\n\n"
            '    judge=ek.Model("openai:gpt-6-luna")\n\n'
            "or, on the command line, --judge openai:gpt-6-luna. Two ways need no key: a large local model as the judge, "
            "named ollama:NAME, or a 'must' column with the phrases that a right answer has."
        )
    ungraded = [item for item, plan in zip(items, plans, strict=True) if not plan.has_verdict]
    from ..rules._rule import mapping_advice

    raise unchecked("item " + join_limited(repr(item["id"]) for item in ungraded), mapping_advice(ungraded[0]))


def unchecked(ids: str, advice: str = "") -> EvalkitError:
    return EvalkitError(
        f"Nothing would check {ids}. {advice}Add 'expected', 'must', 'must_not' or 'checks' to the item, or pass "
        "checks=[...]. A 'rubric' needs judge= (--judge), and a sentence in 'expected' that or rules.reference(judge)."
    )
