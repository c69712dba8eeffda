"""Ask a model on behalf of a run: from the cache where that is allowed, and otherwise from its server."""

import asyncio
import contextlib
import math
import warnings
from collections.abc import Callable

from ...errors import RunStopped
from ..data._answer import usage_of
from ..data._reply import NotRun, Reply
from ..models._client import CallError, Messages, Schema
from ..models._model import Model
from ..store._cache import Cache
from ..store._sqlite import Store
from ..utils import secrets
from ._attempts import Request, with_retries
from ._connection import ModelConnection
from ._options import Options
from ._session import RowCosts, Session, current_row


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

    async def ask_for(row: RowCosts) -> Reply:
        calls = row.session.models = row.session.models or ModelCalls(row.session)
        request = Request(model, calls.connection_to(model), calls.cache, messages, schema, accept, to_send_back)
        return await calls.ask(request, row)

    if row := current_row.get(None):
        return await ask_for(row)
    model.require_key()
    with contextlib.closing(Store()) as store:  # no run is in progress, so this one call is a session of its own
        store.require()
        async with contextlib.aclosing(Session(Options(), store)) as session:
            reply = await ask_for(RowCosts(session))
    for note in session.notes:
        warnings.warn(note, stacklevel=2)
    return reply


class ModelCalls:
    """The connections and the cache of one session."""

    def __init__(self, session: Session) -> None:
        self.session, self.options, self.cache = session, session.options, Cache(session.store)
        self._connections: dict[Model, ModelConnection] = {}
        self._in_flight: dict[str, asyncio.Event] = {}
        self._checking_version = asyncio.Lock()
        self._versions_checked: set[str] = set()

    def connection_to(self, model: Model) -> ModelConnection:
        return self._connections.get(model) or self._connections.setdefault(model, ModelConnection(model))

    async def ask(self, request: Request, row: RowCosts) -> Reply:
        key = request.key(row.repeat)
        if not row.may_use_the_cache:
            return await self.call(request, key, row)
        if newer := await self._from_a_new_version(request, key, row):
            return newer
        while twin := self._in_flight.get(key):  # the same call, made for another row
            await twin.wait()
        if cached := self._from_the_cache(request, key, row):
            return cached
        self._in_flight[key] = asyncio.Event()
        try:
            return await self.call(request, key, row)
        finally:
            self._in_flight.pop(key).set()

    def _from_the_cache(self, request: Request, key: str, row: RowCosts) -> Reply | None:
        model, connection = request.model, request.connection
        reply = self.cache.get(key, connection.scope)
        # A tool call that was cached before format 3 lacks the provider's own turn, so it cannot be sent back.
        if not reply or (request.to_send_back and reply.tools and not reply._provider_turn):
            return None
        connection.answered(connection.start(), live=False)
        if reply.cost is None or model.price:  # the user may have given or corrected the price since
            reply.cost = model.cost_of(usage_of(reply), connection.endpoint)
        row.costs.append(math.nan if reply.cost is None else reply.cost)
        row.hits.append((connection.scope, reply))
        return model.answer_in(reply)

    async def _from_a_new_version(self, request: Request, key: str, row: RowCosts) -> Reply | None:
        """Before a model's first cached reply is used, see whether its name still stands for the same version."""
        scope = request.connection.scope
        cached = None if scope in self._versions_checked else self.cache.get(key, scope)
        if not (cached and cached.served_model):
            return None
        async with self._checking_version:
            is_due = scope not in self._versions_checked and not self.cache.is_fresh(scope)
            newer = await self.check_version(request, key, cached, row) if is_due else None
            self._versions_checked.add(scope)
        return newer

    async def check_version(self, request: Request, key: str, cached: Reply, row: RowCosts) -> Reply | None:
        """Make one cached call again, to see which version answers. Return the reply if the version has changed."""
        timeout = min(self.options.timeout or 300, max(20, 5 * (cached.latency_s or 0)))  # offline, do not wait long
        scope, check = request.connection.scope, RowCosts(self.session)
        self.cache.checked.add(scope)
        try:
            reply = await with_retries(request, check, 0, timeout)
        except (CallError, NotRun) as error:
            await self.session.pause(0)  # a run that is stopping uses no answer that it could not check
            if isinstance(error, CallError) and error.status == 404:  # the model is gone
                raise self._stopped_by(request.model, error) from None
            if not row.is_grading:
                row.failed_call = secrets.safe_message(error)
            self.session.notes.append(
                f"Could not check that {request.model.label} still serves {cached.served_model}, "
                f"so its answers come from the cache. {secrets.safe_message(error)}"
            )
            return None
        finally:
            row.spent += check.spent
        if not self.cache.is_retired(scope, cached.served_model):
            return None
        row.costs += check.costs
        return await self._keep(request, key, reply, row)

    async def call(self, request: Request, key: str, row: RowCosts) -> Reply:
        """Ask the server. A failure that every further call would share stops the run."""
        connection = request.connection
        if self.options.cache and not row.may_use_the_cache and row.repeat == 0:
            self.cache.forget(request.key)  # or a later run would mix this reply with older repeats
        number = connection.start()
        timeout = self.options.flex_timeout if request.model.is_flex else self.options.timeout
        try:
            reply = await with_retries(request, row, self.options.retries, timeout)
        except NotRun as reason:
            self.session.halt(reason)
            raise
        except CallError as error:
            if connection.failed(number, error):
                raise self._stopped_by(request.model, error) from None
            raise
        connection.answered(number)
        self._versions_checked.add(connection.scope)
        return await self._keep(request, key, reply, row)

    async def _keep(self, request: Request, key: str, reply: Reply, row: RowCosts) -> Reply:
        row.asked_live = True
        if request.accept:
            request.accept(reply.text)
        if self.options.cache:
            await self.cache.put(key, request.connection.scope, request.model.label, reply)
        return reply

    def _stopped_by(self, model: Model, failure: CallError) -> RunStopped:
        advice = "Check the key, the model's name and settings, the URL, the quota and the balance."
        endpoint = self._connections[model].endpoint
        if failure.status in (401, 403) and not (endpoint.trusted or endpoint.api_key or endpoint.credentials):
            advice += " No key was sent: one from the environment goes only to its own provider, so pass api_key=."
        self.session.halt(
            stop := RunStopped(f"{model.label} stopped the run. {secrets.safe_message(failure)} {advice}")
        )
        return stop

    async def aclose(self) -> None:
        self.cache.close()
        for model, connection in self._connections.items():
            if refusal := connection.only_refusal():
                self._stopped_by(model, refusal)
            if connection.client:
                await connection.client.close()
