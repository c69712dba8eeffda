"""`Session`: what the calls of one run share, such as its budget, and how a user's function is called within it."""

import asyncio
import contextlib
import dataclasses
import itertools
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError, RunStopped
from ..data._answer import as_reply
from ..data._as_check import copy_item, name_of
from ..data._reply import NoAnswer, NotRun, Reply
from ..replies._streams import read_to_its_end
from ..store._sqlite import Store
from ..utils.concurrency import call_sync_or_async
from ._call_limits import Budget, Throttle, backoff_s, why_not_run
from ._options import Options

if TYPE_CHECKING:
    from ._model_calls import ModelCalls

# asyncio has no type of error for a client that several event loops share.
_SHARED_BY_LOOPS = re.compile("(bound|attached) to a different (event )?loop|Event loop is closed")
_WRITE_ASYNC = (
    "It runs async code from a plain function, as agent.run_sync(...) and asyncio.run(...) do, and rows on other "
    "threads share its connections. Write `async def` and `return await agent.run(...)`."
)


@dataclasses.dataclass(slots=True)
class RowCosts:
    """What the calls for one row cost, and which came from the cache. An unknown amount is NaN."""

    session: "Session"
    run: str = ""
    repeat: int = 0
    spent: float = 0.0
    asked_live: bool = False
    costs: list[float] = dataclasses.field(default_factory=list)
    hits: list[tuple[str, Reply]] = dataclasses.field(default_factory=list)
    prompt_fields: tuple[str, ...] = ()  # the item's fields that the app's prompt uses, which a judge is told of
    of_the_user: float | None = None  # in a conversation, the part of `costs` that the user's side took
    failed_call: str = ""  # why the call that was to confirm its cached answer failed
    judged: dict[str, Any] = dataclasses.field(default_factory=dict)  # each verdict, by a hash of the judge's request
    judged_before: Mapping[str, Any] | None = None  # the same, from the run that this row's answer was saved with
    _before_grading: tuple[int, int] | None = None  # how many costs and hits the answer took

    def pay(self, cost: float | None) -> None:
        self.costs.append(math.nan if cost is None else cost)
        self.spent += self.costs[-1]

    def start_grading(self) -> None:
        self._before_grading = len(self.costs), len(self.hits)

    @property
    def is_grading(self) -> bool:
        return self._before_grading is not None

    @property
    def may_use_the_cache(self) -> bool:
        cache = self.session.options.cache
        return cache is True or (cache == "judges" and self.is_grading)

    def judge_cost(self, *, has_judges: bool) -> float | None:
        """Return what evaluating the answer cost, or None where the run pays for no such thing."""
        costs = self.costs[self._before_grading[0] :] if self._before_grading else []
        if self.of_the_user is not None:
            costs.append(self.of_the_user)
        return sum(costs) if costs or has_judges else None

    @property
    def judge_cache_age_s(self) -> float | None:
        hits = self.hits[self._before_grading[1] :] if self._before_grading else []
        return max((reply.cache_age_s or 0 for _, reply in hits), default=None)

    @property
    def used_a_retired_version(self) -> bool:
        models = self.session.models
        return any(models and models.cache.is_retired(scope, reply.served_model) for scope, reply in self.hits)


current_row: ContextVar[RowCosts] = ContextVar("current_row")


async def ask_function(function: Callable[..., Any], *args: Any, question: object = None) -> Reply:
    """Call a user's function in place of a model, with the timeout, budget and accounts of the run in progress."""
    if not (row := current_row.get(None)):
        return as_reply(await read_to_its_end(await call_sync_or_async(function, *args)), question)
    return await row.session.ask_app(name_of(function), function, args, question, row)


def _shares_a_client_between_loops(error: BaseException | None) -> bool:
    for _ in range(20):  # a framework wraps the cause, and a chain of causes may be a circle
        if isinstance(error, RuntimeError) and _SHARED_BY_LOOPS.search(str(error)):
            return True
        error = error and (error.__cause__ or error.__context__)
    return False


class Session:
    def __init__(self, options: Options, store: Store) -> None:
        self.options, self.store = options, store
        self.budget = Budget(options.max_cost) if options.max_cost else None
        self.stop: EvalkitError | None = None  # why no more calls are started
        self.notes: list[str] = []  # what the user must be warned of
        self.models: ModelCalls | None = None  # made for the first call to a model
        self.judges: dict[int, str] = {}  # who each judge is, by the id of its Model or function
        self._stopping = asyncio.Event()
        self._throttles: dict[str, Throttle] = {}

    def throttle(self, scope: str, *, serial: bool = False) -> Throttle:
        if scope not in self._throttles:
            at_once = 1 if serial and self.options.concurrency is None else self.options.workers
            self._throttles[scope] = Throttle(at_once, self.options.requests_per_minute)
        return self._throttles[scope]

    def halt(self, reason: EvalkitError) -> None:
        """Start no more calls. Those in flight are paid for, so they finish and are kept."""
        self.stop = self.stop or reason
        self._stopping.set()

    async def pause(self, seconds: float) -> None:
        """Wait before a call, and give the call up if the run is stopping."""
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds)
        if self.stop:
            raise NotRun(why_not_run(self.stop))

    async def call_function(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a user's sync or async function, and read any stream that it gives, within the run's timeout."""
        try:
            async with asyncio.timeout(self.options.timeout) as limit:
                return await read_to_its_end(await call_sync_or_async(function, *args, executor=self.options.executor))
        except TimeoutError:
            if limit.expired():
                raise EvalkitError(f"Timed out after {self.options.timeout:g} s.") from None
            raise

    async def ask_app(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], question: object, row: RowCosts
    ) -> Reply:
        """Call a user's function within the budget, which counts the cost that its replies report."""
        try:
            reserved = await self.budget.reserve(name, 0, 0, capped=False) if self.budget else None
        except NotRun as reason:
            self.halt(reason)
            raise
        reply = None
        try:
            await self.pause(0)
            retries = self.options.retries or 0  # a function may have side effects, so none unless the user says so
            for attempt in itertools.count(1):
                started = time.perf_counter()
                try:  # a call that may be made again gets a copy, since it may change what it is given
                    result = await self.call_function(function, *(map(copy_item, args) if retries else args))
                    break
                except Exception as error:
                    if attempt > retries or _shares_a_client_between_loops(error):
                        raise
                await self.pause(max(backoff_s(attempt), self.throttle(name).delay_s()))
            latency_s = time.perf_counter() - started
            reply = as_reply(result, question)
            reply.latency_s = latency_s if reply.latency_s is None else reply.latency_s
            return reply
        except NoAnswer as error:
            reply = error.reply  # it was cut off or refused, but still billed
            raise
        except Exception as error:
            if _shares_a_client_between_loops(error):
                self.halt(RunStopped(f"{name} stopped the run. {_WRITE_ASYNC}"))
            raise
        finally:
            if reply and reply.cost is not None:
                row.pay(reply.cost)
            if self.budget and reserved:
                self.budget.settle(reserved, (reply.cost or 0.0) if reply else None)

    async def aclose(self) -> None:
        if self.models:
            await self.models.aclose()
