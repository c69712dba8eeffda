"""Read a tool call, in any provider's shape, as {"name", "arguments", "result"}, with "failed" if the tool did."""

import json
import re
from collections.abc import Iterable
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import as_data, first_of
from ._failure_marks import is_failed_result

ToolCall = dict[str, Any]
NAME_KEYS = ("name", "tool", "tool_name", "toolName", "function")
ARGUMENT_KEYS = ("arguments", "args", "input", "kwargs", "parameters", "params", "tool_input", "input_parameters")
_KNOWN_KEYS = {"name", "arguments", "result"}
_WRAPPERS = ("function", "custom", "function_call", "functionCall", "toolUse")
RESULT_KEYS = ("result", "output", "results", "outputs")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_SEARCHES = {"web_search": 1, "file_search": 0.25}  # OpenAI's fee for a file search is a quarter of that for the web
# What models write for a call, which stays in the text when their server does not parse it.
_CALL_MARKUP = re.compile(
    r"(?i)(?=[<\[])(?<!`)(?:<[|｜]?(?:\w+:)?(?:tool[_▁](?:call|use)|function[_=]|invoke name|python_tag)|\[TOOL_CALLS]"
    r'|<details type="tool_calls")'
)
_CALL_AS_DATA = re.compile(r'"(?:arguments|args|tool_calls|tool_input|action_input|parameters)"\s*:|\nAction Input:')
_decode = json.JSONDecoder(strict=False).decode


def as_tool_calls(tools: Any) -> list[ToolCall]:
    """Read one call or several."""
    tools = as_data(tools)
    return [as_tool_call(tool) for tool in ([tools] if isinstance(tools, str | dict) else tools)]


def as_tool_call(given: object) -> ToolCall:
    if type(given) is dict and given.keys() <= _KNOWN_KEYS and "arguments" in given and (name := given.get("name")):
        return _tool_call(str(name), given["arguments"], given.get("result"))
    call = unwrapped(given)
    name, arguments = first_of(call, NAME_KEYS), first_of(call, ARGUMENT_KEYS)
    kind = str(call.get("type"))
    if name is None and kind.endswith("_call"):  # one of the Responses API's own tools
        name = kind.removesuffix("_call")
        arguments = arguments or call.get("action") or {key: call[key] for key in ("queries", "code") if key in call}
    if not name or not isinstance(name, str):
        raise EvalkitError(
            f'Cannot find the name of the tool call {shorten(repr(given), 80)}. Give {{"name": ..., "arguments": ...}}.'
        )
    if call.get("type") in ("custom", "custom_tool_call"):  # free text, even where it looks like JSON
        arguments = {"input": arguments}
    return _tool_call(name, arguments, first_of(call, RESULT_KEYS), failed=call.get("failed") is True)


def _tool_call(name: str, arguments: object, result: object, *, failed: bool = False) -> ToolCall:
    call = {"name": name, "arguments": _as_arguments(arguments, name), "result": result}
    return call | {"failed": True} if failed or (result is not None and is_failed_result(result)) else call


def searches_in(calls: Iterable[Any]) -> float:
    """Count the billed searches among a model's own calls, where only those that its provider ran have a result."""
    hosted = [as_tool_call(call) for call in calls if call.get("result") is not None]
    # OpenAI's tool also opens pages and looks within them, at no fee.
    billed = [call for call in hosted if call["arguments"].get("type", "search") == "search" and "failed" not in call]
    return sum(_SEARCHES.get(call["name"], 0) for call in billed)


def is_definition(given: object) -> bool:
    """Tell whether this is a tool's definition, which has a schema, and not a call."""
    tool = unwrapped(given)
    schema = first_of(tool, _SCHEMA_KEYS)
    return isinstance(schema, dict) and {"type", "properties"} <= schema.keys() and "arguments" not in tool


def call_in_text(text: str, *, as_json_too: bool) -> str:
    """Quote the start of a tool call that stands in an answer's text, or return ""."""
    found = _CALL_MARKUP.search(text) or (as_json_too and _CALL_AS_DATA.search(text))
    return shorten(text[found.start() : found.start() + 80].strip(), 40) if found else ""


def unwrapped(given: object) -> dict[str, Any]:
    """Bring a call's name and arguments to the top level of one dict."""
    call = as_data(given)
    if not isinstance(call, dict):
        return {"name": call}
    for key in _WRAPPERS:
        if key in call and isinstance(inner := as_data(call[key]), dict):
            return call | inner
    return call


def _as_arguments(arguments: Any, name: str) -> dict[str, Any]:
    if type(arguments) is dict:
        return arguments
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            arguments = _decode(arguments)
        except (RecursionError, ValueError):
            raise EvalkitError(
                f"The arguments of {name} are not valid JSON: {shorten(arguments.strip(), 80)}"
            ) from None
    if isinstance(arguments := as_data(arguments), dict):
        return arguments
    return {} if arguments in (None, "", "null") else {"input": arguments}
