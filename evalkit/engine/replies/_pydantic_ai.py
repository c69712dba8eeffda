"""pydantic-ai's run result and messages."""

from typing import Any

from ..utils.json_data import as_data, class_names
from ..utils.prices import Usage
from ._completion import Completion, is_empty, of_conversation, of_response
from ._turn import Data, Turn, ending_of

_OUTPUT_TOOL = "final_result"  # how the model hands over structured output; with several types it has a suffix


def is_message(data: Data) -> bool:
    parts = data.get("parts")
    if data.get("kind") not in ("request", "response") or not isinstance(parts, list | tuple):
        return False
    return all(isinstance(part := as_data(given), dict) and "part_kind" in part for given in parts)


def read_message(message: Data) -> Turn:
    parts = [part for part in map(as_data, message["parts"]) if not _is_output_tool(part)]
    return _read_response(message, parts) if message["kind"] == "response" else _read_request(parts)


def _is_output_tool(part: Data) -> bool:
    return str(part.get("tool_name")).startswith(_OUTPUT_TOOL)


def _read_request(parts: list[Data]) -> Turn:
    turn = Turn("tool")
    for part in parts:
        if part["part_kind"] == "user-prompt":
            pieces = [part["content"]] if isinstance(part["content"], str) else part["content"]
            turn.role = "user"
            turn.text += "".join(piece if isinstance(piece, str) else "[file]" for piece in pieces)
        elif part.get("tool_name"):  # what a tool returned, or why its call was refused
            _read_result(part, turn)
    return turn


def _read_result(part: Data, turn: Turn) -> None:
    failed = part["part_kind"] == "retry-prompt" or part.get("outcome", "success") != "success"
    turn.add_result(part.get("tool_call_id"), part.get("content"), part["tool_name"], failed=failed)


def _read_response(message: Data, parts: list[Data]) -> Turn:
    turn = Turn("assistant", usage=_read_usage(message.get("model_name"), message.get("usage")))
    state = message.get("state", "complete")
    turn.ending = ending_of(message.get("finish_reason") if state == "complete" else state)
    for part in parts:
        kind = part["part_kind"]
        if kind == "text":
            turn.text += part["content"]
        elif kind == "thinking":
            turn.add_reasoning(part["content"])
        elif kind in ("tool-call", "builtin-tool-call"):
            turn.add_call(part.get("tool_call_id"), part["tool_name"], part.get("args"))
        elif kind == "builtin-tool-return":
            _read_result(part, turn)
    return turn


def _read_usage(model: str | None, given: Any) -> Usage:
    counts = as_data(given) or {}
    return Usage(
        model or "",
        input=counts.get("input_tokens") or None,  # it counts 0 where the server reported nothing
        output=counts.get("output_tokens"),
        cached=counts.get("cache_read_tokens"),
        reasoning=counts.get("output_reasoning_tokens"),
        cache_written=counts.get("cache_write_tokens") or 0,
    )


def read_result(result: Any) -> Completion | None:
    names = class_names(result, "pydantic_ai")
    if "ModelResponse" in names:
        return of_response(read_message(as_data(result)))
    if "AgentRunResult" not in names:
        return None
    turns = [read_message(as_data(message)) for message in result.new_messages()]
    completion = of_conversation(turns[1:] if turns and turns[0].role == "user" else turns)
    completion.output, completion.is_empty = result.output, is_empty(result.output)
    if "DeferredToolRequests" in class_names(result.output, "pydantic_ai"):
        completion.output, completion.last.ending = "", "suspended"
    total = _read_usage(completion.model, result.usage)
    if total.input != sum(call.input or 0 for call in completion.usage):  # a tool ran another agent
        completion.usage = [total]
    return completion
