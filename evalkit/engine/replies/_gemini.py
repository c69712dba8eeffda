"""Gemini's responses and contents, as its API sends them or as its SDK dumps them."""

import functools
from collections.abc import Sequence
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import as_data
from ..utils.prices import Usage
from ._completion import Completion, of_conversation, of_response, this_run
from ._turn import Data, Turn, ending_of

_NO_WORDS = {"inlineData", "fileData", "thoughtSignature", "text", "thought", "partMetadata"}


def fields_of(value: Any) -> Data:
    """Return a record's filled fields by the API's names. The SDK writes usage_metadata for usageMetadata."""
    return {_camel_case(key): field for key, field in (as_data(value) or {}).items() if field is not None}


@functools.lru_cache(maxsize=256)
def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def is_content(data: Data) -> bool:
    return data.get("role") in ("user", "model", "function") and isinstance(data.get("parts"), list)


def read_content(content: Data) -> Turn:
    turn = Turn("assistant" if content.get("role") in ("model", None) else "user")
    for part in content.get("parts") or ():
        _read_part({"text": part} if isinstance(part, str) else fields_of(part), turn)
    return turn


def _read_part(part: Data, turn: Turn) -> None:
    if call := part.get("functionCall"):
        turn.add_call(call.get("id"), call["name"], call.get("args"))
    elif response := part.get("functionResponse"):
        turn.add_result(response.get("id"), response.get("response"), response.get("name"))
    elif code := part.get("executableCode"):  # Gemini runs it itself, as it does a toolCall
        turn.add_call(None, "code_execution", fields_of(code), "")
    elif hosted := fields_of(part.get("toolCall")):
        turn.add_call(hosted.get("id"), ending_of(hosted.get("toolType")) or "tool", hosted.get("args"), "")
    elif outcome := part.get("codeExecutionResult") or part.get("toolResponse"):
        if turn.calls:
            turn.calls[-1]["result"] = outcome.get("output") or outcome.get("response") or ""
            turn.calls[-1]["failed"] = outcome.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    elif part.get("thought"):
        turn.add_reasoning(part.get("text"))
    elif "text" in part:
        turn.text += part["text"]
    elif turn.role != "assistant":
        turn.text += "[file]"
    elif not part.keys() <= _NO_WORDS:
        raise EvalkitError(f"Cannot read the part {shorten(repr(part), 80)} of Gemini's reply.")


def is_response(data: Data) -> bool:
    if not {"promptFeedback", "usageMetadata", "prompt_feedback", "usage_metadata"}.isdisjoint(data):
        return "content" not in data  # LangChain's messages and ADK's events have usage_metadata too
    candidates = data.get("candidates")
    first = candidates[0] if isinstance(candidates, list) and candidates else None
    if not isinstance(first, dict):
        return False
    return "finishReason" in first or (isinstance(first.get("content"), dict) and "parts" in first["content"])


def read_candidate(candidate: Data, response: Data) -> Turn:
    """Read the model's turn. An ADK event has the fields of both."""
    turn = read_content(fields_of(candidate.get("content")))
    grounding = fields_of(candidate.get("groundingMetadata"))
    if queries := grounding.get("webSearchQueries"):
        turn.calls.insert(0, {"name": "web_search", "arguments": {"queries": queries}, "result": ""})
    for chunk in map(fields_of, grounding.get("groundingChunks") or ()):
        source = fields_of(chunk.get("retrievedContext") or chunk.get("web") or chunk.get("maps"))
        turn.passages.append({"id": source.get("uri") or source.get("title"), "text": source.get("text")})
    blocked = fields_of(response.get("promptFeedback")).get("blockReason")
    turn.ending, turn.usage = ending_of(blocked or candidate.get("finishReason")), _read_usage(response)
    if queries:  # since Gemini 3, each query is billed
        turn.usage.searches = 1 if "gemini-2" in turn.usage.model else len(queries)
    return turn


def _read_usage(response: Data) -> Usage:
    counts = fields_of(response.get("usageMetadata"))
    usage = Usage(
        response.get("modelVersion") or "",
        stated_output=counts.get("candidatesTokenCount", 0),
        cached=counts.get("cachedContentTokenCount"),
        reasoning=counts.get("thoughtsTokenCount"),
        tier=ending_of(counts.get("serviceTier")) or ending_of(counts.get("trafficType")).partition("demand_")[2],
    )
    if "promptTokenCount" in counts:
        usage.input = counts["promptTokenCount"] + counts.get("toolUsePromptTokenCount", 0)
        usage.output = (usage.stated_output or 0) + (usage.reasoning or 0)
        if total := counts.get("totalTokenCount"):  # ADK's other models count their thoughts twice
            usage.output = min(usage.output, max(total - usage.input, usage.stated_output or 0))
    return usage


def read_response(body: Data) -> Completion:
    response = fields_of(body)
    candidate = fields_of((response.get("candidates") or [{}])[0])
    turn = read_candidate(candidate, response)
    history = response.get("automaticFunctionCallingHistory")
    if history:  # the SDK ran the app's functions itself, and counts the tokens of only its last call
        turns = this_run([*(read_content(fields_of(content)) for content in history), turn], None)
        return of_conversation(turns)
    parts = fields_of(candidate.get("content")).get("parts") or []
    completion = of_response(turn, None if all(part.keys() == {"text"} for part in parts) else parts)
    if history is not None:
        completion.tools = turn.calls
    return completion


def read_chunks(chunks: Sequence[Data]) -> Completion:
    """Assemble a stream's chunks into one response."""
    response: Data = {}
    candidate: Data = {"finishReason": "unfinished"}
    parts: list[Any] = []
    for chunk in map(fields_of, chunks):
        latest = fields_of((chunk.get("candidates") or [{}])[0])
        if latest and candidate["finishReason"] != "unfinished" and chunk.get("automaticFunctionCallingHistory"):
            parts, candidate = [], {"finishReason": "unfinished"}  # a new call began, and the history holds the last
        response |= chunk
        candidate |= latest
        parts += fields_of(latest.get("content")).get("parts", [])
    return read_response(response | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]})
