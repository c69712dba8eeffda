"""Read a list of messages, each in any known format, and find what the assistant said and did in it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import as_data, class_names
from . import _gemini, _langchain, _openai_chat, _openai_responses, _opentelemetry, _pydantic_ai, _sharegpt
from ._completion import Completion, of_conversation
from ._failure_marks import is_failed_result
from ._reasoning import join_paragraphs, split_reasoning
from ._tool_calls import ToolCall, as_tool_call
from ._turn import MESSAGE_KEYS, Data, Message, Turn, messages_of

_FORMATS: tuple[tuple[Callable[[Data], bool], Callable[[Data], Turn]], ...] = (
    (lambda data: data.get("type") == "message" and _openai_chat.is_message(data), _openai_responses.read_item),
    (_openai_chat.is_message, _openai_chat.read_message),
    (_langchain.is_message, _langchain.read_message),
    (_openai_responses.is_item, _openai_responses.read_item),
    (_opentelemetry.is_message, _opentelemetry.read_message),
    (_gemini.is_content, _gemini.read_content),
    (_pydantic_ai.is_message, _pydantic_ai.read_message),
    (_sharegpt.is_message, _sharegpt.read_message),
)
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)  # what an adapter raises on a missing or odd field
_ROLES_OF_PAIRS = ("user", "human", "assistant", "ai", "system")


def data_of(value: Any) -> Any:
    """Give a message or an event as a dict. Anything else stays as `as_data` leaves it."""
    if type(value) is dict:
        return value
    if isinstance(value, list | tuple) and len(value) == 2 and str(value[0]) in _ROLES_OF_PAIRS:
        return {"role": value[0], "content": value[1]}
    if class_names(value, "langchain_core") and hasattr(value, "content"):
        return dict(value)  # a tool's artifact may be any object, which a dump would refuse
    return as_data(value)


def reader_of(data: object) -> Callable[[Data], Turn] | None:
    """Find the adapter for a message, or give None for what is no message."""
    if isinstance(data, dict):
        for is_format, read in _FORMATS:
            if is_format(data):
                return read
    return None


def read_turns(conversation: Iterable[object]) -> list[Turn]:
    turns = []
    for given in conversation:
        if not (read := reader_of(data := data_of(given))):
            raise EvalkitError(
                f"Cannot read the message {shorten(repr(given), 80)}. "
                "Give each a 'role' (user, assistant, system or tool), its 'content' and any 'tool_calls'."
            )
        try:
            turns.append(read(data))
        except MALFORMED:
            raise EvalkitError(f"The message {shorten(repr(given), 80)} lacks a field of its format.") from None
    return turns


def read_conversation(conversation: Sequence[Any]) -> Completion:
    """Read a whole chat. Most need no converting, which would take as long as all the rest of their grading."""
    if not all(map(_openai_chat.is_plain, conversation)):
        return of_conversation(read_turns(conversation))
    # Only the last message can show that there is no answer.
    completion = of_conversation(read_turns(conversation[-1:]))
    completion.messages = [message | {"content": message["content"] or ""} for message in conversation]
    return completion


def as_messages(conversation: Iterable[object]) -> list[Message]:
    """Convert a conversation to OpenAI's chat form, with plain text. The assistant's turns may have `reasoning` too."""
    return messages_of(read_turns(conversation))


def sendable(messages: Iterable[Message]) -> list[Message]:
    """Keep only the keys that a provider takes."""
    keys = ("role", "content", "tool_calls", "tool_call_id", "name")
    return [{key: message[key] for key in keys if key in message} for message in messages]


def unread_keys(messages: Iterable[Message]) -> list[str]:
    """List the keys that no known format has. One of them may hold a tool call."""
    return sorted({str(key) for message in messages for key in message.keys() - MESSAGE_KEYS})


def turns_of(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Give each turn as {"role", "content", "tool_calls"}, with each tool's result beside its call."""
    turns: list[dict[str, Any]] = []
    waiting: list[tuple[str, ToolCall]] = []
    for message in messages:
        if message["role"] != "tool":
            calls = [(call["id"], as_tool_call(call["function"])) for call in message.get("tool_calls", ())]
            turns.append({"role": message["role"], "content": message["content"], "tool_calls": [c for _, c in calls]})
            waiting = calls + waiting  # some agents use an id again, so the latest turn's calls come first
            continue
        for at, (call_id, call) in enumerate(waiting):
            if message["tool_call_id"] in (call_id, "") and message.get("name") in (call["name"], None):
                waiting.pop(at)[1]["result"] = message["content"]
                if message.get("is_error") or is_failed_result(message["content"]):
                    call["failed"] = True
                break
    return turns


def calls_in(messages: Iterable[Message]) -> list[ToolCall]:
    return [call for turn in turns_of(messages) for call in turn["tool_calls"]]


def last_words(messages: Sequence[Message]) -> tuple[str, str]:
    """Return the assistant's last text after the user's last turn and its own last tool call, and all its reasoning."""
    require_assistant(messages)
    words, thoughts, was_asked = "", [], False
    for message in messages:
        if message["role"] != "assistant":
            was_asked = was_asked or message["role"] == "user"
            continue
        if was_asked:
            words, was_asked = "", False
        said, thought = ("", message["content"]) if "phase" in message else split_reasoning(message["content"])
        if "tool_calls" in message:  # words such as "Let me look" are no answer
            words = ""
        elif said.strip() or message.keys().isdisjoint(("reasoning", "phase")):  # only a thought leaves earlier text
            words = said
        thoughts += [message.get("reasoning", ""), thought]
    return words, join_paragraphs(*thoughts)


def require_assistant(messages: Iterable[Message]) -> None:
    if not any(message["role"] == "assistant" for message in messages):
        raise EvalkitError("The conversation has no new turn by the assistant, so it holds no answer.")


def after(history: Sequence[Message], messages: Sequence[Message]) -> Sequence[Message]:
    """Give the messages that follow the history, where they start by repeating it. Else give them all."""
    old, new = ([message for message in chat if message["role"] != "system"] for chat in (history, messages))
    said_before, said_now = ([(message["role"], message["content"]) for message in chat] for chat in (old, new))
    return new[len(old) :] if said_now[: len(old)] == said_before else messages
