"""What a check is, and what it returns."""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ...errors import EvalkitError, shorten
from ..utils import secrets
from ..utils.validate import require_one_of, require_type

Item = dict[str, Any]
CheckFunction = Callable[[str, Item], Any]
LAYERS = ("format", "safety", "content", "quality")
Direction = Literal["higher", "lower"]


class NeedsJudge(EvalkitError):
    """An item's `expected` is a sentence, and there is no judge to grade it."""


@dataclass(slots=True)
class Outcome:
    """What a check returns: whether the answer is `ok`, with a score and a reason if you wish.

    An Outcome with only a score is a measurement, and never fails. `error` says that the check could not decide.
    `parts` are named sub-results, each with columns of its own.
    """

    ok: bool | None = None
    _: KW_ONLY
    score: float | None = None
    reason: str = ""
    error: str = ""
    missing: Sequence[str] = ()
    parts: Mapping[str, "Outcome"] | None = None

    def __bool__(self) -> bool:
        """Be false for a failure or an error, so that checks can be joined with `and`."""
        return not self.error and (self.ok is None or bool(self.ok))


PASSED = Outcome(True)
SKIPPED = Outcome()


@dataclass(frozen=True, slots=True)
class Check:
    """A function `(answer, item)` with a name and a layer. Make one with `as_check`.

    The keyword fields are what the runner must know before any call. They are internal, and may change.
    """

    function: CheckFunction
    name: str
    layer: str = "content"
    _: KW_ONLY
    settings: str = ""  # what makes this check differ from another of its name, as text that is stable across runs
    version: str = ""  # given by the user, who thereby says that its stored verdicts stand
    is_users: bool = False  # its code is not the kit's, so it may read anything
    applies: Callable[[Item], bool] | None = None  # None: to every item
    validate: Callable[[Item], None] | None = None  # raises EvalkitError for an item that it cannot grade
    validate_text_only: Callable[[Item], None] | None = None  # the same, for a source that reports no passages
    validate_set: Callable[[Iterable[Item]], None] | None = None  # the same, for all the items of a run
    reads: tuple[str, ...] = ()  # the item's fields that one of the kit's checks reads. A user's check is watched.
    is_about_tools: bool = False  # it says how tool calls are graded, so `expected_tools` is not checked by default
    better: Direction | None = None  # which way its score, and each of its parts', is better
    despite_content: bool = False  # in the quality layer, it runs even where a content check failed
    _reads_words: bool = False  # it looks for something in the words, so a record is an error for it
    score_only: bool = False  # it never gives a verdict
    _inline: bool = False  # it neither waits nor runs users' code, so it needs no thread and no timeout
    models: tuple[Any, ...] = ()  # the Models that it asks, one entry for each call
    _alternatives: tuple["Check", ...] = ()  # the checks of an `any_of`, which are run in its place

    def __call__(self, answer: str, item: Item) -> Any:
        return self.function(answer, item)


def as_check(
    function: CheckFunction,
    *,
    name: str | None = None,
    layer: str | None = None,
    better: Direction | None = None,
    version: str | None = None,
) -> Check:
    """Give a check another name or layer. A plain function has its own name and sits in `content`.

    `better` says whether a "higher" or a "lower" score is better, so that the gate can block one that got worse.

    `challenge` grades a baseline's answers again with every check. Give a `version` to a check that costs money or looks
    at the outside world: its stored verdicts then stand until you change the version.
    """
    require_one_of(("higher", "lower", None), better=better)
    require_type(function, Callable, "A check must be a function (answer, item)")
    require_one_of((*LAYERS, None), layer=layer)
    if not isinstance(function, Check):
        require_arguments(function, "answer", "item")
        own_name = name_of(function).replace("<lambda>", "check")
        function = Check(function, own_name, settings=code_of(function), is_users=True)
    if version is not None:
        function = dataclasses.replace(function, version=str(version))
    return dataclasses.replace(
        function, name=name or function.name, layer=layer or function.layer, better=better or function.better
    )


def field_key(name: str) -> str:
    """Fold a field's name, so that "Hand-off" is `hand_off`."""
    return re.sub(r"[\W_]", "", name.casefold())


def name_of(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def require_arguments(function: Callable[..., Any], *names: str) -> None:
    try:
        with contextlib.suppress(ValueError):  # some built-ins have no signature
            inspect.signature(function).bind(*names)
    except TypeError as error:
        raise EvalkitError(
            f"{name_of(function)} must take ({', '.join(names)}): {error}. Change its parameters or, if it returns "
            "the function to use, call it first, as in rules.json()."
        ) from None


def code_of(function: Callable[..., Any]) -> str:
    if isinstance(function, functools.partial):
        bound = [*function.args, *function.keywords.values()]
        return code_of(function.func) + repr([value for value in bound if isinstance(value, str | int | float)])
    try:
        bound = list(inspect.getclosurevars(function).nonlocals.values())
        return inspect.getsource(function).strip() + repr([value for value in bound if isinstance(value, str | float)])
    except (OSError, TypeError, ValueError):
        return ""


def copy_item(value: Any) -> Any:
    """Copy an item for users' code, which may append to its history or pop its phrases. Other rows must not see that."""
    if type(value) is dict:
        return {key: entry if type(entry) is str else copy_item(entry) for key, entry in value.items()}
    return list(map(copy_item, value)) if type(value) is list else value


def digest(text: str, size: int = 6) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=size).hexdigest()


def as_outcome(result: object) -> Outcome:
    """Read a check's result strictly: text or None would otherwise pass or fail by accident."""
    if not isinstance(result, Outcome):
        if not _is_bool(result):
            return Outcome(
                error=(
                    f"returned {shorten(repr(result), 60)}; a check must return a bool or an Outcome, such as "
                    "Outcome(True, score=0.7)"
                )
            )
        return PASSED if result else Outcome(False)
    if result.ok is not None and not _is_bool(result.ok):
        return Outcome(error=f"Outcome's ok must be a bool, not {result.ok!r}; give a number as score=")
    if result.score is not None and not (isinstance(result.score, numbers.Real) and math.isfinite(result.score)):
        return Outcome(error=f"Outcome's score must be a finite number, not {result.score!r}")
    if result.error or not isinstance(result.missing, list | tuple) or not all(type(m) is str for m in result.missing):
        missing = [result.missing] if isinstance(result.missing, str) else list(map(str, result.missing or ()))
        return dataclasses.replace(result, error=secrets.redact(str(result.error or "")), missing=missing)
    return result


def _is_bool(value: object) -> bool:
    return isinstance(value, bool) or (getattr(value, "dtype", None) == "bool" and getattr(value, "ndim", 1) == 0)
