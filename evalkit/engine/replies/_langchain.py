"""LangChain's messages, as objects or stored, and the state that a LangGraph agent returns."""

import re
from collections.abc import Sequence
from typing import Any

from ..utils.json_data import as_data, class_names, first_of
from ..utils.prices import Usage
from ._completion import Completion, of_conversation, this_run
from ._content import read_content
from ._failure_marks import error_in
from ._openai_responses import is_item, read_item
from ._turn import Data, Turn, ending_of

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "system": "system", "tool": "tool"}
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "normalized_finish_reason", "status")
_REPEATED = re.compile(r"^(.{3,100}?)\1+$")


def _unwrapped(data: Data) -> Data:
    """Take a message out of what `messages_to_dict` or `dumpd` wrap it in."""
    inner = data.get("kwargs") if "lc" in data else data.get("data")
    return {"type": data.get("type")} | inner if isinstance(inner, dict) else data


def is_message(data: Data) -> bool:
    message = _unwrapped(data)
    return str(message.get("type")) in _ROLES and "content" in message


def read_message(data: Data) -> Turn:
    message = _unwrapped(data)
    turn = Turn(_ROLES[message["type"]])
    if turn.role == "tool":
        failed = message.get("status") == "error"
        turn.add_result(message.get("tool_call_id"), message["content"], message.get("name"), failed=failed)
        artifact = message.get("artifact")
        documents = map(as_data, artifact) if isinstance(artifact, list) else ()
        turn.passages = [one for one in documents if isinstance(one, dict) and "page_content" in one]
        return turn
    _read_blocks(message["content"], turn)
    extra, facts = message.get("additional_kwargs") or {}, message.get("response_metadata") or {}
    if listed := [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]:
        hosted = [call for call in turn.calls if call.get("result") is not None]
        turn.calls = hosted + listed  # the app's own calls are listed here, and often among the blocks too
    turn.add_reasoning(extra.get("reasoning_content"))
    turn.refusal = extra.get("refusal") or turn.refusal
    turn.ending = _once(
        ending_of((facts.get("incomplete_details") or {}).get("reason") or first_of(facts, _ENDING_KEYS))
    )
    turn.usage = _read_usage(message.get("usage_metadata") or {}, facts)
    return turn


def _read_blocks(content: Any, turn: Turn) -> None:
    """Read content that keeps each provider's own blocks, and so may hold items of the Responses API."""
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block.get("phase") == "commentary":
            turn.add_reasoning(block.get("text"))
        elif isinstance(block, dict) and is_item(block):
            turn.add_turn(read_item(block))
        else:
            read_content([block], turn)


def _once(text: str | None) -> str:
    """Undo "stopstop": LangChain joins a stream's texts, also those that a server repeats in several chunks."""
    return _REPEATED.sub(r"\1", text or "")


def _read_usage(counts: Data, facts: Data) -> Usage:
    tier = _once(facts.get("service_tier"))  # the counts of some tiers have it in their names
    inputs, outputs = counts.get("input_token_details") or {}, counts.get("output_token_details") or {}
    return Usage(
        _once(facts.get("model_name") or facts.get("model")),
        input=counts.get("input_tokens"),
        output=counts.get("output_tokens"),
        cached=first_of(inputs, ("cache_read", f"{tier}_cache_read")),
        reasoning=first_of(outputs, ("reasoning", f"{tier}_reasoning")),
        cache_written=first_of(inputs, ("cache_creation", f"{tier}_cache_creation")) or 0,
        tier=tier,
    )


def state_of(value: Any) -> Any:
    """Take the state out of LangGraph's `GraphOutput`. Any other value stays as it is."""
    if "GraphOutput" not in class_names(value, "langgraph"):
        return value
    state = as_data(value.value)
    return {**state, "__interrupt__": value.interrupts} if value.interrupts else state


def read_state(state: Data, turns: Sequence[Turn], question: object) -> Completion:
    """Read a dict with `messages`. With a checkpointer, LangGraph's own hold the thread's earlier runs too."""
    structured = state.get("structured_response")
    last = state["messages"][-1]
    if class_names(last, "langchain_core") or (isinstance(last, dict) and is_message(last)):
        turns = this_run(turns, question)
    for turn in turns:  # the output's schema is offered to the model as one more tool
        turn.calls = [call for call in turn.calls if call.get("name") != type(structured).__name__]
    completion = of_conversation(turns)
    completion.metadata = {key: value for key, value in state.items() if key not in ("messages", "structured_response")}
    if structured is not None:
        completion.output, completion.is_empty = structured, False
    completion.last.error = error_in(state) or completion.last.error
    if state.get("__interrupt__"):
        completion.last.ending = "interrupted"
    return completion
