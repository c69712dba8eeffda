"""What a check is, what it returns, and how an item's outcomes become the cells of its row."""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import math
import numbers
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import CodeType
from typing import Any, Literal

from ...errors import EvalkitError, shorten
from ..utils import secrets

Item = dict[str, Any]
CheckFunction = Callable[[str, Item], Any]
LAYERS = ("format", "safety", "content", "quality")
UNGRADED = "ungraded: nothing checks this item"
Direction = Literal["higher", "lower"]
_BETWEEN_CHECKS, _BETWEEN_PHRASES = ", ", " | "
_SEVERITY = {None: 0, "pass": 1, "skipped": 2, "fail": 3, "error": 4}  # a layer shows the worst of its checks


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
    applies: Callable[[Item], bool] | None = None  # None: to every item
    validate: Callable[[Item], None] | None = None  # raises EvalkitError for an item that it cannot grade
    validate_text_only: Callable[[Item], None] | None = None  # the same, for a source that reports no passages
    reads: tuple[str, ...] = ()  # the item's fields that it reads, beyond the question and the grading keys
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
    function: CheckFunction, *, name: str | None = None, layer: str | None = None, better: Direction | None = None
) -> Check:
    """Give a check another name or layer. A plain function has its own name and sits in `content`.

    `better` says whether a "higher" or a "lower" score is better, so that the gate can block one that got worse.
    """
    if better not in (None, "higher", "lower"):
        raise EvalkitError(f"better must be 'higher' or 'lower', not {better!r}.")
    if not callable(function):
        raise EvalkitError(f"A check must be a function (answer, item), not {shorten(repr(function))}.")
    if layer is not None and layer not in LAYERS:
        raise EvalkitError(f"There is no layer {layer!r}. Choose from {', '.join(LAYERS)}.")
    if not isinstance(function, Check):
        require_arguments(function, "answer", "item")
        own_name = name_of(function).replace("<lambda>", "check")
        function = Check(function, own_name, settings=code_of(function), reads=tuple(_strings_in(function)))
    return dataclasses.replace(
        function, name=name or function.name, layer=layer or function.layer, better=better or function.better
    )


def _strings_in(value: object) -> Iterator[str]:
    """Yield the strings that a function spells out or is bound to. Among them are the fields that it reads."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, functools.partial):
        yield from _strings_in((value.func, value.args, *value.keywords.values()))
    elif isinstance(value, tuple | CodeType):
        for inner in value if isinstance(value, tuple) else value.co_consts:
            yield from _strings_in(inner)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield from _strings_in((value.__code__, getattr(value, "__defaults__", None)))
        with contextlib.suppress(ValueError):
            yield from (one for one in inspect.getclosurevars(value).nonlocals.values() if isinstance(one, str))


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
    return [entry if type(entry) is str else copy_item(entry) for entry in value] if type(value) is list else value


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


def to_cells(checks: Sequence[Check], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return the graded cells of one row. Empty cells are left out."""
    cells: dict[str, Any] = {"ok": bool(checks)} if checks else {"ok": False, "reason": UNGRADED}
    for check, outcome in zip(checks, outcomes, strict=True):
        name, status = check.name, None
        _add_score(cells, name, outcome)
        if outcome is SKIPPED:
            status = "skipped"
        elif outcome.error:
            cells["ok"], status = False, "error"
            _append(cells, "error", f"{name}: {outcome.error}", "; ")
            _append(cells, "reason", f"{name} could not decide: {outcome.error}", "; ")
        elif outcome.ok is None:
            if outcome.score is not None:
                _append(cells, "measures", name, _BETWEEN_CHECKS)
        elif outcome.ok:
            status = "pass"
        else:
            cells["ok"], status = False, "fail"
            parts = [f"{name}_{key}" for key, part in outcome.parts.items() if not part] if outcome.parts else ()
            _append(cells, "failed", _BETWEEN_CHECKS.join((name, *parts)), _BETWEEN_CHECKS)
            _append(cells, "reason", outcome.reason or f"{name} failed", "; ")
            if outcome.missing:
                _append(cells, "missing", _BETWEEN_PHRASES.join(outcome.missing), _BETWEEN_PHRASES)
        if _SEVERITY[status] > _SEVERITY[cells.get(check.layer)]:
            cells[check.layer] = status
    return cells


def failed_checks(cell: str) -> list[str]:
    """List the names in a row's `failed` or `measures`."""
    return cell.split(_BETWEEN_CHECKS) if cell else []


def missing_phrases(cell: str) -> list[str]:
    """List the phrases in a row's `missing`."""
    return cell.split(_BETWEEN_PHRASES) if cell else []


def error_cells(checks: Sequence[Check], error: str) -> dict[str, Any]:
    """Return the graded cells of a row that has no answer to grade."""
    layers = {check.layer: "error" for check in checks}
    return {**to_cells(checks, [SKIPPED] * len(checks)), **layers, "ok": False, "error": error, "reason": error}


def _add_score(cells: dict[str, Any], name: str, outcome: Outcome) -> None:
    score = outcome.ok if outcome.score is None else outcome.score
    cells["score_" + name] = None if score is None or outcome.error else float(score)
    cells["why_" + name] = outcome.reason or outcome.error
    if outcome.parts:
        for part_name, part in outcome.parts.items():
            _add_score(cells, f"{name}_{part_name}", part)


def _append(cells: dict[str, Any], column: str, text: str, separator: str) -> None:
    cells[column] = f"{cells[column]}{separator}{text}" if column in cells else text
