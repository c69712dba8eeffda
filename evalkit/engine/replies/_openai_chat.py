"""OpenAI's chat completions, which LiteLLM and most servers also return, and Ollama's own response."""

from collections.abc import Sequence
from typing import Any

from ..utils.json_data import as_data
from ..utils.prices import Usage
from ._completion import Completion, of_response
from ._content import read_content
from ._tool_calls import unwrapped
from ._turn import MESSAGE_KEYS, Data, Turn, ending_of

ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_READ_KEYS = MESSAGE_KEYS | {
    "function_call",
    "refusal",
    "reasoning_content",
    "thinking",
    "finish_reason",
    "stop_reason",
}
_KEYS_WITH_NO_CALLS = frozenset(
    (
        *("id", "type", "status", "model", "usage", "annotations", "audio", "images", "cache_control", "source"),
        *("reasoning_details", "thinking_blocks", "provider_specific_fields", "extra_content", "stop_sequence"),
        *("provider_data", "timestamp", "time", "date", "metadata"),
    )
)


def is_message(data: Data) -> bool:
    return str(data.get("role")).lower() in ROLES and ("content" in data or "tool_calls" in data)


def read_message(message: Data) -> Turn:
    """Read a message with a role and content. Anthropic's, and those of the Responses API, differ only in their parts."""
    turn = Turn(ROLES[str(message.get("role") or "assistant").lower()])
    if turn.role == "tool":
        failed = bool(message.get("is_error"))
        turn.add_result(message.get("tool_call_id"), message.get("content"), message.get("name"), failed=failed)
        return turn
    read_content(message.get("content"), turn)
    if turn.role != "assistant":
        return turn
    turn.add_reasoning(message.get("reasoning") or message.get("reasoning_content") or message.get("thinking"))
    if listed := message.get("tool_calls") or message.get("function_call"):
        turn.calls = list(map(unwrapped, listed if isinstance(listed, list | tuple) else [listed]))
    turn.refusal = message.get("refusal") or turn.refusal
    turn.is_commentary = message.get("phase") == "commentary"
    turn.ending = ending_of(message.get("finish_reason") or message.get("stop_reason"))
    if not message.keys() <= _READ_KEYS:
        turn.unread = {key: value for key, value in message.items() if _may_hold_a_call(key, value)}
    return turn


def is_plain(message: Any) -> bool:
    """Tell whether a message is in the kit's own form already, but for a null content."""
    if type(message) is not dict or not isinstance(message.get("content", 0), str | None):
        return False
    keys, role = message.keys(), message.get("role")
    if role == "tool":
        return keys - {"name"} == {"role", "content", "tool_call_id"} and type(message["tool_call_id"]) is str
    if keys == {"role", "content"}:
        return role in ("user", "assistant", "system")
    calls = message.get("tool_calls")
    is_calling = role == "assistant" and keys == {"role", "content", "tool_calls"} and type(calls) is list
    return is_calling and bool(calls) and all(map(_is_plain_call, message["tool_calls"]))


def _is_plain_call(call: Any) -> bool:
    if type(call) is not dict or call.keys() != {"id", "type", "function"} or type(call["function"]) is not dict:
        return False
    return bool(call["id"]) and type(call["id"]) is str and type(call["function"].get("arguments")) is str


def _may_hold_a_call(key: str, value: object) -> bool:
    known = key in _READ_KEYS or key in _KEYS_WITH_NO_CALLS or str(key).endswith(("_id", "_at", "Id", "At"))
    return not known and bool(value) and not isinstance(value, int | float)


def is_response(data: Data) -> bool:
    choices = data.get("choices")
    first = as_data(choices[0]) if isinstance(choices, list) and choices else None
    has_message = isinstance(first, dict) and ("finish_reason" in first or isinstance(first.get("message"), dict))
    return has_message or data.get("object") in ("chat.completion", "text_completion")


def read_response(body: Data) -> Completion:
    choice = as_data(body["choices"][0])
    if choice.get("error"):
        message = choice.get("message") or {}
    else:
        message = as_data(choice["message"]) if "message" in choice else {"content": choice["text"]}
    turn = read_message(message)
    logged = ending_of(choice.get("stop_reason")).replace("unknown", "")  # Inspect's logs have this in its place
    turn.ending = ending_of(choice.get("finish_reason")) or logged
    turn.error, turn.usage = choice.get("error"), read_usage(body, "prompt", "completion")
    if not turn.calls and not turn.reasoning and "reasoning_details" not in message:
        return of_response(turn)
    # Some hosts refuse their own nulls and empty lists when they get them back.
    filled = {key: value for key, value in message.items() if value not in (None, [])}
    return of_response(turn, {"role": "assistant", "content": None, **filled})


def read_usage(body: Data, sent: str, received: str) -> Usage:
    """Read the token counts, whose names start with `sent` and `received`: the two APIs differ only in that."""
    counts = body.get("usage") or {}
    inputs, outputs = counts.get(f"{sent}_tokens_details") or {}, counts.get(f"{received}_tokens_details") or {}
    usage = Usage(
        body.get("model") or "",
        input=counts.get(f"{sent}_tokens"),
        stated_output=counts.get(f"{received}_tokens"),
        cached=inputs.get("cached_tokens"),
        reasoning=outputs.get("reasoning_tokens"),
        cache_written=inputs.get("cache_write_tokens") or inputs.get("cache_creation_tokens") or 0,
        tier=body.get("service_tier"),
    )
    if usage.input is not None and usage.stated_output is not None:  # some servers count reasoning only in the total
        usage.output = max(usage.stated_output, (counts.get("total_tokens") or 0) - usage.input)
    if isinstance(counts.get("cost"), int | float):
        # With the user's own provider key, OpenRouter's figure is only its fee.
        upstream = counts.get("is_byok") and (counts.get("cost_details") or {}).get("upstream_inference_cost")
        usage.cost = counts["cost"] + (upstream or 0)
    return usage


def is_chunk(data: Data) -> bool:
    return data.get("object") == "chat.completion.chunk" or any(
        isinstance(choice, dict) and "delta" in choice for choice in _list_in(data.get("choices"))
    )


def _list_in(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def read_chunks(chunks: Sequence[Data]) -> Completion:
    """Assemble a stream's chunks into one response."""
    body: Data = {}
    message = dict.fromkeys(("content", "refusal", "reasoning", "reasoning_content"), "")
    calls: dict[int, Data] = {}
    ending = "unfinished"
    for chunk in chunks:
        body |= {key: chunk[key] for key in ("model", "usage", "service_tier") if chunk.get(key)}
        for choice in _list_in(chunk.get("choices")):
            if choice.get("index"):  # only the first of several choices is graded
                continue
            ending, delta = choice.get("finish_reason") or ending, choice.get("delta") or {}
            message = {key: text + (delta.get(key) or "") for key, text in message.items()}
            for piece in _list_in(delta.get("tool_calls")):
                call = calls.setdefault(piece.get("index", len(calls)), {"name": "", "arguments": ""})
                for key in call:
                    call[key] += (piece.get("function") or {}).get(key) or ""
    choice = {"message": {**message, "tool_calls": list(calls.values())}, "finish_reason": ending}
    return read_response(body | {"choices": [choice]})


def is_ollama_response(data: Data) -> bool:
    return {"model", "done", "message"} <= data.keys() or {"model", "done", "response"} <= data.keys()


def read_ollama_chunks(chunks: Sequence[Data]) -> Completion:
    """Read Ollama's stream. A whole response is a stream of one chunk."""
    turn, last = Turn("assistant"), chunks[-1]
    for chunk in chunks:
        piece = chunk.get("message") or chunk  # /api/generate has no message
        turn.text += piece.get("content") or piece.get("response") or ""
        turn.reasoning += piece.get("thinking") or ""
        turn.calls += map(unwrapped, piece.get("tool_calls") or ())
    turn.ending, turn.error = (
        ending_of(last.get("done_reason")) if last.get("done") else "unfinished",
        last.get("error"),
    )
    turn.usage = Usage(f"ollama:{chunks[0]['model']}", last.get("prompt_eval_count"), last.get("eval_count"))
    return of_response(turn)
