"""Parse YAML 1.2, and find the JSON objects in a model's text as leniently as promptfoo does."""

import contextlib
import datetime
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ..engine.files._json_files import unique_keys
from ..engine.files._yaml import STANDARD_TAG, Keys, Pairs, yaml_values
from ..engine.utils.json_data import STRICT_JSON, json_objects_in
from ..engine.utils.validate import require_at_most
from ..errors import EvalkitError

MAX_REPEATED = 1_000_000  # values that $ref may add to a file
MAX_FALSE_STARTS = 1000
_WORDS: dict[str, Any] = {"": None, "~": None, ".nan": math.nan, ".NaN": math.nan, ".NAN": math.nan} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False, ".inf": math.inf, "-.inf": -math.inf}.items()
    for spelling in (word, word.title(), word.upper())
}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)?)?", re.ASCII)
_NUMBER = re.compile(
    r"([-+]?\d{1,300})|(0x[\da-fA-F]+|0o[0-7]+)|[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?",
    re.ASCII,
)
# The parser takes these for line breaks, as YAML 1.1 did, so private characters stand in for them.
_BREAKS, _STAND_INS = "\x85\u2028\u2029", "\U0010fff0\U0010fff1\U0010fff2"
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*+"|'[^'\n]*+')|(?<!:)//[^\n]*""")


class Timestamp(str):
    """An unquoted date, as JavaScript would write it in JSON."""


def _scalar(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return int(text) if number[1] else int(text, 0) if number[2] else float(text)
    if _TIMESTAMP.fullmatch(text):
        with contextlib.suppress(ValueError, OverflowError):
            time = datetime.datetime.fromisoformat(text)
            in_utc = time.replace(tzinfo=None) - (time.utcoffset() or datetime.timedelta())
            return Timestamp(in_utc.isoformat(timespec="milliseconds") + "Z")
    return _WORDS.get(text, text)


def parse_yaml(text: str, place: object, mapping: Pairs = unique_keys) -> Any:
    if masked := any(character in text for character in _BREAKS):
        text = text.translate(str.maketrans(_BREAKS, _STAND_INS))

    def scalar(event: Any, keys: Keys) -> Any:
        written = event.value.translate(str.maketrans(_STAND_INS, _BREAKS)) if masked else event.value
        is_text = event.tag in ("!", STANDARD_TAG + "str") or (event.style and not event.tag)
        return written if is_text else _scalar(written)

    documents = yaml_values(text, place, scalar, mapping=mapping, odd_key="[object Object]")
    if len(documents) > 1:
        raise EvalkitError(f"{place}, line {documents[1][0]}: this is not valid YAML (a second document starts).")
    return documents[0][1] if documents else None


def objects_in(text: str, mapping: Pairs = dict) -> Iterator[dict[str, Any]]:
    """Find each outermost object. Bare keys, single quotes, comments and missing closing braces are forgiven."""
    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_constant=STRICT_JSON.parse_constant)
    ends, unclosed = {}, []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            unclosed.append(brace.start())
        elif unclosed:
            ends[unclosed.pop()] = brace.end()
    missing = {start: len(unclosed) - index for index, start in enumerate(unclosed)}
    false_starts = itertools.count(1)

    def repair(start: int) -> tuple[Any, int] | None:
        require_at_most(next(false_starts), MAX_FALSE_STARTS, "braces that open no JSON")
        end = ends.get(start, len(text))
        loose = _STRING_OR_COMMENT.sub(r"\1", text[start:end]) + "}" * missing.get(start, 0)
        try:
            return (parse_yaml(loose, "", mapping), end) if start < len(text) - 1 else None
        except EvalkitError:
            return None

    return (found for found, _, _ in json_objects_in(text, decoder, repair))
