"""Build values from YAML within limits, by the caller's rule for scalars, and write items as YAML."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from ...errors import EvalkitError, shorten
from ._json_files import MAX_DEPTH, TOO_DEEP, require_shallow, unique_keys

Keys = tuple[str | None, ...]  # what leads to a value, with None for a place in a list
Scalar = Callable[[Any, Keys], Any]  # reads a parser event, which has `value`, `style` and `tag`
Pairs = Callable[[list[tuple[str, Any]]], dict[str, Any]]
MAX_ALIASED = 50_000_000  # characters that aliases may repeat, a value counting as at least ten
STANDARD_TAG = "tag:yaml.org,2002:"
_HALF_A_PAIR = re.compile(r"\\u[dD][89a-fA-F]")
_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_TYPED_TEXT = frozenset(("question", "input", "must", "must_not", "expected", "expected_output", "rubric", "answer"))
_CUT_OFF = re.compile(r"(?<=\d),\d{3}(?!\d)|[ \t]+#[^\s#]+")


def yaml_values(
    text: str, place: object, scalar: Scalar | None = None, *, mapping: Pairs = unique_keys, odd_key: str | None = None
) -> list[tuple[int, Any]]:
    """Parse each document, and give it with its line.

    Scalars stay as typed unless `scalar` reads them. A key that is a list or a mapping is refused, or called `odd_key`.
    """
    loader = _PairJoiningLoader if _HALF_A_PAIR.search(text) else getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    events: Iterator[Any] = yaml.parse(text, loader)
    builder = _Builder(events, scalar or functools.partial(_as_typed, text), mapping, odd_key)
    try:
        starts: Iterator[Any] = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        values = [(event.start_mark.line + 1, builder.build(next(events), ())) for event in starts]
        if builder.aliased:  # an alias can nest what was shallow where it was written
            require_shallow([value for _, value in values])
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else builder.line
        raise EvalkitError(
            f"{place}, line {line}: this is not valid YAML ({error.problem}). Use plain spaces, with no tabs, no-break "
            "or full-width ones, and put quotes around text that starts with a sign."
        ) from None
    except (ValueError, yaml.YAMLError) as error:
        raise EvalkitError(f"{place}, line {builder.line}: {error}.") from None
    return values


class _PairJoiningLoader(yaml.BaseLoader):
    """The C parser refuses an emoji that is written as two escapes, as JSON writers do."""

    def scan_flow_scalar(self, style: str) -> Any:
        token = super().scan_flow_scalar(style)
        token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return token


class _Builder:
    """Values from parser events. A loader would read `no` as False, drop a repeated key and follow any alias."""

    def __init__(self, events: Iterator[Any], scalar: Scalar, mapping: Pairs, odd_key: str | None) -> None:
        self._events, self._scalar, self._pairs, self._odd_key = events, scalar, mapping, odd_key
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size, self.aliased, self.line = 0, 0, 1

    def build(self, event: Any, keys: Keys) -> Any:
        self.line, kind, before = event.start_mark.line + 1, type(event), self._size
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor)
        if len(keys) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if event.tag and event.tag != "!" and not event.tag.startswith(STANDARD_TAG):
            raise _unread_tag(event)
        self._size += 10
        if kind is yaml.ScalarEvent:
            self._size += len(event.value)
            value = self._scalar(event, keys)
        else:
            value = self._list(keys) if kind is yaml.SequenceStartEvent else self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise ValueError(f"the alias *{anchor} names nothing above it, or holds itself")
        value, size = self._anchors[anchor]
        self._size, self.aliased = self._size + size, self.aliased + size
        if self.aliased > MAX_ALIASED:
            raise ValueError(f"aliases repeat more than the limit of {MAX_ALIASED:,} characters")
        return value

    def _list(self, keys: Keys) -> list[Any]:
        values, inner = [], (*keys, None)
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            values.append(self.build(event, inner))
        return values

    def _mapping(self, keys: Keys) -> dict[str, Any]:
        pairs, merged = [], dict[str, Any]()
        while type(event := next(self._events)) is not yaml.MappingEndEvent:
            key = event.value if type(event) is yaml.ScalarEvent and not event.anchor else self._key(event, keys)
            self._size += len(key)
            value = self.build(next(self._events), (*keys, key))
            if key != "<<" or getattr(event, "style", None):
                pairs.append((key, value))
                continue
            for defaults in value if isinstance(value, list) else [value]:
                if not isinstance(defaults, dict):
                    raise ValueError("<< takes a mapping, or a list of them")
                merged = defaults | merged
        return merged | self._pairs(pairs)

    def _key(self, event: Any, keys: Keys) -> str:
        if not isinstance(key := self.build(event, (*keys, None)), list | dict):
            return str(key)
        if self._odd_key is None:
            raise ValueError("a key must be text. Put quotes around text that starts with { or [")
        return self._odd_key


def _unread_tag(event: Any) -> ValueError:
    return ValueError(f"the tag {event.tag} is not read. If it is text, put it in quotes")


def _as_typed(source: str, event: Any, keys: Keys) -> Any:
    """Read a scalar as text, unless it is a rule's option or a value that would be written back the same."""
    text = event.value
    if event.tag not in (None, "!", STANDARD_TAG + "str"):
        raise _unread_tag(event)
    if event.style or event.tag:
        return text
    if rest := _CUT_OFF.match(source, event.end_mark.index):
        raise ValueError(
            f"{shorten(text, 60)}{rest[0]} would be cut in two. Put it in quotes, or a space after the , or #"
        )
    in_mapping = bool(keys and keys[-1] is not None)
    if in_mapping and text in ("", "~", "null"):
        return None
    if not _LITERAL.fullmatch(text):
        return text
    value = json.loads(text.lower())
    if "checks" in keys and in_mapping:
        return value
    return value if json.dumps(value) == text and _TYPED_TEXT.isdisjoint(keys) else text


def yaml_text(items: list[Any]) -> str:
    """Write items so that `yaml_values` reads them back the same."""

    class Dumper(yaml.SafeDumper):  # the C one would write emoji as escapes
        def represent_str(self, data: str) -> yaml.ScalarNode:
            style = '"' if _LITERAL.fullmatch(data) or "\x85" in data else "|" if "\n" in data else None
            return self.represent_scalar(STANDARD_TAG + "str", data, style)

    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump(items, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=10**6)
