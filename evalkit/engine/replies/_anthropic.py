"""Anthropic's Messages API."""

from collections.abc import Sequence

from ..utils.prices import Usage
from ._completion import Completion, of_response
from ._content import read_content
from ._turn import Data, Turn, ending_of

_FIELD_OF_BLOCK = {"text": "text", "thinking": "thinking", "tool_use": "input"}
_FIELD_OF_DELTA = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def is_response(data: Data) -> bool:
    return "stop_reason" in data and isinstance(data.get("content"), list)


def is_block(data: Data) -> bool:
    """Recognise an entry of a response's `content`, which apps often return by itself."""
    return _FIELD_OF_BLOCK.get(str(data.get("type"))) in data


def read_response(body: Data) -> Completion:
    turn = Turn("assistant", ending=ending_of(body["stop_reason"] or "unfinished"), usage=_read_usage(body))
    read_content(body["content"], turn)
    return of_response(turn)


def _read_usage(body: Data) -> Usage:
    counts = body.get("usage") or {}
    cached, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens") or 0
    fresh = counts.get("input_tokens")  # unlike other providers' counts, it leaves out the cached tokens
    return Usage(
        body.get("model") or "",
        input=None if fresh is None else fresh + (cached or 0) + written,
        output=counts.get("output_tokens"),
        cached=cached,
        reasoning=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
        cache_written=written,
        searches=(counts.get("server_tool_use") or {}).get("web_search_requests") or 0,
    )


def is_event(data: Data) -> bool:
    return data.get("type") == "message_start"


def read_events(events: Sequence[Data]) -> Completion:
    """Assemble a stream's events into one response."""
    body = dict(events[0]["message"])
    blocks: dict[int, Data] = {}
    for event in events:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta" and (key := _FIELD_OF_DELTA.get(event["delta"]["type"])):
            block = blocks[event["index"]]
            block[key] = block.get(key, "") + event["delta"][key]
        elif citation := event.get("delta", {}).get("citation"):
            block = blocks[event["index"]]
            block["citations"] = [*(block.get("citations") or ()), citation]
        elif event["type"] == "message_delta":
            counts = {name: count for name, count in event["usage"].items() if count is not None}
            body |= {"stop_reason": event["delta"]["stop_reason"], "usage": body["usage"] | counts}
    content = [block | {"input": block.get("partial_json") or block.get("input")} for block in blocks.values()]
    return read_response({"stop_reason": None, **body, "content": content})
