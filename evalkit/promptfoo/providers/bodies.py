"""Shape a hosted model's response as promptfoo does."""

from dataclasses import dataclass
from typing import Any

from ...engine.models._model import read_body
from .. import js

Fields = dict[str, Any]
_ENDINGS = {"function_call": "tool_calls", "max_output_tokens": "length", "max_tokens": "length", "end_turn": "stop"}
_ENDINGS |= {"completed": "", "finish_reason_unspecified": ""}
_BLOCKED = ("safety", "recitation", "prohibited_content", "blocklist", "spii")
_NO_REFUSALS = ("anthropic", "google", "mistral", "ollama", "vertex")  # promptfoo grades none from these


@dataclass(frozen=True)
class Reader:
    host: str
    shows_thinking: bool
    parses_json: bool

    def fields(self, body: Fields) -> Fields:
        """Build promptfoo's response object. It has an `error` where there is nothing to grade."""
        completion = read_body(body)
        turn, usage = completion.last, completion.usage[0]
        if turn.error or turn.ending == "error":
            return {"error": f"The model failed while it answered: {turn.error}"}
        total = (usage.input or 0) + (usage.output or 0)
        fields = {
            "finishReason": _ENDINGS.get(turn.ending, turn.ending),
            "tokenUsage": {"prompt": usage.input or 0, "completion": usage.stated_output or 0, "total": total},
        }
        if self.host not in _NO_REFUSALS and (turn.refusal or turn.ending == "content_filter"):
            said = turn.refusal or completion.output or "Content filtered by provider"
            return fields | {"output": said, "isRefusal": True, "guardrails": {"flagged": True}}
        if "choices" in body:
            output = self._chat(body["choices"][0]["message"], completion.output or "")
        elif "output" in body:
            output = self._parsed("\n".join(filter(None, map(_entry_text, body["output"])))) if body["output"] else None
        else:
            output = None if turn.ending in _BLOCKED else _gemini(body) or None
        if output is None:
            return fields | {"error": f"The model gave no output (it ended with {turn.ending or 'no reason'})."}
        return fields | {
            "output": output,
            "guardrails": {"flagged": False},
            "metadata": {"http": {"status": 200}},
            "raw": body,
        }

    def _parsed(self, text: str) -> Any:
        return js.parse(text, text) if self.parses_json else text

    def _chat(self, message: Fields, text: str) -> Any:
        calls, thought = message.get("tool_calls"), message.get("reasoning") or message.get("reasoning_content")
        if self.host == "openrouter" and (calls or not text.strip()):
            return calls or None
        if calls and not message.get("reasoning"):
            return message if text else calls
        if not text and (thought or message.get("content") is None):
            return None
        output = self._parsed(text)
        return f"Thinking: {thought}\n\n{output}" if thought and self.shows_thinking and output is text else output


def _entry_text(entry: Fields) -> str:
    if entry["type"] == "message":
        return "".join(part.get("text", "") for part in entry["content"])
    if entry.get("summary"):
        return "Reasoning: " + "\n".join(part["text"] for part in entry["summary"])
    return js.stringify(entry) if entry["type"] == "function_call" else ""


def _gemini(body: Fields) -> Any:
    parts = (body.get("candidates") or [{}])[0].get("content", {}).get("parts", [])
    if any("text" not in part for part in parts):
        return parts
    return "".join(part["text"] for part in parts)
