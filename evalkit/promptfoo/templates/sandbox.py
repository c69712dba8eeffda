"""The Jinja sandbox that templates run in: JavaScript's values, no Python attributes, and limits of size and time."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import Template, Undefined, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range

from ...engine.utils.validate import require_at_most
from ...errors import EvalkitError
from .. import js
from . import MAX_CHARACTERS
from .filters import FILTERS, OPERATORS, TESTS

TIME_LIMIT_S = 2
_TURN = 10  # a turn of a loop, or a call, counts as this many characters
_BUDGET = "js budget"  # no template can spell this name
_LOOP_FIELDS = ("index", "index0", "revindex", "revindex0", "first", "last", "length")


class _Budget:
    """What one rendering may use."""

    def __init__(self) -> None:
        self._used, self._deadline = 0, time.thread_time() + TIME_LIMIT_S

    def spend(self, characters: int) -> None:
        self._used += characters
        require_at_most(self._used, MAX_CHARACTERS, "characters, with ten for each turn of a loop")
        if time.thread_time() > self._deadline:
            raise EvalkitError(f"it takes over {TIME_LIMIT_S} s")


@dataclass
class _Operand:
    """Lets Python's `and` and `or` choose by JavaScript's idea of truth."""

    value: Any

    def __bool__(self) -> bool:
        return js.truthy(_plain(self.value))


def _plain(value: Any) -> Any:
    return js.UNDEFINED if isinstance(value, Undefined) else value


def _run(source: str, *values: Any) -> Any:
    result = js.call(source, *map(_plain, values))
    return Undefined() if result is js.UNDEFINED else result


def _scripted(source: str) -> Any:
    @pass_context
    def run(context: Context, *values: Any) -> Any:
        result = _run(source, *values)
        context[_BUDGET].spend(len(result) if isinstance(result, str | list) else 0)
        return result

    return run


@pass_context
def _looped(context: Context, value: Any, width: int) -> Any:
    if isinstance(value, dict) and width > 1:
        value = js.call("Object.entries", value)
    for entry in value if isinstance(value, list | str) else ():
        context[_BUDGET].spend(_TURN)
        yield entry


@pass_context
def _printed(context: Context, value: Any) -> str:
    text = "" if value is None or isinstance(value, Undefined) else js.as_string(value)
    context[_BUDGET].spend(len(text))
    return text


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: Any) -> Any:
        if isinstance(obj, LoopContext):
            return getattr(obj, attribute) if attribute in _LOOP_FIELDS else Undefined()
        if isinstance(obj, Mapping):
            return obj.get(js.as_string(_plain(attribute)), Undefined())
        if isinstance(obj, list) and type(attribute) is int:
            return obj[attribute] if 0 <= attribute < len(obj) else Undefined()
        if isinstance(obj, list) and attribute == "length":  # asked at each turn of a loop, a copy would be quadratic
            return len(obj)
        return _run("(value, key) => value?.[key]", obj, attribute)

    getitem = getattr  # type: ignore[assignment]

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        context[_BUDGET].spend(_TURN)
        return super().call(context, function, *args, **kwargs)


PYTHON_STEPS = {"js truth": _Operand, "js value": lambda operand: operand.value, "js loop": _looped}
SANDBOX = _Sandbox(keep_trailing_newline=True, finalize=_printed, optimized=False)
SANDBOX.globals = {"range": lambda *bounds: list(safe_range(*bounds)), "null": None, "env": os.environ}
SANDBOX.tests = {name: _scripted(source) for name, source in TESTS.items()}
SANDBOX.filters = {
    **{name: _scripted(source) for name, source in FILTERS.items()},
    **{f"js {name}": _scripted(source) for name, source in OPERATORS.items()},
    **PYTHON_STEPS,
}


def rendered(template: Template, variables: Mapping[str, Any]) -> str:
    return template.render({**variables, _BUDGET: _Budget()})
