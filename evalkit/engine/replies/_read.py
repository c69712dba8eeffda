"""Find the adapter for a value. Each format is recognised by its own keys or classes, at the top level only."""

import contextlib
import functools
import json
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import as_data, class_names
from . import (
    _anthropic,
    _dspy,
    _gemini,
    _google_adk,
    _langchain,
    _llama_index,
    _openai_agents,
    _openai_chat,
    _openai_responses,
    _opentelemetry,
    _pydantic_ai,
)
from ._completion import Completion, of_conversation, of_response, this_run
from ._conversation import MALFORMED, data_of, read_conversation, read_turns, reader_of
from ._streams import Events
from ._turn import Data, Turn

IsFormat = Callable[[Data], bool]
_FRAMEWORKS = (_pydantic_ai.read_result, _openai_agents.read_result, _llama_index.read_result, _dspy.read_result)
_RESPONSES: tuple[tuple[IsFormat, Callable[[Data], Completion]], ...] = (
    (_openai_chat.is_response, _openai_chat.read_response),
    (_openai_responses.is_response, _openai_responses.read_response),
    (_anthropic.is_response, _anthropic.read_response),
    (_gemini.is_response, _gemini.read_response),
    (_opentelemetry.is_span, _opentelemetry.read_span),
)
# One event of these may also come alone.
_STREAMS_OF_ANY_LENGTH: tuple[tuple[IsFormat, Callable[[Sequence[Data]], Completion]], ...] = (
    (_openai_chat.is_chunk, _openai_chat.read_chunks),
    (_openai_chat.is_ollama_response, _openai_chat.read_ollama_chunks),
    (_google_adk.is_event, _google_adk.read_events),
)
_STREAMS: tuple[tuple[IsFormat, Callable[[Sequence[Data]], Completion]], ...] = (
    *_STREAMS_OF_ANY_LENGTH,
    (_openai_responses.is_event, _openai_responses.read_events),
    (_anthropic.is_event, _anthropic.read_events),
    (_gemini.is_response, _gemini.read_chunks),
)
# Any other object of theirs holds prompts, passages or state, which must not be graded as a record.
_PACKAGES = (
    *("openai", "anthropic", "google.genai", "google.adk", "litellm", "langchain_core", "langgraph"),
    *("pydantic_ai", "llama_index", "dspy"),
    *("agents.result", "agents.items", "agents.run_state"),  # a user's own package may be called agents too
)


def read_response(body: object) -> Completion | None:
    """Read a provider's response body, or return None for anything else."""
    if isinstance(body, dict):
        for is_format, read_events in _STREAMS_OF_ANY_LENGTH:
            if is_format(body):
                return read_events([body])
        for is_format, read in _RESPONSES:
            if is_format(body):
                return read(body)
    return None


def read_result(value: object, question: object = None) -> Completion | None:
    """Read a response, a chat, a framework's result or a stream's events. Return None for a value of no known format.

    `question` is the item's. It tells this run's turns from earlier ones that a framework remembers.
    """
    try:
        return _read_result(_langchain.state_of(value), question)
    except MALFORMED as error:
        raise EvalkitError(
            f"Cannot read the result {shorten(repr(value), 80)} ({type(error).__name__}: {shorten(str(error), 80)}). "
            "Return the answer's text, or Reply(text, ...)."
        ) from None


def _read_result(value: Any, question: object) -> Completion | None:
    if isinstance(value, dict):
        return _read_dict(value, question)
    if isinstance(value, list | tuple):
        return _read_list(value, question) if value else None
    for read in _FRAMEWORKS:
        if completion := read(value):
            return completion
    data = data_of(value)
    if not isinstance(data, dict | list) or not (completion := _read_result(data, question)):
        _require_no_framework(value)
        return None
    if _was_parsed(value) and completion.output:
        with contextlib.suppress(ValueError):
            completion.output = json.loads(completion.output)
    return completion


def _require_no_framework(value: object) -> None:
    module = f"{type(value).__module__}."
    if package := next((name for name in _PACKAGES if module.startswith(f"{name}.")), None):
        raise EvalkitError(
            f"Cannot read {package}'s {type(value).__name__}. Return the finished result, or the answer's text."
        )


def _was_parsed(response: Any) -> bool:
    """Tell whether an SDK parsed the text into a schema, which makes it structured output."""
    holder = response.choices[0].message if getattr(response, "choices", None) else response
    return any(getattr(holder, name, None) is not None for name in ("parsed", "output_parsed", "parsed_output"))


def _read_dict(data: Data, question: object) -> Completion | None:
    if completion := read_response(data):
        return completion
    if _is_chat(data.get("messages")):
        return _langchain.read_state(data, read_turns(data["messages"]), question)
    if data.get("__interrupt__"):
        return of_response(Turn("assistant", ending="interrupted"))
    if not (read := reader_of(data)):
        return None
    turn = read(data)
    if turn.role == "assistant":
        return of_response(turn)
    # A user's, system or tool message holds no answer. A dict with further keys is probably an ordinary record.
    is_message = data.keys() in ({"role", "content"}, {"role", "parts"}) or "additional_kwargs" in data
    return of_conversation([turn]) if is_message or "tool_call_id" in data else None


def _is_chat(entries: Any) -> bool:
    """Tell whether a list is meant as a chat: all of it is messages, or it has one from the assistant."""
    if not isinstance(entries, list | tuple) or not entries:
        return False
    all_known = True
    for data in map(data_of, entries):
        if not (read := reader_of(data)):
            all_known = False
        elif read(data).role == "assistant":
            return True
    return all_known


def _read_list(entries: Sequence[Any], question: object) -> Completion | None:
    if "AIMessageChunk" in class_names(entries[0], "langchain_core"):
        return _read_result(functools.reduce(operator.add, entries), question)
    if class_names(entries[0], "llama_index") & {"ChatResponse", "CompletionResponse"}:
        return _llama_index.read_stream(entries)
    if isinstance(first := data_of(entries[0]), dict):
        for is_format, read in _STREAMS:
            if is_format(first):
                return read(list(map(as_data, entries)))
        if _is_chat(entries):
            return _read_chat(entries, first, question)
        if all(isinstance(block := as_data(entry), dict) and _anthropic.is_block(block) for entry in entries):
            return _read_dict({"role": "assistant", "content": entries}, question)
    if isinstance(entries, Events):
        raise EvalkitError(
            f"Cannot read a stream of {shorten(repr(entries[0]), 80)}. Yield pieces of the answer's text."
        )
    return None


def _read_chat(entries: Sequence[Any], first: Data, question: object) -> Completion:
    if _pydantic_ai.is_message(first) or class_names(entries[-1], "langchain_core"):  # these may hold earlier runs
        return of_conversation(this_run(read_turns(entries), question))
    if len(entries) == 1 and _opentelemetry.is_message(first) and first["role"] == "assistant":  # a span's output alone
        return of_response(read_turns(entries)[0])
    return read_conversation(entries)


def is_known_format(value: object) -> bool:
    """Tell whether a value would be read as a response or a chat, and not as a record."""
    try:
        return read_result(value) is not None
    except EvalkitError:
        return True
