"""The options that `run_eval`, `run_matrix`, `dry_run` and `challenge` share."""

import inspect
import numbers
import types
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, TypeVar, get_args

from ...errors import EvalkitError
from ..utils.validate import closest_name, require_at_most, require_between, require_one_of, require_type

if TYPE_CHECKING:
    from ...judging._prompt import JudgeModel

USUAL_CONCURRENCY = 16
MAX_CONCURRENCY = 4096
MAX_ROWS = 10_000_000
FLEX_TIMEOUT_S = 900  # a call on a provider's flex tier waits until there is room for it

CacheUse = bool | Literal["refresh", "judges"]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class OptionsButCache(TypedDict, total=False):
    """Each option, as `Annotated[its type, its default]`. `run_eval` says what they mean."""

    judge: Annotated["JudgeModel | None", None]
    repeats: Annotated[int, 1]
    concurrency: Annotated[int | None, None]
    resume: Annotated[bool, False]
    timeout: Annotated[float | None, 300]
    retries: Annotated[int | None, None]
    requests_per_minute: Annotated[float | None, None]
    max_cost: Annotated[float | None, None]
    executor: Annotated[Executor | None, None]
    metadata: Annotated[Mapping[str, Any] | None, None]
    progress: Annotated[bool, True]
    history: Annotated[bool, True]
    allow_ungraded: Annotated[bool | Literal["strict"], False]


class RunOptions(OptionsButCache, total=False):
    cache: Annotated[CacheUse, True]  # `challenge` has another default


_PARAMETERS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=get_args(hint)[0], default=get_args(hint)[1])
    for name, hint in RunOptions.__annotations__.items()
]


def shows_options(function: _Function) -> _Function:
    """Spell out a function's `**options` in its signature, for `help` and a notebook's Shift+Tab."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    options = [option for option in _PARAMETERS if option.name not in signature.parameters]
    function.__signature__ = signature.replace(parameters=[*own, *options])  # type: ignore[attr-defined]
    return function


class Options(types.SimpleNamespace):
    """The `RunOptions` of one run, checked and with the defaults filled in."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**{option.name: option.default for option in _PARAMETERS} | given)
        self.flex_timeout = given.get("flex_timeout", given.get("timeout", FLEX_TIMEOUT_S))  # a copy keeps its own
        require_between(1, 10_000, integer=True, repeats=self.repeats)
        if self.concurrency is not None:
            require_between(1, MAX_CONCURRENCY, integer=True, concurrency=self.concurrency)
        if self.retries is not None:
            require_between(0, 100, integer=True, retries=self.retries)
        for name in ("timeout", "requests_per_minute", "max_cost"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, numbers.Real) and float(value) > 0):
                raise EvalkitError(f"{name} must be a number above 0, or None, not {value!r}.")
        require_one_of((True, False, "refresh", "judges"), cache=self.cache)
        require_type(
            self.executor, Executor | None, "executor must be an Executor, such as Dask's client.get_executor()"
        )
        require_type(self.metadata, Mapping | None, "metadata must be a dict")

    @property
    def workers(self) -> int:
        return USUAL_CONCURRENCY if self.concurrency is None else int(self.concurrency)


def require_room(rows: int) -> None:
    require_at_most(rows, MAX_ROWS, "rows for one run", "Lower the repeats, or split the set.")


def read_options(caller: str = "run_eval", /, **given: Any) -> Options:
    """Check the options that were given to the public function named `caller`."""
    for name in given.keys() - RunOptions.__optional_keys__:
        meant = closest_name(name, [*RunOptions.__annotations__, "checks", "name"])
        advice = f"Did you mean {meant}?" if meant else f"Its options are {', '.join(RunOptions.__annotations__)}."
        raise EvalkitError(f"{caller} has no option {name!r}. {advice}")
    return Options(**given)
