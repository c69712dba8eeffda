"""Shape a hosted model's response as promptfoo does, which differs from one host to the next."""

from dataclasses import dataclass
from typing import Any

from ...engine.models._model import read_body
from ...engine.replies._completion import Completion
from .. import js

Fields = dict[str, Any]
_ENDINGS = {"function_call": "tool_calls", "max_output_tokens": "length", "max_tokens": "length", "end_turn": "stop"}
_ENDINGS |= {"completed": "", "finish_reason_unspecified": ""}
_BLOCKED = ("safety", "recitation", "prohibited_content", "blocklist", "spii")
_OWN_CLIENT = ("anthropic", "mistral", "ollama")  # promptfoo's clients for these know nothing of refusals


@dataclass(frozen=True)
class Reader:
    host: str
    shows_thinking: bool
    parses_json: bool

    def fields(self, body: Fields) -> Fields:
        """Build promptfoo's response object. It has an `error` where there is nothing to grade."""
        completion = read_body(body)
        ending = _ENDINGS.get(completion.last.ending, completion.last.ending) or None
        fields = {"finishReason": ending, "tokenUsage": _usage(completion)}
        if completion.last.error or ending == "error":
            fields["error"] = f"The model failed while it answered: {completion.last.error}"
        elif "choices" in body:
            fields |= self._chat(body["choices"][0]["message"], completion)
        elif "output" in body:
            fields |= self._responses(body, completion)
        else:
            fields = _gemini(body, completion)
        return {name: value for name, value in fields.items() if value is not None}

    def _parsed(self, output: Any) -> Any:
        return js.parse(output, output) if self.parses_json and isinstance(output, str) else output

    def _chat(self, message: Fields, completion: Completion) -> Fields:
        if self.host not in _OWN_CLIENT and (completion.last.refusal or completion.last.ending == "content_filter"):
            filtered = "Content filtered by " + ("the model provider." if self.host == "openrouter" else "provider")
            said = completion.last.refusal or completion.output or filtered
            return {"output": said, "isRefusal": True, "guardrails": {"flagged": True}}
        if self.host == "anthropic":
            output = completion.output
        elif self.host == "mistral":
            output = _mistral(message, completion.output)
        else:
            output = {"ollama": self._ollama, "openrouter": self._openrouter}.get(self.host, self._openai)(message)
        if output is None:
            return _no_output(completion)
        return {"output": output, "guardrails": {"flagged": False}, "metadata": {"http": {"status": 200}}}

    def _openai(self, message: Fields) -> Any:
        output, calls = message.get("content"), message.get("tool_calls")
        if calls and not message.get("reasoning"):
            return message if output else calls
        output = self._parsed(output)
        for thought in filter(None, (message.get("reasoning"), message.get("reasoning_content"))):
            if self.shows_thinking and isinstance(output, str):
                output = f"Thinking: {thought}\n\n{output}"
        return output

    def _openrouter(self, message: Fields) -> Any:
        text, thought = message.get("content") or "", message.get("reasoning")
        if calls := message.get("tool_calls"):
            return calls
        if not text.strip():
            return (thought if self.shows_thinking else "") if thought else None
        if (value := self._parsed(text)) is not text:
            return value
        return f"Thinking: {thought}\n\n{text}" if thought and self.shows_thinking else text

    def _ollama(self, message: Fields) -> Any:
        text, thought = message.get("content") or "", self.shows_thinking and message.get("reasoning")
        if calls := [{"function": call["function"]} for call in message.get("tool_calls") or ()]:
            return {"content": text, "tool_calls": calls} if text.strip() else calls
        return "\n\n".join(filter(None, (f"Thinking: {thought}" if thought else "", text)))

    def _responses(self, body: Fields, completion: Completion) -> Fields:
        if not body["output"]:
            return _no_output(completion)
        if completion.last.refusal:
            return {"output": completion.last.refusal, "isRefusal": True, "raw": body}
        return {"output": self._parsed("\n".join(filter(None, map(_entry_text, body["output"])))), "raw": body}


def _no_output(completion: Completion) -> Fields:
    return {"error": f"The model gave no output (it ended with {completion.last.ending or 'no reason'})."}


def _entry_text(entry: Fields) -> str:
    if entry["type"] == "message":
        return "".join(part["text"] for part in entry["content"] if part["type"] == "output_text")
    if entry["type"] == "reasoning" and entry.get("summary"):
        return "Reasoning: " + "\n".join(part["text"] for part in entry["summary"])
    if entry["type"] != "function_call":
        return ""
    if entry.get("arguments") == "{}" and entry.get("status") == "completed":
        return js.stringify({"type": "function_call", "name": entry["name"], "status": "no_arguments_provided"})
    return js.stringify(entry)


def _mistral(message: Fields, text: str) -> Any:
    content = text or message.get("content")
    if calls := message.get("tool_calls"):
        return message | {"content": content} if content else calls
    return content


def _usage(completion: Completion) -> Fields:
    usage = completion.usage[0]
    return {
        "prompt": usage.input or 0,
        "completion": usage.stated_output or 0,
        "total": (usage.input or 0) + (usage.output or 0),
        "completionDetails": {
            "reasoning": usage.reasoning or 0,
            "cacheReadInputTokens": usage.cached or 0,
        },
    }


def _gemini(body: Fields, completion: Completion) -> Fields:
    parts = (body.get("candidates") or [{}])[0].get("content", {}).get("parts", [])
    output = "".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts
    if not output or completion.last.ending in _BLOCKED:
        return _no_output(completion)
    usage = _usage(completion)
    usage["cached"] = usage["completionDetails"].pop("cacheReadInputTokens")
    return {"output": output, "tokenUsage": usage, "raw": body}
