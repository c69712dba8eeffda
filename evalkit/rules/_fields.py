"""Rules that compare the fields of a JSON answer with what is expected."""

import re
from typing import Any

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.utils.json_data import to_json
from ..errors import EvalkitError, shorten
from ._json import parsed, same
from ._rule import expected_of, make_rule, quoted, require_expected, rule


def _value_at(value: Any, steps: list[str], path: str) -> Any:
    """Follow the steps into a JSON value, or return the Outcome that says where they end."""
    for step in steps:
        try:
            value = value[int(step)] if isinstance(value, list) else dict.__getitem__(value, step)
        except (LookupError, TypeError, ValueError):
            return Outcome(False, reason=f"the JSON has no {path}: no {step!r} in {shorten(to_json(value), 60)}")
    return value


def _compare(path: str, value: Any, wanted: Any) -> Outcome:
    if isinstance(value, Outcome):
        return value
    if same(value, wanted):
        return PASSED
    return Outcome(False, reason=f"{path} is {shorten(to_json(value), 60)}; expected {shorten(to_json(wanted), 60)}")


@rule
def json_field(path: str, equals: Any = None, *, fence: bool = True) -> Check:
    """Require the field at a path such as "items.0.name" to be `equals`, or else the item's `expected`.

    Where `expected` is a record that has the same path, the two fields are compared.
    """
    steps = re.findall(r"[^.\[\]]+", path.removeprefix("$."))

    def grade(answer: str, item: Item) -> Outcome:
        if isinstance(value := parsed(answer, fence), Outcome):
            return value
        found = _value_at(value, steps, path)
        if equals is not None:
            return _compare(path, found, equals)
        if not isinstance(field := _value_at(expected := expected_of(item), steps, path), Outcome):
            return _compare(path, found, field)
        return _compare(path, found, expected)

    if equals is not None:
        return make_rule(grade, "format", takes_records=True)
    return make_rule(grade, "format", takes_records=True, validate=require_expected, reads=("expected",))


def _require_record(item: Item) -> None:
    require_expected(item)
    if not (isinstance(expected := expected_of(item), dict) and expected):
        raise EvalkitError(
            f"""the rule fields needs a record in 'expected', such as {{"total": 5}}, not {quoted(expected)}."""
        )


@rule
def fields() -> Check:
    """Require each field of the record in `expected`, and score each apart. The answer may have more fields.

    The score is the share that are right. A field that is expected to be null may be left out.
    """

    def grade(answer: str, item: Item) -> Outcome:
        record, expected = parsed(answer), expected_of(item)
        if not isinstance(record, dict):
            failure = (
                record if isinstance(record, Outcome) else Outcome(False, reason=f"not a record: {quoted(answer)}")
            )
            parts = dict.fromkeys(expected, failure)
            return Outcome(False, score=0, reason=failure.reason, error=failure.error, parts=parts)
        parts = {
            key: _compare(key, record.get(key), wanted)
            if key in record or wanted is None
            else Outcome(False, reason=f"{key} is missing")
            for key, wanted in expected.items()
        }
        wrong = [part.reason for part in parts.values() if not part]
        return Outcome(not wrong, score=1 - len(wrong) / len(parts), reason="; ".join(wrong), parts=parts)

    return make_rule(
        grade, "content", takes_records=True, validate=_require_record, better="higher", reads=("expected",)
    )
