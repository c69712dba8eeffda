"""Read a message's content: text, or a list of typed parts. OpenAI, Anthropic and LangChain all write parts so."""

from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import as_data, first_of
from ._turn import Data, Turn

_TEXT = ("text", "input_text", "output_text")
_THOUGHTS = ("thinking", "reasoning", "redacted_thinking")
_CALLS = ("tool_use", "tool_call", "function_call")
_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call")  # the provider runs these itself
_NO_WORDS = ("image", "image_url", "audio", "file", "blob", "uri", "container_upload", "compaction")


def read_content(content: Any, turn: Turn) -> None:
    if isinstance(content, str):
        turn.text += content
        return
    for part in map(as_data, content if isinstance(content, list | tuple) else [content]):
        if isinstance(part, dict):
            _read_part(part, turn)
        elif part is not None:
            turn.text += str(part)


def _read_part(part: Data, turn: Turn) -> None:
    is_said = part.get("text") and not part.get("thought")  # Gemini's parts have no type
    kind = str(part.get("type", "text" if is_said else "part"))
    if kind in _TEXT:
        turn.text += part.get("text") or ""
        turn.passages += map(_cited_passage, part.get("citations") or ())
    elif kind == "refusal":
        turn.refusal = part["refusal"]
    elif kind in _THOUGHTS:
        turn.add_reasoning(first_of(part, ("thinking", "reasoning", "text", "summary", "content")))
    elif kind in (*_CALLS, *_HOSTED_CALLS):
        call_id, arguments = first_of(part, ("call_id", "id")), first_of(part, ("input", "args", "arguments"))
        turn.add_call(call_id, part["name"], arguments, "" if kind in _HOSTED_CALLS else None)
    elif kind.endswith("tool_result"):
        call_id, content = first_of(part, ("tool_use_id", "tool_call_id")), first_of(part, ("content", "output"))
        turn.add_result(call_id, content, failed=bool(part.get("is_error")) or part.get("status") == "error")
    elif turn.role != "assistant":
        turn.text += f"[{kind.removeprefix('input_').removesuffix('_url')}]"
    elif kind not in _NO_WORDS:  # it may hold words or a tool call, and neither may be passed over
        raise EvalkitError(
            f"Cannot read the part {shorten(repr(part), 80)} of the assistant's message. "
            "Return the answer's text, or Reply(text, tools=[...])."
        )


def _cited_passage(citation: Data) -> Data:
    return {"id": first_of(citation, ("source", "url", "document_title")), "text": citation.get("cited_text")}
