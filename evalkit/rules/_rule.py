"""Make a rule from its arguments, whether Python or an eval-set file gives them."""

import contextlib
import dataclasses
import functools
import inspect
import json
import math
import numbers
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ParamSpec

from .. import rules
from ..engine.data._answer import as_answer, why_an_error
from ..engine.data._as_check import Check, CheckFunction, Item, Outcome, as_check
from ..engine.data._item import question_text
from ..engine.data._reply import why_not_words
from ..engine.files._headers import is_reference, normalize_header
from ..engine.utils.json_data import to_json
from ..engine.utils.validate import as_flag, closest_name, require_between
from ..errors import EvalkitError, join_limited, shorten

Arguments = ParamSpec("Arguments")
Texts = str | Sequence[str]
_MAY_BE_EXPECTED = ("target", "gold", "correct", "best", "solution", "label", "answer", "answers", "回答", "答え")


@dataclasses.dataclass(frozen=True, repr=False)
class Rule(Check):
    """A check that `from_data` can build again from `spec`, its entry in an eval-set file."""

    spec: object = dataclasses.field(default=None, compare=False)

    def __call__(self, answer: object, item: Item | None = None) -> Any:
        item = item or {}
        if self.validate:
            self.validate(item)
        text = as_answer(answer, item.get("question"))
        if why := why_an_error(text, item) or (self._reads_words and why_not_words(text)):
            return Outcome(error=why)
        return self.function(text, item)

    def __reduce__(self) -> tuple[Any, ...]:  # a closure cannot be pickled, so another process builds it afresh
        return _rebuilt, (self.spec, self.name, self.layer)

    def __repr__(self) -> str:
        return f"<rule {self.settings}>"


def _rebuilt(spec: object, name: str, layer: str) -> Check:
    return as_check(from_data(spec), name=name, layer=layer)


def make_rule(function: CheckFunction, layer: str, *, takes_records: bool = False, **traits: Any) -> Check:
    """Wrap a factory's grading function. `rule` fills in the name and the settings.

    A record is an error for it, unless it says that it `takes_records` or is a safety rule, which reads all of one.
    """
    return Rule(function, "", layer, _inline=True, _reads_words=not takes_records and layer != "safety", **traits)


def rule(factory: Callable[Arguments, Check]) -> Callable[Arguments, Check]:
    """Read each argument as its annotation says, since a file may give "50" for 50."""
    name, signature = factory.__name__, inspect.signature(factory)

    @functools.wraps(factory)
    def build(*args: Arguments.args, **options: Arguments.kwargs) -> Check:
        try:
            for option in options:
                require_known(option, signature.parameters, "argument")
            try:
                bound = signature.bind(*args, **options)
            except TypeError as error:
                takes, purpose = (
                    join_limited(signature.parameters) or "no arguments",
                    str(factory.__doc__).splitlines()[0],
                )
                raise EvalkitError(f"{error}. It takes {takes}. It checks this: {purpose}") from None
            given = {key: _read(value, signature.parameters[key]) for key, value in bound.arguments.items()}
            check = factory(**given)  # type: ignore[call-arg]
        except EvalkitError as error:
            raise EvalkitError(f"Rule {name}: {error}") from None
        changed = {key: value for key, value in given.items() if value != signature.parameters[key].default}
        described = {key: _describe(value) for key, value in changed.items()}
        return dataclasses.replace(
            check, name=name, settings=check.settings or to_json({name: described}), spec={name: changed}
        )  # type: ignore[call-arg]

    return build


def _describe(value: Any) -> Any:
    """Stand a Pydantic model's schema in for it, so that `compare` notices when the model changes."""
    return value.model_json_schema() if hasattr(value, "model_json_schema") else value


def from_data(spec: object) -> Check:
    """Build the rule that one entry of an item's `checks` names: "json", {"regex": "x"} or {"length": {...}}."""
    if isinstance(spec, str):
        spec = {spec.strip(): None}
    if not isinstance(spec, Mapping) or len(spec) != 1:
        raise EvalkitError(
            f'{shorten(repr(spec), 80)} is not a rule. Write a name, or one name with its arguments: {{"length": '
            '{"max_words": 50}}. Each rule is an entry of its own.'
        )
    [(name, value)] = spec.items()
    require_known(name, [known for known in dir(rules) if known != "from_data"], "rule")
    factory: Callable[..., Check] = getattr(rules, name)
    if isinstance(value, Mapping):
        return factory(**{str(key): option for key, option in value.items()})
    needs_nothing = all(one.default is not one.empty for one in inspect.signature(factory).parameters.values())
    switch = str(value).lower() if needs_nothing else ""
    if switch == "false":
        raise EvalkitError(f"a rule cannot be switched off. Take {name} out of 'checks'.")
    return factory() if value in (None, "") or switch == "true" else factory(value)


def require_known(name: object, known: Collection[str], noun: str) -> None:
    if name not in known:
        nearest = closest_name(str(name).lower(), known)
        hint = f" Did you mean {nearest!r}?" if nearest else ""
        choices = f"The {noun}s are {join_limited(known, 30)}." if known else "It takes none."
        raise EvalkitError(f"there is no {noun} {shorten(repr(name), 60)}.{hint} {choices}")


def _read(value: Any, parameter: inspect.Parameter) -> Any:
    if value is None and parameter.default is None:
        return None
    for kind, reader in ((bool, as_flag), (float, _amount), (str, _text), (Texts, _texts)):
        if parameter.annotation in (kind, kind | None):
            return reader(value, parameter.name)
    return value


def _amount(value: Any, name: str) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        value = str(value) if isinstance(value, bool) else float(value)
    require_between(0, math.inf, integer=False, **{name: value})
    return float(value)


def _text(value: object, name: str) -> str:
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter in "aimsx" if value.flags & re.RegexFlag[letter.upper()])
        return f"(?{flags}){value.pattern}" if flags else str(value.pattern)
    if not isinstance(value, str | numbers.Real) or value == "":
        raise EvalkitError(f"{name} must hold text, not {shorten(repr(value), 60)}.")
    return str(value)


def _texts(value: object, name: str) -> tuple[str, ...]:
    entries = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    in_order = sorted(entries, key=str) if isinstance(entries, set) else entries
    return tuple(_text(entry, name) for entry in in_order)


def require_expected(item: Item) -> None:
    """Refuse an item with no `expected`, and name the column that probably holds it."""
    if "expected" not in item:
        raise EvalkitError(
            f"a rule compares the answer with 'expected', which this item lacks. {mapping_advice(item)}"
            "Add it, or if there is no right answer, leave the item out."
        )


def mapping_advice(item: Item) -> str:
    """Offer to map the column that probably holds the right answer, if the item has one."""
    spelt = {normalize_header(key): key for key in item}
    keys = [*filter(is_reference, item), *(spelt[name] for name in _MAY_BE_EXPECTED if name in spelt)]
    if not keys or "expected" in item:
        return ""
    return (
        f"If {keys[0]!r} holds the right answer, load the set with columns={{{keys[0]!r}: 'expected'}} "
        f'(--columns "{keys[0]}=expected"). '
    )


def expected_of(item: Item) -> Any:
    """Read `expected` as a plain JSON value, though it be an array, a Pydantic model or the text of a JSON object."""
    expected = item["expected"]
    if type(expected) is list and set(map(type, expected)) == {str}:  # only saves time
        return expected
    if not isinstance(expected, str):
        return json.loads(expected.model_dump_json() if hasattr(expected, "model_dump_json") else to_json(expected))
    if expected.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(expected)
    return expected


def last_question(item: Item) -> str:
    """Return what the user asked last: the question, or the last of the user's turns in a conversation."""
    asked = item.get("question")
    turns = [turn["content"] for turn in asked if turn["role"] == "user"] if isinstance(asked, list) else []
    return str(turns[-1]) if turns else question_text(item)


def quoted(text: object, most: int = 60) -> str:
    """Quote a piece of an answer, short enough for a reason."""
    return '"' + shorten(" ".join(str(text)[: 4 * most].split()), most) + '"'
