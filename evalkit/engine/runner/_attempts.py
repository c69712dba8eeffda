"""Make one call to a model: wait for a turn, keep to the budget, and try again after a failure that may pass."""

import asyncio
import dataclasses
import random
import time
from collections.abc import Callable

from ...errors import plural
from ..data._images import images_of, patches_of, without_images
from ..data._reply import NotRun, Reply
from ..models._client import CallError, Messages, Schema, with_text_parts
from ..models._model import Model
from ..store._cache import Cache
from ..utils import secrets
from ..utils.prices import search_fee
from ._call_limits import Budget, Reservation, backoff_s
from ._connection import ModelConnection
from ._session import RowCosts

MAX_WAIT_S = 120
_USUAL_RETRIES = 4
_IMAGE_TOKENS = 1500  # a guess for the models that shrink an image, each in its own way
_LONG_REPLY_TOKENS = 16_000  # what the budget allows for in each call in flight, when the model has no token limit


@dataclasses.dataclass(frozen=True, slots=True)
class Request:
    model: Model
    connection: ModelConnection
    cache: Cache
    messages: Messages
    schema: Schema | None = None
    accept: Callable[[str], object] | None = None
    to_send_back: bool = False  # the reply will be a turn of the next request

    def key(self, repeat: int) -> str:
        return self.connection.key(self.messages, self.schema, repeat)


async def with_retries(request: Request, row: RowCosts, retries: int | None, timeout: float | None) -> Reply:
    """Attempt the call until it succeeds, or raise the failure that ended it."""
    connection, retries = request.connection, _USUAL_RETRIES if retries is None else retries
    attempts, retries_used, slots, answers_before = 0, 0, 1, connection.answers
    while True:
        try:
            return request.model.answer_in(await _attempt(request, row, slots, timeout))
        except CallError as error:
            failure = error
        if failure.kind == "schema_unsupported":
            connection.takes_schema = False
            continue
        attempts += 1
        if not (_is_only_queued(failure, connection, answers_before) and retries):
            retries_used += 1
        is_final = failure.kind in ("request_failed", "forbidden", "fatal")
        if is_final or retries_used > retries or (failure.wait_s or 0) > MAX_WAIT_S:
            raise _explained(failure, attempts)
        answers_before = connection.answers
        slots = 2 if failure.kind == "rate_limited" else 1
        await row.session.pause(_wait_s(failure, attempts))


def _is_only_queued(failure: CallError, connection: ModelConnection, answers_before: int) -> bool:
    """A rate limit uses up no retry while other calls get through, or while a per-minute quota may return."""
    if failure.kind != "rate_limited":
        return False
    if failure.wait_s is None:
        return connection.quota_may_return()
    return failure.wait_s > 0 and connection.answers > answers_before


def _wait_s(failure: CallError, attempts: int) -> float:
    if failure.wait_s is not None:
        return failure.wait_s * random.uniform(1, 1.1)
    return backoff_s(attempts)


def _explained(failure: CallError, attempts: int) -> CallError:
    message = secrets.safe_message(failure)
    if (failure.wait_s or 0) > MAX_WAIT_S:
        message += f" The server asks for a wait of {failure.wait_s:.0f} s."
    if attempts > 1:
        message += f" (after {plural(attempts, 'attempt')})"
    failure.args = (message,)
    return failure


async def _attempt(request: Request, row: RowCosts, slots: int, timeout: float | None) -> Reply:
    """Send the request once. A reply that is of no use, such as a cut-off one, is still paid for."""
    model, connection, session, budget = request.model, request.connection, row.session, row.session.budget
    throttle = session.throttle(connection.scope, serial=connection.is_serial)
    reply, reserved, limited = None, None, False
    await throttle.enter(slots)
    try:
        reserved = await _reserve(request, budget) if budget else None
        await session.pause(throttle.delay_s())
        connection.client = connection.client or model.connect(connection.endpoint)
        messages = list(map(with_text_parts, request.messages))
        started = time.perf_counter()
        async with asyncio.timeout(timeout):
            body = await connection.client.call(messages, request.schema if connection.takes_schema else None)
        latency_s = time.perf_counter() - started
        reply = model.read(body, connection.endpoint)
        return reply
    except TimeoutError:
        if budget and reserved:
            budget.charge_reserved(reserved)
        raise CallError(f"Timed out after {timeout:g} s.", "transient") from None
    except CallError as error:
        reply, limited = error.reply, error.kind == "rate_limited"
        raise
    finally:
        throttle.leave(slots, limited=limited)
        if reply:
            reply.latency_s = latency_s
            row.pay(reply.cost)
            request.cache.saw_live(connection.scope, reply.served_model)
            if budget and reply.cost is None:
                session.halt(NotRun(f"not run: {model.label} reports no token counts, so max_cost cannot be kept"))
        if budget and reserved:
            budget.settle(reserved, reply.cost if reply else None)


async def _reserve(request: Request, budget: Budget) -> Reservation:
    limit = request.model.token_limit
    least = estimated_cost(request, limit or 0) or 0
    most = estimated_cost(request, limit or _LONG_REPLY_TOKENS) or 0
    return await budget.reserve(
        request.connection.prefix, least, most, capped=bool(limit) and not request.model.may_search
    )


def estimated_tokens(messages: Messages) -> int:
    """Guess the tokens of a chat's text: about four bytes each in English, and three (one character) in Japanese."""
    texts = [f"{message.get('content') or ''}{message.get('tool_calls') or ''}" for message in without_images(messages)]
    return sum(4 + len(text.encode("utf-8", "replace")) // (4 if text.isascii() else 3) for text in texts)


def estimated_cost(request: Request, output_tokens: int) -> float | None:
    model, input_tokens = request.model, estimated_tokens(request.messages)
    takes_full_size = model.provider in ("openai", "azure") or "gpt-" in model.name
    for address in images_of({"question": request.messages}):
        patches = patches_of(address) if takes_full_size and address.startswith("data:") else 0
        input_tokens += max(patches, _IMAGE_TOKENS)
    price = model.price_for(input_tokens, request.connection.endpoint)
    for_a_search = search_fee(model.label) if model.may_search else 0
    return price.cost(input_tokens, output_tokens) + for_a_search if price else None
