"""Tell whether a function is still the one that an unfinished run called."""

import functools
import inspect
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType
from typing import Any

from ..data._as_check import code_of, digest
from ..models import is_model


def fingerprint(function: Any) -> str:
    """Hash a function's code, with the texts, models and helpers of its own module that it refers to."""
    return digest(code_of(function) + repr(list(_parts(function, getattr(function, "__module__", ""), set()))))


def _parts(value: object, module: str, seen: set[int]) -> Iterator[object]:
    if isinstance(value, str | PurePath):
        yield value
    elif is_model(value):
        yield value.label, value.prompt, value.system, value.settings_text()
    elif isinstance(value, functools.partial):
        module = getattr(value.func, "__module__", "")
        for part in (value.func, *value.args, *value.keywords.values()):
            yield part if isinstance(part, int | float) else list(_parts(part, module, seen))
    elif callable(value) and id(value) not in seen and getattr(value, "__module__", None) == module:
        seen.add(id(value))
        for part in _used_by(inspect.unwrap(value)):
            yield from _code(part) if isinstance(part, CodeType) else _parts(part, module, seen)


def _used_by(value: object) -> list[object]:
    if inspect.isfunction(value):
        names = [name for name in _code(value.__code__) if isinstance(name, str)]
        outer = inspect.getclosurevars(value).nonlocals.values()
        return [value.__code__, *(value.__defaults__ or ()), *outer, *map(value.__globals__.get, names)]
    owner = getattr(value, "__self__", value)  # a method, a callable object or a class
    members = [*vars(type(owner)).values(), *getattr(owner, "__dict__", {}).values()]
    return [getattr(value, "__func__", None), *members]


def _code(code: CodeType) -> Iterator[object]:
    yield from (code.co_code, *code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code(constant)
        else:  # a set's order differs from one process to the next
            yield [sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant]
