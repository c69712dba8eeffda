"""Ask a model on behalf of a run: the cache first, then attempts within the run's limits."""

import asyncio
import contextlib
import dataclasses
import random
import re
import time
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from ...errors import EvalkitError, RunStopped, plural
from ..data._answer import as_reply, usage_of
from ..data._as_check import name_of
from ..data._images import images_of, without_images
from ..data._reply import NoAnswer, NotRun, Reply
from ..models._client import CallError, Messages, Schema
from ..models._model import Model
from ..replies._streams import read_to_its_end
from ..store._cache import Cache
from ..store._sqlite import Store
from ..utils import secrets
from ..utils.concurrency import call_sync_or_async
from ._call_limits import Budget, Reservation, Throttle, why_not_run
from ._connection import ModelConnection
from ._options import Options

MAX_WAIT_S = 120
FIRST_BACKOFF_S = 0.5
# asyncio has no type of error for a client that several event loops share.
_SHARED_BY_LOOPS = re.compile("(bound|attached) to a different (event )?loop|Event loop is closed")
_WRITE_ASYNC = (
    "It runs async code from a plain function, as agent.run_sync(...) and asyncio.run(...) do, and rows on other "
    "threads share its connections. Write `async def` and `return await agent.run(...)`."
)
_IMAGE_TOKENS = 1500  # a guess, as each model counts them in its own way
_LONG_REPLY_TOKENS = 16_000  # what the budget allows for in each call in flight, when the model has no token limit


@dataclasses.dataclass(frozen=True, slots=True)
class Request:
    model: Model
    messages: Messages
    schema: Schema | None = None
    accept: Callable[[str], object] | None = None
    to_send_back: bool = False  # the reply will be a turn of the next request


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
    _before_grading: tuple[int, int] | None = None  # how many costs and hits the answer took

    def pay(self, cost: float | None) -> None:
        self.costs.append(_or_nan(cost))
        self.spent += self.costs[-1]

    def start_grading(self) -> None:
        self._before_grading = len(self.costs), len(self.hits)

    @property
    def is_grading(self) -> bool:
        return self._before_grading is not None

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
        return any(self.session.cache.is_retired(scope, reply.served_model) for scope, reply in self.hits)


current_row: ContextVar[RowCosts] = ContextVar("current_row")


def require_ready(model: Model, max_cost: float | None) -> None:
    """Refuse a model that has no key, or no price to keep the budget by."""
    model.require_key()
    if max_cost and not model.price_for(1, model.endpoint()):
        raise EvalkitError(f"max_cost needs a price for {model.label}. Pass price={{'input': …, 'output': …}}.")


async def ask(
    model: Model,
    messages: Messages,
    *,
    schema: Schema | None = None,
    accept: Callable[[str], object] | None = None,
    to_send_back: bool = False,
) -> Reply:
    """Call a model from an async check or source, with the cache, limits and accounts of the run in progress.

    `schema` asks for structured output where the model has it. If `accept` raises on the text, nothing is cached.
    """
    request = Request(model, messages, schema, accept, to_send_back)
    if row := current_row.get(None):
        return await row.session.ask(request, row)
    model.require_key()
    with contextlib.closing(Store()) as store:
        store.require()
        async with contextlib.aclosing(Session(Options(), store)) as session:
            reply = await session.ask(request, RowCosts(session))
    for note in session.notes:
        warnings.warn(note, stacklevel=2)
    return reply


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
    """The state that all the calls of one run share."""

    def __init__(self, options: Options, store: Store) -> None:
        self.options, self.cache = options, Cache(store)
        self.budget = Budget(options.max_cost) if options.max_cost else None
        self.stop: EvalkitError | None = None
        self.notes: list[str] = []  # what the user must be warned of
        self._stopping, self._checking_version = asyncio.Event(), asyncio.Lock()
        self._connections: dict[Model, ModelConnection] = {}
        self._throttles: dict[str, Throttle] = {}
        self._in_flight: dict[str, asyncio.Event] = {}
        self._versions_checked: set[str] = set()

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

    async def ask(self, request: Request, row: RowCosts) -> Reply:
        model = request.model
        connection = self._connections.get(model) or self._connections.setdefault(model, ModelConnection(model))
        key = connection.key(request.messages, request.schema, row.repeat)
        if self.options.cache is not True:
            return await self.call(request, connection, key, row)
        cached = None if connection.scope in self._versions_checked else self.cache.get(key, connection.scope)
        if cached and cached.served_model:
            async with self._checking_version:
                due = connection.scope not in self._versions_checked and not self.cache.is_fresh(connection.scope)
                newer = await self.check_version(request, connection, key, cached, row) if due else None
                self._versions_checked.add(connection.scope)
            if newer:
                return newer
        while twin := self._in_flight.get(key):  # the same call, made for another row
            await twin.wait()
        reply = self.cache.get(key, connection.scope)
        # A tool call that was cached before format 3 lacks the provider's own turn, so it cannot be sent back.
        if reply and not (request.to_send_back and reply.tools and not reply._provider_turn):
            connection.answered(connection.start(), live=False)
            if reply.cost is None or model.price:  # the user may have given or corrected the price since
                reply.cost = model.cost_of(usage_of(reply), connection.endpoint)
            row.costs.append(_or_nan(reply.cost))
            row.hits.append((connection.scope, reply))
            return model.answer_in(reply)
        self._in_flight[key] = asyncio.Event()
        try:
            return await self.call(request, connection, key, row)
        finally:
            self._in_flight.pop(key).set()

    async def check_version(
        self, request: Request, connection: ModelConnection, key: str, cached: Reply, row: RowCosts
    ) -> Reply | None:
        """Make one cached call again, to see which version answers. Return the reply if the version has changed."""
        timeout = min(self.options.timeout or 300, max(20, 5 * (cached.latency_s or 0)))  # offline, do not wait long
        check = RowCosts(self)
        self.cache.checked.add(connection.scope)
        try:
            reply = await self._with_retries(request, connection, check, 0, timeout)
        except (CallError, NotRun) as error:
            await self.pause(0)  # a run that is stopping uses no answer that it could not check
            if isinstance(error, CallError) and error.status == 404:  # the model is gone
                raise self._stopped_by(request.model, error) from None
            self.notes.append(
                f"Could not check that {request.model.label} still serves {cached.served_model}, "
                f"so its answers come from the cache. {secrets.safe_message(error)}"
            )
            return None
        finally:
            row.spent += check.spent
        if not self.cache.is_retired(connection.scope, cached.served_model):
            return None
        row.costs += check.costs
        row.asked_live = True
        await self._keep(request, connection, key, reply)
        return reply

    async def call(self, request: Request, connection: ModelConnection, key: str, row: RowCosts) -> Reply:
        number = connection.start()
        try:
            reply = await self._with_retries(request, connection, row, self.options.retries, self.options.timeout)
        except NotRun as reason:
            self.halt(reason)
            raise
        except CallError as error:
            if connection.failed(number, error):
                raise self._stopped_by(request.model, error) from None
            raise
        connection.answered(number)
        self._versions_checked.add(connection.scope)
        row.asked_live = True
        await self._keep(request, connection, key, reply)
        return reply

    async def _keep(self, request: Request, connection: ModelConnection, key: str, reply: Reply) -> None:
        if request.accept:
            request.accept(reply.text)
        if self.options.cache:
            await self.cache.put(key, connection.scope, request.model.label, reply)

    def _stopped_by(self, model: Model, failure: CallError) -> RunStopped:
        advice = "Check the key, the model's name and settings, the URL, the quota and the balance."
        endpoint = self._connections[model].endpoint
        if failure.status in (401, 403) and not (endpoint.trusted or endpoint.api_key or endpoint.credentials):
            advice += " No key was sent: one from the environment goes only to its own provider, so pass api_key=."
        self.halt(stop := RunStopped(f"{model.label} stopped the run. {secrets.safe_message(failure)} {advice}"))
        return stop

    async def _with_retries(
        self, request: Request, connection: ModelConnection, row: RowCosts, retries: int, timeout: float | None
    ) -> Reply:
        attempts, counted, slots, answers = 0, 0, 1, connection.answers
        while True:
            try:
                return request.model.answer_in(await self._attempt(request, connection, row, slots, timeout))
            except CallError as error:
                failure = error
            if failure.kind == "schema_unsupported":
                connection.takes_schema = False
                continue
            limited, wait_s = failure.kind == "rate_limited", failure.wait_s
            # A rate limit uses up no retry while other calls get through, or while a per-minute quota may return.
            queued = limited and (
                connection.quota_may_return() if wait_s is None else wait_s and connection.answers > answers
            )
            attempts, answers, slots = attempts + 1, connection.answers, 2 if limited else 1
            counted += not (queued and retries)
            too_long = (wait_s or 0) > MAX_WAIT_S
            if failure.kind in ("request_failed", "forbidden", "fatal") or too_long or counted > retries:
                break
            backoff_s = FIRST_BACKOFF_S * min(40, 2 ** (attempts - 1)) * random.uniform(0.5, 1)
            await self.pause(backoff_s if wait_s is None else wait_s * random.uniform(1, 1.1))
        wait = f" The server asks for a wait of {wait_s:.0f} s." if too_long else ""
        tried = f" (after {plural(attempts, 'attempt')})" if attempts > 1 else ""
        failure.args = (secrets.safe_message(failure) + wait + tried,)
        raise failure

    async def _attempt(
        self, request: Request, connection: ModelConnection, row: RowCosts, slots: int, timeout: float | None
    ) -> Reply:
        model, throttle = request.model, self.throttle(connection.scope, serial=connection.is_serial)
        reply, reserved, limited = None, None, False
        await throttle.enter(slots)
        try:
            reserved = await self._reserve(request, connection) if self.budget else None
            await self.pause(throttle.delay_s())
            connection.client = connection.client or model.connect(connection.endpoint)
            started = time.perf_counter()
            async with asyncio.timeout(timeout):
                body = await connection.client.call(
                    request.messages, request.schema if connection.takes_schema else None
                )
            latency_s = time.perf_counter() - started
            reply = model.read(body, connection.endpoint)
            return reply
        except TimeoutError:
            if self.budget and reserved:
                self.budget.charge_reserved(reserved)
            raise CallError(f"Timed out after {timeout:g} s.", "transient") from None
        except CallError as error:
            reply, limited = error.reply, error.kind == "rate_limited"
            raise
        finally:
            throttle.leave(slots, limited=limited)
            if reply:
                reply.latency_s = latency_s
                row.pay(reply.cost)
                self.cache.saw_live(connection.scope, reply.served_model)
                if self.budget and reply.cost is None:
                    self.halt(NotRun(f"not run: {model.label} reports no token counts, so max_cost cannot be kept"))
            if self.budget and reserved:
                self.budget.settle(reserved, reply.cost if reply else None)

    async def _reserve(self, request: Request, connection: ModelConnection) -> Reservation:
        assert self.budget
        limit = request.model.token_limit
        least, most = (estimated_cost(request, connection, n) or 0 for n in (limit or 0, limit or _LONG_REPLY_TOKENS))
        return await self.budget.reserve(connection.prefix, least, most, capped=bool(limit))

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
            started = time.perf_counter()
            result = await self.call_function(function, *args)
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
        self.cache.close()
        for model, connection in self._connections.items():
            if refusal := connection.only_refusal():
                self._stopped_by(model, refusal)
            if connection.client:
                await connection.client.close()


def estimated_tokens(messages: Messages) -> int:
    """Guess a chat's tokens: about four bytes each in English, and three (one character) in Japanese."""
    texts = [f"{message.get('content') or ''}{message.get('tool_calls') or ''}" for message in without_images(messages)]
    images = _IMAGE_TOKENS * len(images_of({"question": messages}))
    return images + sum(4 + len(text.encode("utf-8", "replace")) // (4 if text.isascii() else 3) for text in texts)


def estimated_cost(request: Request, connection: ModelConnection, output_tokens: int) -> float | None:
    input_tokens = estimated_tokens(request.messages)
    price = request.model.price_for(input_tokens, connection.endpoint)
    return price.cost(input_tokens, output_tokens) if price else None


def _or_nan(cost: float | None) -> float:
    return float("nan") if cost is None else cost
