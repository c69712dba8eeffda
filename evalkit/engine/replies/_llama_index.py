"""What LlamaIndex's query engines, chat engines, agents and models return."""

from collections.abc import Sequence
from typing import Any

from ..utils.json_data import as_data, class_names
from . import _anthropic, _openai_chat, _openai_responses
from ._completion import Completion, of_response
from ._passages import FILE_KEYS
from ._turn import Data, Turn, ending_of

_NO_HITS = "Empty Response"  # a query engine's own words when it found nothing and asked no model


def read_result(result: Any) -> Completion | None:
    names = class_names(result, "llama_index")
    if names & {"Response", "PydanticResponse"}:
        return _read_query(result)
    if names & {"AgentChatResponse", "StreamingAgentChatResponse"}:
        completion = of_response(Turn("assistant", result.response))
        completion.sources = _passages_of(result)
        return completion
    if "AgentOutput" in names:
        return _read_agent(result)
    if "ChatResponse" in names:
        return of_response(_with_raw_response(_read_message(result.message), result.raw))
    if "CompletionResponse" in names:
        return of_response(_with_raw_response(Turn("assistant", result.text), result.raw))
    return None


def read_stream(responses: Sequence[Any]) -> Completion | None:
    """Read a model's stream. Each response holds the text so far, and the ending may come before the last."""
    completion = read_result(responses[-1])
    if completion and len(responses) > 1 and (before := read_result(responses[-2])):
        completion.last.ending = completion.last.ending or before.last.ending
    return completion


def _read_query(result: Any) -> Completion:
    output, sources = result.response, _passages_of(result)
    is_empty = output is None or (isinstance(output, str) and output.strip() in ("", _NO_HITS))
    return Completion(Turn("assistant"), "" if is_empty else output, sources=sources, is_empty=is_empty)


def _passages_of(result: Any) -> list[Data]:
    return [
        {"id": hit.node.ref_doc_id or hit.node.node_id, "text": hit.get_content(), "score": hit.score}
        | {key: hit.metadata[key] for key in FILE_KEYS if key in hit.metadata}
        for hit in getattr(result, "source_nodes", ())
    ]


def _read_agent(result: Any) -> Completion:
    turn = _with_raw_response(_read_message(result.response), result.raw)
    completion = of_response(turn)
    completion.tools, passages = [], []
    for call in result.tool_calls:
        output = getattr(call, "tool_output", None)
        outcome = {"result": output.content, "failed": output.is_error} if output else {}
        completion.tools.append({"name": call.tool_name, "arguments": call.tool_kwargs, **outcome})
        passages += _passages_of(output and output.raw_output)
    completion.sources = passages or None
    if completion.tools:  # the raw response, and so the usage, is that of the last call alone
        completion.usage = []
    if result.structured_response:
        completion.output, completion.is_empty = result.structured_response, False
    return completion


def _read_message(message: Any) -> Turn:
    turn = Turn("assistant", message.content or "")
    for block in message.blocks:
        if block.block_type == "thinking":
            turn.add_reasoning(block.content)
        elif block.block_type == "tool_call":
            turn.add_call(block.tool_call_id, block.tool_name, block.tool_kwargs)
    return turn


def _with_raw_response(turn: Turn, raw: Any) -> Turn:
    """Take the ending and the usage from the provider's response, or from the last chunk of its stream."""
    body = as_data(raw)
    if not isinstance(body, dict):
        return turn
    if _openai_chat.is_chunk(body):
        turn.ending = ending_of(body["choices"] and body["choices"][0].get("finish_reason"))
        turn.usage = _openai_chat.read_usage(body, "prompt", "completion")
        return turn
    body = {key: as_data(value) for key, value in body.items()}
    for provider in (_openai_chat, _openai_responses, _anthropic):
        if provider.is_response(body):
            last = provider.read_response(body).last
            turn.ending, turn.refusal, turn.usage = last.ending, last.refusal, last.usage
    return turn
