"""Rules for answers that a program will read as JSON."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.files._json_files import json_cell
from ..engine.text._fold import fold
from ..engine.utils.json_data import STRICT_JSON, to_json
from ..errors import EvalkitError, shorten
from . import _json_schema as schemas
from ._rule import make_rule, quoted, rule

_FENCE = re.compile(r"(`{3,}+)(?:json)?", re.IGNORECASE)
_SCHEMA_KEYS = {"type", "properties", "required", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf", "not"}


def parsed(answer: str, fence: bool = True) -> Any:
    """Parse the answer, or return the Outcome that says why it has none."""
    text = answer.strip()
    if (opening := _FENCE.match(text)) and text.endswith(opening[1]):
        if not fence:
            return Outcome(
                False, reason="the JSON is inside a code fence; ask for it bare, or allow it with fence=True"
            )
        text = text[opening.end() : -len(opening[1])].strip()
    try:
        return STRICT_JSON.decode(text)
    except ValueError as error:
        return Outcome(False, reason=f"not valid JSON ({shorten(str(error), 80)}): {quoted(text, 40)}")
    except RecursionError:
        return Outcome(error="the JSON is nested too deeply to read")


@rule
def json(schema: Any = None, *, fence: bool = True) -> Check:
    """Require the entire answer to be JSON that fits the schema, if there is one: a JSON Schema or a Pydantic model.

    `fence` allows a code fence around it.
    """
    if hasattr(schema, "model_validate_json"):
        return make_rule(functools.partial(_fits_model, schema, fence), "format", takes_records=True)
    if isinstance(schema, str):
        try:
            schema = json_cell(schema)
        except ValueError as error:
            raise EvalkitError(f"the schema {quoted(schema)} is not JSON ({error}). Write the schema itself.") from None
    if schema is not None and not (isinstance(schema, Mapping) and _SCHEMA_KEYS & schema.keys()):
        raise EvalkitError('this is not a JSON Schema. One looks like {"type": "object", "required": ["status"]}.')
    problems = None if schema is None else schemas.validator(schema)

    def grade(answer: str, item: Item) -> Outcome:
        if isinstance(value := parsed(answer, fence), Outcome):
            return value
        if problems and (found := problems(value)):
            return Outcome(False, reason="the JSON does not fit the schema: " + "; ".join(found))
        return PASSED

    return make_rule(grade, "format", takes_records=True)


def _fits_model(model: Any, fence: bool, answer: str, item: Item) -> Outcome:
    """Validate as the app would, with the model's own coercions and validators."""
    from pydantic import ValidationError

    if isinstance(value := parsed(answer, fence), Outcome):
        return value
    try:
        model.model_validate_json(to_json(value))
    except ValidationError as error:
        found = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}".removeprefix(": ") for one in error.errors()[:3])
        return Outcome(False, reason=f"the JSON does not fit {model.__name__}: {shorten('; '.join(found), 400)}")
    return PASSED


def same(value: Any, wanted: Any) -> bool:
    """Compare JSON values, and text as phrases are. A wanted text also matches the JSON value in it: "5" matches 5."""
    if isinstance(value, Outcome):
        return False
    if isinstance(wanted, str):
        if isinstance(value, str):
            return fold(value) == fold(wanted)
        wanted = parsed(wanted.lower() if wanted.isalpha() else wanted, fence=False)
    if isinstance(value, dict) and isinstance(wanted, Mapping):
        return value.keys() == wanted.keys() and all(same(value[key], wanted[key]) for key in value)
    if isinstance(value, list) and isinstance(wanted, list | tuple):
        return len(value) == len(wanted) and all(map(same, value, wanted))
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
