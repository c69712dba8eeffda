"""What every provider returns: a `Response` in promptfoo's form."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...engine.data._reply import Reply
from ...engine.models._client import CallError, Messages
from ...engine.models._model import Model
from ...engine.runner._model_calls import ask
from ...errors import EvalkitError, shorten
from .. import js
from .._config_folder import NUMBER, require, section


class Crashed(EvalkitError):
    """A Python provider raised. Even from a grader this is an error, where a returned `error` is a failure."""


class BodyModel(Model):
    """A model whose reply holds the entire response as JSON, since promptfoo's assertions can see all of it."""

    def answer_in(self, reply: Reply) -> Reply:
        return reply


@dataclass(slots=True)
class Response:
    """`fields` is promptfoo's response, with an `output` or an `error`. `reply` has the call's cost and tokens."""

    fields: dict[str, Any]
    reply: Reply

    def output(self) -> Any:
        if error := self.fields.get("error"):
            raise CallError(js.as_text(error), reply=replace(self.reply, text=""))
        return self.fields["output"]


Accept = Callable[[Response], object] | None
Caller = Callable[[str, Mapping[str, Any], Accept], Awaitable[Response]]


async def ask_allowing_incomplete(
    model: Model, messages: Messages, accept: Callable[[str], object] | None = None
) -> Reply:
    """Ask, and also return a reply that the kit counts as an error and does not cache: promptfoo grades it."""
    try:
        return await ask(model, messages, accept=accept)
    except CallError as error:
        if error.reply is None:
            raise
        return error.reply


def response_from(fields: Any, reply: Reply | None = None) -> Response:
    """Read the response object that a user's code made."""
    if not isinstance(fields, dict) or (fields.get("output") is None and not fields.get("error")):
        raise EvalkitError(f"The provider must give an output or an error, not {shorten(repr(fields), 80)}.")
    usage, reply = section(fields, "tokenUsage"), reply or Reply("")
    reply.input_tokens = require(usage.get("prompt"), NUMBER, "tokenUsage.prompt")
    reply.output_tokens = require(usage.get("completion"), NUMBER, "tokenUsage.completion")
    reply.cost = require(fields.get("cost"), NUMBER, "The provider's cost")
    return Response(fields, reply)
