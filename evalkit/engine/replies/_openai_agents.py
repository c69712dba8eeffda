"""The run result of the OpenAI Agents SDK, whose items are those of the Responses API."""

from typing import Any

from ..utils.json_data import as_data, class_names
from ..utils.prices import Usage
from ._completion import Completion, is_empty, of_conversation
from ._openai_chat import read_usage
from ._openai_responses import read_item
from ._tool_calls import searches_in
from ._turn import Message


def read_result(result: Any) -> Completion | None:
    if "RunResultBase" not in class_names(result, "agents"):
        return None
    items = [item for item in result.new_items if item.type != "tool_approval_item"]  # it repeats its call
    turns = [read_item(as_data(item.raw_item)) for item in items]
    completion = of_conversation(turns)
    _mark_refused_calls(completion.messages, result)
    completion.output, completion.is_empty = result.final_output, is_empty(result.final_output)
    if result.interruptions or not getattr(result, "is_complete", True):
        completion.output, completion.last.ending = "", "interrupted"
    # The SDK keeps only the requested model names, so with several models a call's price is unknown.
    agents = [*(item.agent for item in items), result.last_agent]
    models = dict.fromkeys(getattr(agent.model, "model", agent.model) for agent in agents)
    completion.model = ", ".join(name if isinstance(name, str) else "default" for name in models)
    completion.usage = [
        _read_usage(completion.model, one) for one in result.context_wrapper.usage.request_usage_entries
    ]
    if completion.usage:
        completion.usage[-1].searches = searches_in(call for turn in turns for call in turn.calls)
    return completion


def _mark_refused_calls(messages: list[Message], result: Any) -> None:
    """Mark the calls that a person or a guardrail refused. Their results are in the app's own words."""
    refusals = [one.output.behavior.get("message") for one in result.tool_input_guardrail_results]
    names = {call["id"]: call["function"]["name"] for message in messages for call in message.get("tool_calls", ())}
    for message in messages:
        if name := names.get(call_id := message.get("tool_call_id")):
            is_approved = result.context_wrapper.is_tool_approved(name, call_id)
            if is_approved is False or message["content"] in refusals:
                message["is_error"] = True


def _read_usage(model: str, counts: Any) -> Usage:
    fields = {name: as_data(value) for name, value in vars(counts).items()}
    return read_usage({"model": model, "usage": fields}, "input", "output")
