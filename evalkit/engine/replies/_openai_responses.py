"""OpenAI's Responses API, whose calls, results and reasoning are items beside the messages."""

from collections.abc import Sequence

from ..utils.json_data import as_data, first_of
from ._completion import Completion, of_response
from ._openai_chat import read_message, read_usage
from ._turn import Data, Turn, ending_of

# The provider runs these itself. They are told by their type: a user's own function may have any name.
_HOSTED_CALLS = (
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    *("mcp_call", "tool_search_call"),
)
_OWN_CALLS = (
    *("function_call", "custom_tool_call", "computer_call", "shell_call", "local_shell_call", "apply_patch_call"),
    "mcp_approval_request",
)
_RESULTS = (*(f"{kind}_output" for kind in _OWN_CALLS), "tool_search_output", "mcp_approval_response")
_SILENT = ("mcp_list_tools", "compaction")
_ITEM_TYPES = frozenset((*_HOSTED_CALLS, *_OWN_CALLS, *_RESULTS, *_SILENT))


def is_item(data: Data) -> bool:
    kind = str(data.get("type"))
    if kind == "reasoning":
        return "summary" in data or "encrypted_content" in data
    return kind in _ITEM_TYPES or (kind == "message" and isinstance(data.get("content"), list) and "role" not in data)


def read_item(item: Data) -> Turn:
    kind = item.get("type", "message")
    if kind == "message":
        turn = read_message(item)
        turn.ending = ending_of(item.get("status"))
    elif kind == "reasoning":
        turn = Turn("assistant")
        for part in item.get("content") or item.get("summary") or ():
            turn.add_reasoning(part["text"])
    elif kind in _RESULTS and not item.get("approve"):  # an approved call's result comes with the call
        turn = Turn("tool")
        turn.add_result(first_of(item, ("call_id", "approval_request_id")), item.get("output"), failed=_failed(item))
    elif kind.endswith("_call") or kind in _OWN_CALLS:
        turn = _read_call(item)
    else:
        turn = Turn("tool")  # with no result, it leaves no message
    return turn


def _failed(item: Data) -> bool:
    return item.get("status") in ("failed", "incomplete") or bool(item.get("error")) or item.get("approve") is False


def _read_call(item: Data) -> Turn:
    call = item | {"id": item.get("call_id") or item.get("id")}
    if item["type"] in _HOSTED_CALLS:
        call["result"] = first_of(item, ("output", "outputs", "results", "error")) or ""
        call["failed"] = _failed(item)
    hits = item.get("results") if item["type"] == "file_search_call" else None
    passages = [{"id": hit.get("filename") or hit.get("file_id"), "text": hit.get("text")} for hit in hits or ()]
    turn = Turn("assistant", calls=[call], passages=passages)
    if request_id := item.get("approval_request_id"):
        turn.add_result(request_id, call["result"], failed=_failed(item))
    return turn


def is_response(data: Data) -> bool:
    if not isinstance(output := data.get("output"), list):
        return False
    if data.get("object") == "response" or "incomplete_details" in data or {"status", "model", "usage"} <= data.keys():
        return True
    items = [item for item in map(as_data, output) if isinstance(item, dict)]
    return any(is_item(item) or item.get("role") == "assistant" for item in items)


def read_response(body: Data) -> Completion:
    items = list(map(as_data, body["output"]))
    turn = Turn("assistant", error=body.get("error"), usage=read_usage(body, "input", "output"))
    for item in items:
        turn.add_turn(read_item(item))
    turn.ending = ending_of((body.get("incomplete_details") or {}).get("reason") or body.get("status"))
    return of_response(turn, items)


def is_event(data: Data) -> bool:
    return str(data.get("type")).startswith("response.")


def read_events(events: Sequence[Data]) -> Completion:
    """Read a stream. Its last event holds the finished response; an earlier one's is still in progress."""
    responses = [event["response"] for event in events if event.get("response")]
    return read_response(responses[-1] if responses else {"output": [], "status": "unfinished"})
