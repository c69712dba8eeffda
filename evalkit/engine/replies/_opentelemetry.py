"""OpenTelemetry's GenAI messages, and the attributes of a span that holds them."""

import json
from typing import Any

from ..utils.json_data import first_of
from ..utils.prices import Usage
from ._completion import Completion, of_conversation, of_response, this_run
from ._content import read_content
from ._openai_chat import ROLES
from ._turn import Data, Turn, ending_of

_OUTPUT = "gen_ai.output.messages"


def is_message(data: Data) -> bool:
    parts = data.get("parts")
    if str(data.get("role")) not in ROLES or not isinstance(parts, list):
        return False
    return all(isinstance(part, dict) and "type" in part for part in parts)


def read_message(message: Data) -> Turn:
    turn = Turn(ROLES[message["role"]], ending=ending_of(message.get("finish_reason")))
    for part in message["parts"]:
        if part["type"] == "text":
            turn.text += first_of(part, ("content", "text"))
        elif part["type"].endswith("tool_call_response"):  # pydantic-ai writes `result`
            turn.add_result(part.get("id"), first_of(part, ("response", "result", "server_tool_call_response")))
        else:
            read_content([part], turn)
    return turn


def _attributes_of(span: Data) -> Data:
    attributes = span.get("attributes")
    return attributes if isinstance(attributes, dict) else span


def is_span(data: Data) -> bool:
    return _OUTPUT in _attributes_of(data)


def read_span(span: Data) -> Completion:
    attributes = _attributes_of(span)
    asked = list(map(read_message, _parsed(attributes.get("gen_ai.input.messages"))))
    answered = list(map(read_message, _parsed(attributes[_OUTPUT]))) or [Turn("assistant")]
    is_one_call = attributes.get("gen_ai.operation.name") != "invoke_agent"
    if is_one_call:
        answered = answered[:1]  # the others are further choices
    endings = _parsed(attributes.get("gen_ai.response.finish_reasons"))
    answered[-1].ending = answered[-1].ending or ending_of(endings and endings[0])
    answered[-1].error = attributes.get("error.type")
    turns = this_run([*asked, *answered], None)
    completion = of_conversation(turns) if asked or len(turns) > 1 else of_response(turns[0])
    completion.model = first_of(attributes, ("gen_ai.response.model", "gen_ai.request.model")) or ""
    completion.sources = _parsed(attributes.get("gen_ai.retrieval.documents")) or None
    if len(turns) == 1 or not is_one_call:  # or the usage would be that of an agent's last call alone
        completion.usage = [_read_usage(completion.model, attributes)]
    return completion


def _read_usage(model: str, attributes: Data) -> Usage:
    return Usage(
        model,
        input=attributes.get("gen_ai.usage.input_tokens"),
        output=attributes.get("gen_ai.usage.output_tokens"),
        cached=attributes.get("gen_ai.usage.cache_read.input_tokens"),
        reasoning=attributes.get("gen_ai.usage.reasoning.output_tokens"),
        cache_written=attributes.get("gen_ai.usage.cache_creation.input_tokens") or 0,
    )


def _parsed(attribute: Any) -> list[Any]:
    """Read a list, which an exporter may have written as JSON text."""
    if isinstance(attribute, str):
        return json.loads(attribute) if attribute.startswith("[") else [attribute]
    return list(attribute or ())
