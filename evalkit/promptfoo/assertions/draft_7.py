"""Read a JSON Schema as promptfoo's validator does: draft 7, strictly, with JavaScript's patterns."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

from ...errors import EvalkitError
from .._config_folder import refuse, require, section

_SUBSCHEMAS = "additionalItems additionalProperties allOf anyOf contains else if items not oneOf propertyNames then"
_NAMED_SUBSCHEMAS = "$defs definitions dependencies patternProperties properties"
_KEYWORDS = f"""{_SUBSCHEMAS} {_NAMED_SUBSCHEMAS} $comment $id $ref $schema const contentEncoding contentMediaType default
    deprecated description enum examples exclusiveMaximum exclusiveMinimum format maxItems maxLength maxProperties maximum
    minItems minLength minProperties minimum multipleOf pattern readOnly required title type uniqueItems
    propertyOrdering property_ordering writeOnly"""
_FORMATS = """binary date date-time double email float hostname ipv4 ipv6 json-pointer password regex
    relative-json-pointer time uri uri-reference uri-template uuid"""
_FORMAT_PATTERNS = {"uuid": "^(urn:uuid:)?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", "email": r"@.+\."}
_RANGES = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_ASCII = {r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": "[A-Za-z0-9_]", r"\W": "[^A-Za-z0-9_]", "$": r"(?![\s\S])"}


@functools.lru_cache(maxsize=256)
def validator_of(schema: str) -> Callable[[object], list[str]]:
    """Turn a schema, as JSON text, into a function that lists a value's problems."""
    from ...rules._json_schema import validator

    return validator(_translated(require(json.loads(schema), dict, "a schema")), draft7=True)


def _translated(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return list(map(_translated, schema)) if isinstance(schema, list) else schema
    _require_supported(schema)
    read = schema | {key: _translated(schema[key]) for key in schema.keys() & _SUBSCHEMAS.split()}
    for key in schema.keys() & _NAMED_SUBSCHEMAS.split():
        read[key] = {name: _translated(inner) for name, inner in section(schema, key).items()}
    if isinstance(read.get("pattern"), str):
        read["pattern"] = re.sub(r"\\.|\[(?:\\.|[^\]\\])*+\]|\$", _in_ascii, read["pattern"])
    also = [{"pattern": _FORMAT_PATTERNS[read["format"]]}] if read.get("format") in _FORMAT_PATTERNS else []
    also += [{"$ref": read.pop("$ref")}] if "$ref" in read else []  # draft 7 would ignore the keywords beside it
    return read | {"allOf": [*read.get("allOf", []), *also]} if also else read


def _in_ascii(token: re.Match[str]) -> str:
    return _ASCII.get(token[0]) or re.sub(r"\\.", lambda escape: _RANGES.get(escape[0], escape[0]), token[0])


def _require_supported(schema: dict[str, Any]) -> None:
    refuse(schema.keys() - _KEYWORDS.split())
    if schema.get("format", "date") not in _FORMATS.split():
        raise EvalkitError(f"the schema format {schema['format']!r} is not supported")
    if "draft-07" not in str(schema.get("$schema", "draft-07")):
        raise EvalkitError("only draft 7 schemas are supported; remove $schema")
    if isinstance(step := schema.get("multipleOf"), float) and step * 1024 % 1:
        raise EvalkitError(f"multipleOf {step} is not supported, because promptfoo's verdict hangs on rounding errors")
