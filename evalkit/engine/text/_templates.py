"""Sandboxed Jinja templates over an item's fields, for prompts and rubrics."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError, join_limited

if TYPE_CHECKING:
    from jinja2 import Template


class ItemCannotFill(EvalkitError):
    """An item lacks something that a template needs. The message names the item."""


@functools.lru_cache(maxsize=256)
def _compile(template: str) -> tuple["Template", frozenset[str]]:
    from jinja2 import StrictUndefined, TemplateSyntaxError, meta
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    sandbox = ImmutableSandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)
    sandbox.globals.clear()  # or a missing field named "range" or "dict" would print a Python object
    try:
        return sandbox.from_string(template), frozenset(meta.find_undeclared_variables(sandbox.parse(template)))
    except TemplateSyntaxError as error:
        raise EvalkitError(f"Line {error.lineno} of the template is not valid Jinja: {error.message}") from None


def variables_of(template: str) -> frozenset[str]:
    return _compile(template)[1] if "{" in template else frozenset()


def render(template: str, fields: Mapping[str, Any]) -> str:
    """Fill the template. The fields' own text is never read as a template."""
    if "{" not in template:
        return template
    compiled = _compile(template)[0]
    try:
        return compiled.render(fields)
    except Exception as error:  # a template's expressions can raise anything
        raise ItemCannotFill(
            f"Item {fields.get('id')!r} cannot fill the template: {error}. Its fields are {join_limited(fields, 20)}. "
            "Add the field to the item, or correct the template."
        ) from None
