"""What a source gave, and how it reaches a check."""

import copy
import json
import numbers
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ...errors import EvalkitError, join_limited
from .. import replies
from ..replies._reasoning import join_paragraphs
from ..utils.json_data import as_data, is_blank, texts_in

MAX_ANSWER_CHARACTERS = 2_000_000
COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "cost", "latency_s")
STRUCTURED = ("tools", "sources", "messages", "metadata")
_NO_TOOL_REPORT = (
    "the reply does not report its tools. Return the agent's own result, or Reply(text, tools=...) with the calls "
    "that were made; tools=[] says that there were none"
)
graded_answer: ContextVar[str | None] = ContextVar("graded_answer", default=None)  # set while a user's check runs


@dataclass(slots=True)
class Reply:
    """An answer, with what is known about how it was made.

    `tools` holds names, or calls in any provider's shape: read them from `tool_calls`. `sources` holds ids, texts or
    records in rank order, or maps each id to its text: read them from `passages`. For both, None means that it is not
    known, and [] that there were none. `messages` is a conversation, kept in OpenAI's chat form; it fills in `text`
    and `tools` where they are empty. `metadata` is for your own checks. `input_tokens` includes `cached_tokens`, and
    `output_tokens` includes `reasoning_tokens`. With `served_model`, they give a `cost` where there is none.
    """

    text: str = ""
    _: KW_ONLY
    tools: Sequence[Any] | None = None
    sources: Sequence[Any] | Mapping[str, Any] | None = None
    messages: Sequence[Any] = ()
    reasoning: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    latency_s: float | None = None
    served_model: str = ""
    cache_age_s: float | None = None  # None for an answer that was asked for just now
    reasoning_shown: bool = False  # it was part of the text, so a customer may have read it
    is_record: bool = False  # the text is the JSON of a record, and not words that were said
    _provider_turn: Any = field(default=None, repr=False, compare=False)  # a Model's turn, to send back as it came

    def __post_init__(self) -> None:
        self.tools, self.sources = _as_collection(self.tools, "tools"), _as_collection(self.sources, "sources")
        if isinstance(self.tools, dict):
            self.tools = [self.tools] if self.tools else []
        # A request's log lists the tools' definitions under the same name.
        if self.tools and any(map(replies.is_definition, self.tools)):
            self.tools = None
        self.metadata, self.reasoning = as_data(self.metadata) or {}, self.reasoning or ""
        if not isinstance(self.metadata, dict) or not isinstance(self.reasoning, str):
            raise EvalkitError("Reply's metadata must be a dict, and its reasoning must be text.")
        if conversation := _as_collection(self.messages, "messages"):
            completion = replies.read_conversation(list(conversation))
            if why := completion.last.why_unfinished():
                raise EvalkitError(why)
            take_messages(self, completion.messages)
        else:
            self.messages = ()
        for name in COUNTS:
            value = getattr(self, name)
            if value is not None and type(value) is not int:
                if type(value) is not float and not isinstance(value, numbers.Number):
                    raise EvalkitError(f"Reply's {name} must be a number, not {value!r}.")
                setattr(self, name, float(value) if value == value else None)  # type: ignore[arg-type]

    @property
    def tool_calls(self) -> "list[replies.ToolCall]":
        """Each call as {"name", "arguments", "result"}, in the order called. The arguments are always a dict.

        Inside a check, it is an error to ask this of a reply that does not report its tools.
        """
        if self.tools is None and graded_answer.get() is not None:
            raise EvalkitError(_NO_TOOL_REPORT)
        return replies.as_tool_calls(self.tools or ())

    @property
    def tool_names(self) -> list[str]:
        return [call["name"] for call in self.tool_calls]

    @property
    def passages(self) -> "list[replies.Passage]":
        """Each source as {"id", "text"}, in rank order. One of the two may be None."""
        return replies.as_passages(self.sources or ())


def take_messages(reply: Reply, messages: Sequence[Any]) -> None:
    """Give a reply messages that are already in the chat form, and fill in its text and tools from them."""
    reply.messages = messages
    if not reply.tools and not replies.unread_keys(messages):
        reply.tools = replies.calls_in(messages)
    if isinstance(reply.text, str) and not reply.text:
        reply.text, reasoning = replies.last_words(messages)
        reply.reasoning = reply.reasoning or reasoning


class NoAnswer(EvalkitError):
    """A source gave nothing that can be graded. `reply` holds the text and the tokens, where it was billed anyway."""

    def __init__(self, message: str, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.reply = reply


class NotRun(EvalkitError):
    """A call was not made, because the run was stopping. Its row is marked in the column `not_run`."""


def _as_collection(value: Any, name: str) -> Any:
    if value is None or type(value) in (list, tuple, dict):
        return value
    if hasattr(value, "columns"):
        value = value.to_dict("records")
    elif type(value).__name__ == "Series" and value.index.dtype.kind == "O":  # a Series by id
        value = value.to_dict()
    if isinstance(data := as_data(value), str):
        return [data] if data else []
    try:
        return None if is_blank(data) else data if isinstance(data, dict) else list(data)
    except TypeError:
        raise EvalkitError(f"Reply's {name} must be a list, not {type(value).__name__}.") from None


class Answer(str):
    """The text that a check receives. It carries its reply, so that every check keeps the shape (answer, item)."""

    reply: Reply


def carrying(text: str, reply: Reply) -> Answer:
    answer = Answer(text)
    answer.reply = reply
    return answer


def reply_of(answer: str) -> Reply:
    """Get the reply behind the answer that a check was given: its tool calls, passages, metadata, cost and latency."""
    if isinstance(answer, Answer):
        return answer.reply
    if isinstance(graded_answer.get(), Answer):
        raise EvalkitError(
            "reply_of needs the answer itself. A changed copy, such as answer.strip(), carries no reply. Call "
            "reply_of(answer) before you change the text."
        )
    return Reply(answer)


def why_tools_unknown(answer: str) -> str:
    """Say why the answer's tool calls cannot be told, or return ""."""
    if not isinstance(answer, Answer):
        return _NO_TOOL_REPORT
    if answer.reply.tools is None:
        if keys := replies.unread_keys(answer.reply.messages):
            return (
                f"a message has {join_limited(map(repr, keys))}, which is not read and may hold a tool call. "
                "Move its calls to 'tool_calls' and drop the key, or give Reply(messages=..., tools=...)"
            )
        return _NO_TOOL_REPORT
    as_json_too = not answer.reply.tools and not answer.reply.is_record
    if call := replies.call_in_text(all_said(answer), as_json_too=as_json_too):
        return (
            f"the answer's text holds a tool call ({call}). Turn on the server's tool parser, "
            "or move it to Reply(text, tools=...)"
        )
    return ""


def why_not_words(answer: str) -> str:
    """Say that the answer is a record, or return "". Words found in one may be those of the question or the passages."""
    if not isinstance(answer, Answer) or not answer.reply.is_record:
        return ""
    record = json.loads(answer.reply.text)
    if isinstance(record, dict):
        what, example = f"a record with the keys {join_limited(map(repr, record)) or '(none)'}", "result[KEY]"
    else:
        what, example = "a list", "result[0]"
    return (
        f"the answer is {what}, and this check reads text. Return the answer's text, as in `return {example}` or "
        f"Reply({example}, sources=...); for a file, add the key to column=. To search all of it, return its JSON as text"
    )


def without_history(answer: str, question: object) -> str:
    """Leave out the turns of a conversation that were the item's own, so that the assistant is graded on its own."""
    if not isinstance(answer, Answer) or not answer.reply.messages or not isinstance(question, list):
        return answer
    history, whole = replies.as_messages(question), answer.reply.messages
    new = replies.after(history, whole)
    if new is whole or not any(message["role"] == "assistant" for message in history):
        return answer
    reply = copy.copy(answer.reply)
    reply.messages = new
    if reply.tools and reply.tool_calls == replies.calls_in(whole):
        reply.tools = replies.calls_in(new)
    return carrying(answer, reply)


def all_said(answer: str, *, unescaped: bool = False) -> str:
    """Join all that a customer may have read: each turn of the assistant, and reasoning that was in the text.

    `unescaped` adds a record's texts as they read. In JSON a line break is \\n, which would join the next word.
    """
    if not isinstance(answer, Answer):
        return answer
    reply = answer.reply
    said = [message["content"] for message in reply.messages if message["role"] == "assistant"]
    if reply.reasoning_shown:
        said.append(reply.reasoning)
    if unescaped and reply.is_record and "\\" in reply.text:
        said += texts_in(json.loads(reply.text))
    return carrying(join_paragraphs(*dict.fromkeys([*said, str(answer)])), reply) if said else answer


def reply_fields(reply: Reply) -> dict[str, Any]:
    """Return the fields that are set, as JSON data from which `Reply(**fields)` makes the same reply."""
    fields = {name: value for name in (*COUNTS, "tools", "sources") if (value := getattr(reply, name)) is not None}
    fields["text"] = reply.text
    for name in ("messages", "metadata", "reasoning", "reasoning_shown", "is_record"):
        if value := getattr(reply, name):
            fields[name] = value
    return fields | converted_fields(reply)


def converted_fields(reply: Reply) -> dict[str, Any]:
    """Convert the tools and sources. Bare names, ids and texts need none, and users' checks may read them as given."""
    converted: dict[str, Any] = {}
    if reply.tools and set(map(type, reply.tools)) != {str}:
        converted["tools"] = reply.tool_calls
    sources = reply.sources
    if sources and set(map(type, [*sources, *sources.values()] if isinstance(sources, dict) else sources)) != {str}:
        converted["sources"] = reply.passages
    return converted
