"""The assertions that only look at text or numbers. Each is built from its value, and says whether it holds and why."""

import csv
import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ...errors import EvalkitError, shorten
from .. import js
from .._lenient_parsing import objects_in, parse_yaml
from .draft_7 import validator_of

# From the output's text and the provider's response, to whether it holds and what was expected.
Matcher = Callable[[str, Mapping[str, Any]], tuple[bool, str]]
REGEX_LIMIT_S = 1
_WORD = re.compile(f"[^{js.SPACES}]+")


def comma_separated(text: str) -> list[str]:
    cells = next(csv.reader([text.replace("\n", "\0")], skipinitialspace=True), [])
    return [phrase for cell in cells if (phrase := cell.replace("\0", "\n").strip())]


def _quoted(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 120)


def _text(value: Any) -> str:
    if not value or not isinstance(value, str):
        raise EvalkitError("it needs text as its value; put a number in quotes")
    return value


def _equals(value: Any, threshold: Any) -> Matcher:
    said = f"equal {_quoted(None if value is js.UNDEFINED else value)}"
    if isinstance(value, dict | list):
        return lambda text, _: (js.same(js.parse(text), value), said)
    wanted = js.as_string(value)
    return lambda text, _: (text == wanted, said)


def _contains(value: Any, threshold: Any, *, fold: Callable[[str], str] = str, mode: str = "") -> Matcher:
    if not mode:
        phrases = [js.as_string(value) if js.is_number(value) else _text(value)]
    else:
        phrases = list(map(js.as_string, value)) if isinstance(value, list) else comma_separated(_text(value))
    said = f"contain {mode} of {_quoted(phrases)}" if mode else f"contain {_quoted(phrases[0])}"
    enough = any if mode == "any" else all
    return lambda text, _: (enough(map(fold(text).__contains__, map(fold, phrases))), said)


def _starts_with(value: Any, threshold: Any) -> Matcher:
    start = _text(value)
    return lambda text, _: (text.startswith(start), f"start with {_quoted(start)}")


def _regex(value: Any, threshold: Any) -> Matcher:
    js.require_engine()  # the pattern is JavaScript's
    pattern = _text(value)
    search = f"text => RegExp({json.dumps(pattern)}).test(text)"
    return lambda text, _: (js.call(search, text, limit_s=REGEX_LIMIT_S), f"match /{shorten(pattern)}/")


def _levenshtein(value: Any, threshold: Any) -> Matcher:
    from rapidfuzz.distance import Levenshtein

    def units(text: str) -> list[int]:
        return memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H").tolist()

    wanted, most = units("" if value == "" else _text(value)), 5 if threshold is None else threshold

    def match(text: str, _: object) -> tuple[bool, str]:
        distance = Levenshtein.distance(units(text), wanted, score_cutoff=int(min(max(0, most), 1e9)))
        return distance <= most, f"be within {most:g} edits of {_quoted(value)}"

    return match


def _word_count(value: Any, threshold: Any) -> Matcher:
    exact = js.parse(value) if isinstance(value, str) else value
    limits = value if isinstance(value, dict) else {"min": exact, "max": exact}
    least, most = limits.get("min", 0), limits.get("max", 1e15)
    if not (limits.keys() & {"min", "max"} and js.is_number(least) and js.is_number(most) and 0 <= least <= most):
        raise EvalkitError("its value must be a number, or have a min and a max in that order")

    def match(text: str, _: object) -> tuple[bool, str]:
        words = len(_WORD.findall(text))
        return least <= words <= most, f"have {_quoted(value)} words (it has {words})"

    return match


def _at_most(value: Any, threshold: Any, *, field: str, unit: str) -> Matcher:
    if threshold is None:
        raise EvalkitError(f"it needs a threshold, in {unit}")

    def match(_: str, response: Mapping[str, Any]) -> tuple[bool, str]:
        if not js.is_number(amount := response.get(field)):
            raise EvalkitError(
                f"The provider reports no {field}. For a model, set inputCost and outputCost in its config."
            )
        return amount <= threshold, f"take at most {threshold:g} {unit} (it took {amount:g})"

    return match


def _json(value: Any, threshold: Any, *, alone: bool) -> Matcher:
    schema = parse_yaml(value, "the schema") if isinstance(value, str) else value
    problems_of = validator_of(json.dumps(schema)) if schema else lambda _: []
    said = "be JSON" if alone else "contain a JSON object"

    def match(text: str, _: object) -> tuple[bool, str]:
        problems = []
        for found in [js.parse(text)] if alone else objects_in(text):
            if found is not js.UNDEFINED and not (problems := problems_of(found)):
                return True, f"{said} that fits the schema" if schema else said
        return False, f"{said} that fits the schema ({'; '.join(problems)})" if problems else said

    return match


MATCHERS: dict[str, Callable[[Any, Any], Matcher]] = {
    "equals": _equals,
    "contains": _contains,
    "contains-all": partial(_contains, mode="all"),
    "contains-any": partial(_contains, mode="any"),
    "icontains": partial(_contains, fold=str.lower),
    "icontains-all": partial(_contains, fold=str.lower, mode="all"),
    "icontains-any": partial(_contains, fold=str.lower, mode="any"),
    "starts-with": _starts_with,
    "regex": _regex,
    "is-json": partial(_json, alone=True),
    "contains-json": partial(_json, alone=False),
    "levenshtein": _levenshtein,
    "word-count": _word_count,
    "cost": partial(_at_most, field="cost", unit="dollars"),
    "latency": partial(_at_most, field="latencyMs", unit="ms"),
}
