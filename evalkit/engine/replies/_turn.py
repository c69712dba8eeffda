"""One side's turn in a chat, in the form that every adapter gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import shorten
from ..utils.json_data import first_of, to_json
from ..utils.prices import Usage
from ._failure_marks import FINISHED
from ._reasoning import join_paragraphs
from ._tool_calls import RESULT_KEYS, as_tool_call

Data = dict[str, Any]
Message = dict[str, Any]
MESSAGE_KEYS = frozenset(("role", "content", "reasoning", "phase", "tool_calls", "tool_call_id", "name", "is_error"))
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "continuation")
_UNFINISHED = ("unfinished", "incomplete", "in_progress", "queued", "pause_turn", "suspended", "interrupted")


@dataclass(slots=True)
class Turn:
    role: str  # user, assistant, system or tool
    text: str = ""
    reasoning: str = ""
    calls: list[Any] = field(default_factory=list)  # in any form that `as_tool_call` reads
    results: list[Message] = field(default_factory=list)
    passages: list[Any] = field(default_factory=list)
    is_commentary: bool = False  # words on the way to an answer, such as "Let me look."
    ending: str = ""
    refusal: str = ""
    error: Any = None
    usage: Usage | None = None
    unread: Data = field(default_factory=dict)  # keys that no format has, and so may hold a tool call

    def add_call(self, call_id: object, name: object, arguments: object, result: object = None) -> None:
        """Add a tool call. One that has a `result` has been run already, by the provider or by a framework."""
        self.calls.append({"id": call_id, "name": name, "arguments": arguments, "result": result})

    def add_result(self, call_id: object, content: object, name: object = None, *, failed: bool = False) -> None:
        for call in self.calls:
            if call["id"] == call_id:  # a hosted tool's result stands in the same turn as its call
                call |= {"result": content or "", "failed": failed}
                return
        self.results.append(_result_message(call_id, content, name, failed=failed))

    def add_turn(self, piece: "Turn") -> None:
        """Take in one item of the Responses API, several of which make a turn."""
        self.add_reasoning(piece.text if piece.is_commentary else piece.reasoning)
        self.text += "" if piece.is_commentary else piece.text
        self.calls += piece.calls
        self.passages += piece.passages
        self.refusal = piece.refusal or self.refusal

    def add_reasoning(self, thought: object) -> None:
        if thought:
            self.reasoning = join_paragraphs(self.reasoning, text_of(thought))

    @property
    def failed(self) -> bool:
        return bool(self.error) or self.ending in ("error", "failed")

    @property
    def is_waiting(self) -> bool:
        """The turn asks the app to run a tool, so the model has not answered yet."""
        return any(first_of(call, RESULT_KEYS) is None for call in self.calls)

    def why_unfinished(self) -> str:
        """Say why the model did not finish this turn, or give ""."""
        if self.failed:
            reason = self.error.get("message") if isinstance(self.error, dict) else None
            return f"The model failed as it answered: {shorten(str(reason or self.error or 'no reason given'), 500)}"
        if self.ending in _CUT_OFF:
            return f"The reply was cut off by the token limit ({self.ending}). Raise the limit in the settings."
        if self.ending in _UNFINISHED:
            return f"The reply ends before the model finished it ({self.ending})."
        if self.refusal or self.ending not in FINISHED:
            return f"The model refused or was stopped: {self.refusal or self.ending}"
        return ""

    def as_messages(self, position: int) -> list[Message]:
        """Write the turn in OpenAI's chat form, where each tool's result is a message of its own."""
        if self.holds_only_results:
            return self.results
        message: Message = {"role": self.role, "content": self.text or self.refusal, **self.unread}
        if self.is_commentary:
            message["phase"] = "commentary"
        if self.reasoning:
            message["reasoning"] = self.reasoning
        results = list(self.results)
        for number, given in enumerate(self.calls):
            call = as_tool_call(given)
            call_id = str(given.get("id") or f"call_{position}_{number}")
            function = {"name": call["name"], "arguments": to_json(call["arguments"])}
            message.setdefault("tool_calls", []).append({"id": call_id, "type": "function", "function": function})
            if call["result"] is not None:
                results.append(_result_message(call_id, call["result"], failed="failed" in call))
        return [message, *results] if self.role == "assistant" else [*results, message]

    @property
    def holds_only_results(self) -> bool:
        return self.role == "tool" or bool(self.results and not (self.text or self.calls or self.reasoning))


def _result_message(call_id: object, content: object, name: object = None, *, failed: bool = False) -> Message:
    named = {"name": name} if name else {}
    message = {"role": "tool", "tool_call_id": str(call_id or ""), **named, "content": text_of(content)}
    return {**message, "is_error": True} if failed else message


def messages_of(turns: Iterable[Turn]) -> list[Message]:
    messages: list[Message] = []
    for turn in turns:
        if turn.text and turn.calls and not turn.is_waiting:  # the tools ran first, so these words are an answer
            messages += Turn("assistant", calls=turn.calls).as_messages(len(messages))
            messages += replace(turn, calls=[]).as_messages(len(messages))
        else:
            messages += turn.as_messages(len(messages))
    return messages


def ending_of(value: object) -> str:
    """Give a finish reason in lower case, whether it came as text or as an SDK's enum."""
    return str(getattr(value, "value", value) or "").lower()


def text_of(value: object) -> str:
    """Give a tool's result or a thought as text. A list of text parts is joined, and other data becomes JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and all(isinstance(part, dict) and _is_text_part(part) for part in value):
        return "\n".join(str(part["text"]) for part in value)
    return "" if value is None else to_json(value)


def _is_text_part(part: Data) -> bool:
    return "text" in part and part.keys() <= {"type", "text", "annotations", "citations", "cache_control", "id"}
