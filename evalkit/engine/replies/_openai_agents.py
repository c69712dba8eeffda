"""The run result of the OpenAI Agents SDK, whose items are those of the Responses API."""

from typing import Any

from ..utils.json_data import as_data, class_names
from ..utils.prices import Usage
from ._completion import Completion, is_empty, of_conversation
from ._openai_responses import read_item

_TOOL_FAILED = "An error occurred while running the tool."  # the SDK's fixed result, and its only mark of a failure


def read_result(result: Any) -> Completion | None:
    if "RunResultBase" not in class_names(result, "agents"):
        return None
    items = [item for item in result.new_items if item.type != "tool_approval_item"]  # it repeats its call
    completion = of_conversation([read_item(as_data(item.raw_item)) for item in items])
    for message in completion.messages:
        if message["role"] == "tool" and message["content"] == _TOOL_FAILED:
            message["is_error"] = True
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
    return completion


def _read_usage(model: str, counts: Any) -> Usage:
    return Usage(
        model,
        input=counts.input_tokens,
        output=counts.output_tokens,
        cached=counts.input_tokens_details.cached_tokens,
        reasoning=counts.output_tokens_details.reasoning_tokens,
        cache_written=getattr(counts.input_tokens_details, "cache_write_tokens", None) or 0,
    )
