"""Rules on the tools that a reply called, and with what arguments."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.data._reply import reply_of, why_tools_unknown
from ..engine.replies._tool_calls import ARGUMENT_KEYS, NAME_KEYS, ToolCall, as_tool_call, unwrapped
from ..engine.utils.json_data import as_data, first_of, to_json
from ..errors import EvalkitError, join_limited, shorten
from ._json import same
from ._rule import Texts, make_rule, rule

Calls = str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]
NOT_EXPECTED = "not in expected_tools"


class AtLeast(dict[str, Any]):
    """The arguments that a call must have, when it may have others too."""


def _wanted_calls(given: object, *, partly: bool = False) -> list[ToolCall]:
    """Read the calls that a rule looks for. Where one gives only a name, its `arguments` are None: any will do."""
    entries = as_data(sorted(given) if isinstance(given, set) else given)
    calls = []
    for entry in entries if isinstance(entries, list) else [entries]:
        call = as_tool_call(entry)
        if not call["arguments"] and first_of(record := unwrapped(entry), ARGUMENT_KEYS) is None:
            if stray := [key for key in record if key not in (*NAME_KEYS, *ARGUMENT_KEYS, "id", "type", "failed")]:
                raise EvalkitError(f"the call of {call['name']} has {join_limited(stray)}. Put them in 'arguments'.")
            call["arguments"] = None
        elif partly:
            call["arguments"] = AtLeast(call["arguments"])
        calls.append(call)
    return calls


def _difference(got: Any, wanted: Any, path: str = "") -> str:
    """Describe the first argument that differs, or give "". A null argument is one that was left out."""
    if isinstance(got, dict) and isinstance(wanted, dict):
        keys = wanted if isinstance(wanted, AtLeast) else wanted | got
        pairs = ((f"{path}.{key}".lstrip("."), got.get(key), wanted.get(key)) for key in keys)
    elif isinstance(got, list) and isinstance(wanted, list | tuple) and len(got) == len(wanted):
        pairs = ((f"{path}.{at}", *pair) for at, pair in enumerate(zip(got, wanted, strict=True)))
    elif got == wanted if isinstance(got, str) else same(got, wanted):  # a tool takes its text letter for letter
        return ""
    else:
        return f"{path} is {_shown(got)}, expected {_shown(wanted)}"
    return next(filter(None, (_difference(one, other, place) for place, one, other in pairs)), "")


def _shown(value: object) -> str:
    return "absent" if value is None else shorten(to_json(value), 80)


def _mismatch(call: ToolCall, wanted: ToolCall) -> str:
    """Say how a call differs from the wanted one, or give ""."""
    if call["name"] != wanted["name"]:
        return f"expected {wanted['name']}"
    if call.get("failed") and not wanted.get("failed"):
        return f"the tool failed with {_shown(call['result'])}"
    if (arguments := wanted["arguments"]) is None or repr(arguments) == repr(call["arguments"]):  # == takes 1 for true
        return ""
    return _difference(call["arguments"], arguments)


def _never_called(name: str, calls: list[ToolCall]) -> str:
    return f"did not call {name} (it called {join_limited(call['name'] for call in calls) or 'no tool'})"


def _on_calls(problem: Callable[[list[ToolCall], Item], str], **traits: Any) -> Check:
    def grade(answer: str, item: Item) -> Outcome:
        if why := why_tools_unknown(answer):
            return Outcome(error=why)
        return Outcome(False, reason=reason) if (reason := problem(reply_of(answer).tool_calls, item)) else PASSED

    return make_rule(grade, "content", takes_records=True, is_about_tools=True, **traits)


def _named(rule_name: str, name: Any, arguments: Mapping[str, Any] | None) -> tuple[list[ToolCall], str]:
    """Read the calls that `tool_called` and `tool_not_called` are given, and write them as the rule's settings."""
    if arguments is not None and not (isinstance(name, str) and isinstance(arguments, Mapping)):
        raise EvalkitError("arguments must be a dict, and go with one name.")
    if not (
        wanted := _wanted_calls(name if arguments is None else {"name": name, "arguments": arguments}, partly=True)
    ):
        raise EvalkitError("name at least one tool.")
    return wanted, to_json({rule_name: {"name": [c["name"] if c["arguments"] is None else c for c in wanted]}})


@rule
def tool_called(name: Calls, arguments: Mapping[str, Any] | None = None) -> Check:
    """The reply called this tool, or each of these. Where `arguments` are given, the call had at least those."""
    wanted, settings = _named("tool_called", name, arguments)

    def problem(calls: list[ToolCall], item: Item) -> str:
        called = {call["name"] for call in calls}
        if lacking := [one["name"] for one in wanted if one["name"] not in called]:
            return _never_called(join_limited(lacking), calls)
        for one in wanted:
            if all(found := [_mismatch(call, one) for call in calls if call["name"] == one["name"]]):
                return f"called {one['name']}, but {found[0]}"
        return ""

    return _on_calls(problem, settings=settings)


@rule
def tool_not_called(name: Calls, arguments: Mapping[str, Any] | None = None) -> Check:
    """The reply did not call this tool, or any of these. Where `arguments` are given, only such calls count."""
    banned, settings = _named("tool_not_called", name, arguments)
    banned = [one | {"failed": True} for one in banned]  # an attempt counts too

    def problem(calls: list[ToolCall], item: Item) -> str:
        by_name_only = {call["name"] for call in calls if not call["arguments"]}  # these may have had any arguments
        made = [one for one in banned if one["name"] in by_name_only or not all(_mismatch(call, one) for call in calls)]
        told = (f"{one['name']} with {_shown(one['arguments'])}" if one["arguments"] else one["name"] for one in made)
        return f"must not call {join_limited(told)}" if made else ""

    return _on_calls(problem, settings=settings)


def _expects_calls(item: Item) -> bool:
    return bool(as_data(item.get("expected_tools", "")) != "")


def _expected_calls(item: Item, partly: bool = False) -> list[ToolCall]:
    if "expected_tools" not in item:
        raise EvalkitError("the rule tool_calls needs the item's 'expected_tools'. Give [] where none may be called.")
    return _wanted_calls(item["expected_tools"], partly=partly)


@rule
def tool_calls(
    *,
    order: Literal["any", "exact"] = "any",
    only: Texts | None = None,
    extra: bool = False,
    other_arguments: bool = False,
) -> Check:
    """The reply's calls are the item's `expected_tools`, by name and arguments. An empty list allows no call.

    `order="exact"` wants them in that order. `only` names the tools that count, and `extra` allows further calls.
    With `other_arguments`, an argument that an expected call does not name is free.
    """
    if order not in ("any", "exact"):
        raise EvalkitError(f"order must be 'any' or 'exact', not {order!r}.")
    if only is not None and not only:
        raise EvalkitError("only must name at least one tool.")

    def problem(calls: list[ToolCall], item: Item) -> str:
        wanted = [one for one in _expected_calls(item, other_arguments) if not only or one["name"] in only]
        left = {number: call for number, call in enumerate(calls, 1) if not only or call["name"] in only}
        if unmet := next((_unmet_in_order if order == "exact" else _unmet_in_any_order)(wanted, left), None):
            return _why_unmet(unmet, left, calls)
        if left and not (extra and wanted):
            return f"call {min(left)} ({left[min(left)]['name']}): not expected"
        return ""

    def validate_set(items: Iterable[Item]) -> None:
        expected = {one["name"] for item in filter(_expects_calls, items) for one in _expected_calls(item)}
        if only and expected and expected.isdisjoint(only):
            raise EvalkitError(
                f"Rule tool_calls: only= names {join_limited(only)}, so it would check none of the expected calls, "
                f"which are of {join_limited(sorted(expected))}. Correct the name, or use tool_not_called."
            )

    return _on_calls(
        problem,
        validate_set=validate_set if only else None,
        applies=_expects_calls,
        validate=_expected_calls,
        reads=("expected_tools",),
    )


def _unmet_in_order(wanted: list[ToolCall], left: dict[int, ToolCall]) -> Iterator[ToolCall]:
    """Yield the first wanted call that was not made after the one before it. Matched calls are taken out of `left`."""
    later = iter(list(left))
    for one in wanted:
        if (match := next((number for number in later if not _mismatch(left[number], one)), None)) is None:
            yield one
            return
        del left[match]


def _unmet_in_any_order(wanted: list[ToolCall], left: dict[int, ToolCall]) -> Iterator[ToolCall]:
    """Yield the wanted calls that were not made. Matched calls are taken out of `left`."""
    # Equal calls find each other by a key, without every pair being compared.
    by_key: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for number, call in left.items():
        if not call.get("failed"):
            by_key[call["name"], _key_of(call["arguments"])].append(number)
    others = []
    for one in wanted:
        if equal := by_key.get((one["name"], _key_of(one["arguments"]))):
            del left[equal.popleft()]
        else:
            others.append(one)
    # An entry that asks less goes later, or it could take the call that another needs.
    for one in sorted(others, key=lambda one: (one["arguments"] is None, -len(one["arguments"] or ()))):
        if (match := next((number for number, call in left.items() if not _mismatch(call, one)), None)) is None:
            yield one
        else:
            del left[match]


def _key_of(value: object) -> Hashable:
    """Give equal keys to arguments that differ only in their order, in nulls, or as 1 and 1.0."""
    if isinstance(value, dict):
        return frozenset((key, _key_of(entry)) for key, entry in value.items() if entry is not None)
    if isinstance(value, list | tuple):
        return tuple(map(_key_of, value))
    return value if type(value) in (str, int, float) else (type(value), repr(value))


def faults_of_calls(calls: list[ToolCall], expected_tools: object) -> list[str]:
    """Say for each call how it differs from the expected call of its tool, or give "" where it is an expected one."""
    left = dict(enumerate(calls))
    unmet = list(_unmet_in_any_order(_wanted_calls(expected_tools), left))
    faults = [""] * len(calls)
    for at, call in left.items():
        namesakes = (one for one in unmet if one["name"] == call["name"])
        faults[at] = next((_mismatch(call, one) for one in namesakes), NOT_EXPECTED)
    return faults


def _why_unmet(wanted: ToolCall, left: dict[int, ToolCall], calls: list[ToolCall]) -> str:
    for number, call in left.items():
        if call["name"] == wanted["name"]:
            return f"call {number} ({call['name']}): {_mismatch(call, wanted) or 'made too early'}"
    if any(call["name"] == wanted["name"] for call in calls):
        return f"did not call {wanted['name']} again, with {_shown(wanted['arguments'] or 'any arguments')}"
    return _never_called(wanted["name"], calls)
